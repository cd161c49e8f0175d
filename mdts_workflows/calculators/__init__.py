"""From a calculator's description to an ASE calculator."""
