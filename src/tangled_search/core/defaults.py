"""Defaults that the command line shows in its help without loading the library."""

DEFAULT_GAME = "cube"
MATCH_GAMES = 400
AUDIT_POSITIONS = 2000
EXPLOIT_POSITIONS = 100_000
DEFAULT_BAND = 0.25
