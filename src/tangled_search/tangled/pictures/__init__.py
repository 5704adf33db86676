"""Figures of boards and of their scores."""
