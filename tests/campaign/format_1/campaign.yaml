name: format-1
problem:
  structure: copper.cif
  supercell: [3, 1, 1]
  sublattices:
    - sites: {species: Cu}
      composition: {Cu: 8, Au: 4}
objective: {kind: python, function: "gold_pairs:count"}
search: {strategy: mdts, symmetry: crystal, budget: 8, parallel: 2}
