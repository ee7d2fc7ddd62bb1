"""What the harnesses that drive an agent's own command-line program share."""
