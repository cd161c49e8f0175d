"""From a layout to the arrays that a search needs."""
