"""Tables of every finished board: building them, and their files."""
