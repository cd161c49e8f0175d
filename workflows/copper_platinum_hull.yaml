# Which orderings of copper and platinum are stable? There are 631 crystals of up to 8 atoms.
name: cu-pt
problem: {structure: copper.cif, cells: 8, composition: [Cu, Pt]}
objective: {kind: energy, calculator: emt, relax: cell}
search: {goal: hull, budget: 24, parallel: 2}
