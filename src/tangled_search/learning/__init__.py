"""The learning methods, and the self-play, replay buffer and training loop that they share."""
