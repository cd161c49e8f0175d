# Where do yttrium and the oxygen vacancies that it brings sit in stabilised zirconia?
name: zirconia-vacancies
problem:
  structure: zirconia.cif
  supercell: [2, 2, 1]
  sublattices:
    - sites: {species: Zr}
      composition: {Zr: 12, Y: 4}
    - sites: {species: O}
      composition: [O, Vac]           # free; neutrality settles on two vacancies
  charges: {Zr: 4, Y: 3, O: -2}
  neutral: true
  min_distance: {species: Vac, distance: 4.0}
objective: {kind: ewald}
search: {goal: min, budget: 60, seed: 0, parallel: 2}
