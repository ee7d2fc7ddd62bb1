"""Read and write users' YAML, JSON, CSV and saved cards, and find the JSON in a model's reply."""
