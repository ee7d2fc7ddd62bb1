"""Placebo-controlled benchmarks for Agent Skills."""

__version__ = "0.1.0"
