"""Lasting studies of one skill, and the evidence behind any run."""
