"""Tangled: boards, rules, notation and symmetry."""
