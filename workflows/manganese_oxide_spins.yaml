# Which collinear order of spins does MnO take? One element, two labels, each with its moment.
name: manganese-oxide-spins
problem:
  structure: manganese_oxide.cif
  supercell: [2, 2, 2]
  sublattices:
    - sites: {species: Mn}
      composition: {Mn_up: 16, Mn_down: 16}
  moments: {Mn_up: 5, Mn_down: -5}    # reach the objective as the site property `magmom`
objective:
  kind: python
  function: "manganese_oxide_spins:exchange_energy"
  unit: meV/Mn
  symmetry: crystal
search: {goal: min, budget: 60, seed: 0, parallel: 2}
