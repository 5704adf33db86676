"""Duels and tournaments, and their folders."""
