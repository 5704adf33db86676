"""A tree tensor network, and its motion under an anneal."""
