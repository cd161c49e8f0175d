"""Features of the patterns of one supercell."""
