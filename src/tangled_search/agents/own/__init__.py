"""Users' own agents, behind the batch interface."""
