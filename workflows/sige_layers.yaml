# Which stack of whole Si and Ge atomic layers conducts the least heat?
name: sige-layers
problem:
  structure: silicon.cif
  supercell: [1, 1, 6]
  sublattices:
    - sites: 8-39                     # all but the first and last cells, which are the leads
      group: z                        # the atoms of each layer change together
      composition: {Si: 8, Ge: 8}     # layers, not atoms
objective: {kind: conductance, calculator: tersoff-sige, temperature: 300}
search: {goal: min, budget: 40, seed: 0, parallel: 2}
