"""Exact solvers that read Tangled's tables of scores."""
