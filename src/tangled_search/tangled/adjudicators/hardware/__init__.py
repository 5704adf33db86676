"""Adjudicators that ask an annealer, or any dimod sampler."""
