# Which arrangement of 8 Si and 8 Ge atoms lets the least heat through a silicon crystal?
# The interface of Dieb et al., Sci. Technol. Adv. Mater. 18, 498 (2017): 12,870 patterns.
name: sige-interface
problem:
  structure: silicon.cif
  supercell: [1, 1, 4]        # the first and last cells stay silicon, and continue as the leads
  sublattices:
    - sites: [8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23]
      composition: {Si: 8, Ge: 8}
objective:
  kind: conductance           # MW/m²/K
  calculator: tersoff-sige
  temperature: 300
search: {goal: min, strategy: guided, budget: 60, seed: 0, parallel: 2}
