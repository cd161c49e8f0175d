# What does a low conductance cost in energy? The Pareto front of the Si/Ge interface.
# Its trials are those that no other beats in both; `mdts best sige-tradeoff` lists them.
name: sige-tradeoff
problem:
  structure: silicon.cif
  supercell: [1, 1, 4]        # the first and last cells stay silicon, and continue as the leads
  sublattices:
    - sites: [8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23]
      composition: {Si: 8, Ge: 8}
objectives:                   # each name is an output
  conductance: {kind: conductance, calculator: tersoff-sige, temperature: 300}
  energy: {kind: energy, calculator: tersoff-sige, relax: cell, per_atom: true}
search:
  goal: {conductance: min, energy: min}
  budget: 100
  parallel: 2
