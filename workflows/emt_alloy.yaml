# How do 8 gold atoms order among 24 of copper? There are 10,518,300 patterns.
name: emt-alloy
problem:
  structure: copper.cif
  supercell: [2, 2, 2]
  sublattices:
    - sites: {species: Cu}
      composition: {Cu: 24, Au: 8}
objective:
  kind: energy
  calculator: emt
  relax: cell                         # or positions, or none
  references: {Cu: bulk, Au: bulk}    # computed once; the value is then a formation energy
  per_atom: true
search: {goal: min, budget: 60, seed: 0, parallel: 2}
