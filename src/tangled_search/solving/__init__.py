"""Exact solvers, the yardstick for every agent."""
