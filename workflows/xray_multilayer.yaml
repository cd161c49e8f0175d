# Which stack of tungsten, nickel and carbon reflects the most Cu Kα between 0.9° and 1.3°?
# No crystal: 40 slices of 0.7 nm, from the surface down.
name: xray-multilayer
problem:
  positions: 40
  composition: {C: free, W: [8, 16], Ni: [0, 8]}
  builder: "xray_multilayer:stack"               # labels → what the objective is given
  predicate: "xray_multilayer:can_be_grown"
objective: {kind: python, function: "xray_multilayer:mean_reflectivity"}
search: {goal: max, budget: 200, seed: 0, parallel: 2}
