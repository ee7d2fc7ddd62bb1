"""The probes that need a model. Each is a task set for the runner, and a reading of its trials."""
