"""One hidden layer over the bits that a game gives, which searches call without leaving their kernels."""
