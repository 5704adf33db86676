"""Adjudicators whose calls are paid for, and the store that keeps their answers."""
