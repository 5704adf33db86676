"""Compiling kernels, and the small parts that all kernels use."""
