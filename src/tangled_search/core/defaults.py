"""Defaults that the command line shows in its help without loading the library."""

DEFAULT_GAME = "cube"
MATCH_GAMES = 400
AUDIT_POSITIONS = 2000
EXPLOIT_POSITIONS = 100_000
BENCH_SECONDS = 60.0
DEFAULT_BAND = 0.25
SPRT_GAMES = 20_000
SPRT_ELO0, SPRT_ELO1 = 0.0, 20.0
SPRT_ERROR_RATE = 0.05
