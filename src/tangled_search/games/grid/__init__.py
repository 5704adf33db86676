"""The games on a board of rows and columns, and what they share."""
