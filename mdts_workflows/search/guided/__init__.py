"""Tree search steered by a surrogate that knows the crystal."""
