"""The games on a square board, and what they share."""
