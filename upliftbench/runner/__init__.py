"""Plan an experiment and execute its trials."""
