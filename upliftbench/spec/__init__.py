"""The values that pass between layers, and the protocol's constants."""
