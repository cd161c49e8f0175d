"""What `mdts init` proposes for a structure: a cell, whole counts, charges and a calculator."""
