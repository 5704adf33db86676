"""Compare search and learning methods on Tangled, against each other and against perfect play."""
