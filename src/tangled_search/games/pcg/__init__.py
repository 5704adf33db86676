"""Probabilistic combinatorial games (Zhao and Müller, 2005). `spcg` has faster rules for the simple ones."""
