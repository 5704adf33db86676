"""Each result, drawn on the terminal."""
