"""One training loop per method, over shared self-play, replay and fitting."""
