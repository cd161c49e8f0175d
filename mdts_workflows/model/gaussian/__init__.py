"""A robust Gaussian process on any features."""
