"""Matches, ratings and measurements against perfect play."""
