# How do La, Li and vacancies order in a solid electrolyte, given its CIF with partial occupancies?
name: lithium-lanthanum-titanate
problem:
  structure: lithium_lanthanum_titanate.cif    # no sublattices: the occupancies give them
  supercell: [2, 2, 4]
  accept: nearest    # La 8.96, Li 5.28 of 16 sites; remove this line to see the other choices
objective: {kind: ewald}
search: {goal: min, budget: 60, seed: 0, parallel: 2}
