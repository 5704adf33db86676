"""Serve an agent by the Go Text Protocol."""
