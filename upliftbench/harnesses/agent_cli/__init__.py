"""The harnesses that drive an agent's own command-line program share this package."""
