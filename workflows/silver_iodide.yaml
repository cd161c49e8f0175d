# Which 8 of 48 crowded sites does silver take in alpha-AgI?
# Neighbouring sites are 1.8 Å apart, so `mdts check` lists them as never both occupied.
name: silver-iodide
problem:
  structure: silver_iodide.cif
  supercell: [2, 2, 1]
  min_distance: {species: Ag, distance: 2.8}    # keeps second neighbours apart too
objective: {kind: ewald}
search: {goal: min, budget: 60, seed: 0, parallel: 2}
