"""Monte-Carlo alpha-beta."""
