"""Guided search on the parent lattice: across cells, and across compositions."""
