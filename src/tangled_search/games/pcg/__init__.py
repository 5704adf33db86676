"""Probabilistic combinatorial games (Zhao and Müller, "Solving Probabilistic Combinatorial Games", 2005)."""
