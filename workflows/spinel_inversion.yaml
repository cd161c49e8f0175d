# Which arrangement of a partly inverted spinel, MgAl2O4, has the least electrostatic energy?
name: spinel-inversion
problem:
  structure: magnesium_aluminate.cif
  sublattices:
    - name: tetrahedral
      sites: {wyckoff: 8a}
      composition: {Mg: free, Al: [2, 4]}    # a degree of inversion from 1/4 to 1/2
    - name: octahedral
      sites: {wyckoff: 16d}
      composition: [Mg, Al]                  # both free
  totals: {Mg: 8, Al: 16}                    # shared by the two sublattices
  charges: {Mg: 2, Al: 3, O: -2}
objective: {kind: ewald}
search: {goal: min, budget: 60, seed: 0, parallel: 2}
