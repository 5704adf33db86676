"""Records of games, and the statistics that are computed from them."""
