"""Adjudicators that anneal classically."""
