# How does lithium order as it leaves LiCoO2, and at what voltage? Needs `pip install chgnet`.
name: licoo2
problem:
  structure: lithium_cobalt_oxide.cif
  cells: 4                  # up to four formula units; 6 also holds the orderings at x = 1/6 and 5/6
  sublattices:
    - sites: {species: Li}
      composition: [Li, Vac]
objective:
  kind: energy
  calculator: chgnet
  relax: {cell: true, max_force: 0.05}
  phases: {Li: bulk}        # the anode, computed once
search:
  goal: {hull: {working_ion: Li}}
  budget: 10
