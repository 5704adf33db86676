"""The rules of the built-in searches. Unlike a user's, UCT's may swap the moves of its unvisited children."""
