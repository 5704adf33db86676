"""Exact values of positions that have little left to play, in any game."""
