"""Workspaces, and the sandbox that runs commands in them."""
