# Which stack of GaAs and AlAs layers conducts the least heat, between leads of GaAs?
# It needs LAMMPS: pip install "mdts-workflows[lammps]".
name: gaas-alas
problem:
  structure: gallium_arsenide.xyz
  supercell: [1, 1, 10]
  sublattices:
    - sites: {index: 8-71, species: Ga}   # the first and last cells are the leads
      group: z
      composition: {Ga: 8, Al: 8}           # layers, not atoms
objective:
  kind: conductance
  mass_approximation: true                  # AlAs has the force constants of GaAs
  calculator: {kind: lammps, pair_style: tersoff, pair_coeff: "* * gallium_arsenide.tersoff Ga As"}
search: {goal: min, budget: 40, seed: 0, parallel: 2}
