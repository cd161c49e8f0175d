"""A parent lattice and its supercells: one crystal, whatever cell shows it."""
