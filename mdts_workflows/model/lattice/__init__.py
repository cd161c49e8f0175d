"""One model for every supercell: clusters on the parent lattice, counted by the cell."""
