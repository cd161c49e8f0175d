# Where do two silicon atoms go in a cell of aluminium? With VASP, relaxed.
#   mdts run alsi_vasp.yaml -w my_fworker.yaml
name: alsi-vasp
problem:
  structure: aluminium.cif
  supercell: [1, 1, 2]
  sublattices:
    - composition: {Al: 6, Si: 2}
objective:
  kind: energy
  calculator:
    kind: vasp
    input_set: MPRelaxSet
    incar: {ISMEAR: 1, SIGMA: 0.1, ISPIN: 1, EDIFF: 1.0e-6}
    kspacing: 0.2
  relax: {cell: true, max_force: 0.02}
search: {goal: min, budget: 5}
