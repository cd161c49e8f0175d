# Which places for three boron and three nitrogen atoms open the widest gap in graphene?
name: graphene-doping
problem:
  structure: graphene.xyz             # a sheet: periodic along two axes only
  supercell: [[4, 2, 0], [-2, 2, 0], [0, 0, 1]]    # 2√3 × 2√3, turned by 30°
  sublattices:
    - sites: all
      composition: {C: 18, B: 3, N: 3}
  min_distance:                       # no B–B and no N–N bonds
    - {species: B, distance: 1.6}
    - {species: N, distance: 1.6}
objective: {kind: python, function: "graphene_gap:band_gap", unit: eV, symmetry: crystal}
search: {goal: max, budget: 40, seed: 0, parallel: 2}
