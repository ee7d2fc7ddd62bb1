"""Read task sets."""
