"""Search kernels and their drivers, generic over the game."""
