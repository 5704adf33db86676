"""Torch networks, their batched evaluation and their files."""
