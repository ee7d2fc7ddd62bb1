"""Seeded simulations behind protocol/methods.md. No model is called."""
