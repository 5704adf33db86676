"""The rules of the built-in searches. They use only what a user's rule can."""
