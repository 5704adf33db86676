"""Exact solvers, against which agents' errors are measured."""
