"""A small convolutional network in bytes, which searches update move by move without leaving their kernels."""
