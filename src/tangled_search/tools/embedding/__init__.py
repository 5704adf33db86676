"""Games and agents inside a program of the user's."""
