"""Tier 0 inside GitHub Actions: the sticky comment, the job summary and annotations."""
