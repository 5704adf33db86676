"""The simulated quantum anneal, and its schedule."""
