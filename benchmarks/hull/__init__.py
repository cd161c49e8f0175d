"""The convex hull over many cells: calculations until it is found, beside icet."""
