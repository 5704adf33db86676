"""The game interface, and the rules and notation of each game."""
