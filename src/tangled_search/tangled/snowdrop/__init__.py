"""Adapters to and from the snowdrop packages, which are optional."""
