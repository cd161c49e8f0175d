# Where do six gold atoms go in the top two layers of a platinum surface?
# The POSCAR's selective dynamics hold the lower layers still during each relaxation.
name: platinum-slab
problem:
  structure: platinum_111.vasp
  supercell: [3, 3, 1]
  sublattices:
    - sites: {species: Pt, z: [11.0, null]}    # Å; null leaves that end open
      composition: {Pt: 12, Au: 6}
objective: {kind: energy, calculator: emt, relax: positions}
search: {goal: min, budget: 30, seed: 0, parallel: 2}
