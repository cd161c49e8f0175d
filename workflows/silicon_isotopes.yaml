# Which stack of ²⁸Si and ³⁰Si layers conducts the least heat, between leads of ²⁸Si?
name: silicon-isotopes
problem:
  structure: silicon.cif
  supercell: [1, 1, 6]
  masses: {Si: 27.977, Si_30: 29.974}   # `Si` covers the leads and Si_28
  sublattices:
    - sites: 8-39                       # all but the first and last cells, which are the leads
      group: z                          # the atoms of each layer change together
      composition: {Si_28: 8, Si_30: 8}
objective:
  kind: conductance
  calculator: tersoff-sige
  mass_approximation: true              # exact for isotopes
  temperature: [300, 100]               # the first is the value, and each is an output
search: {goal: min, budget: 40, seed: 0, parallel: 2}
