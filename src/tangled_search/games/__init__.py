"""Rules only: the game interface and the games."""
