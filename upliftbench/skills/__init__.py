"""Find and read skills as agents do, and count their tokens."""
