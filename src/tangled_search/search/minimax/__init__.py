"""Unbounded best-first minimax and Descent."""
