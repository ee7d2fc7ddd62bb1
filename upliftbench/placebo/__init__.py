"""Build a skill's placebo twin."""
