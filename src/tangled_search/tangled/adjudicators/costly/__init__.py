"""Calls that are paid for: their caps and plans, and the store that keeps their answers."""
