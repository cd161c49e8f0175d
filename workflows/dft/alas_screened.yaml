# How do aluminium and arsenic order on diamond's lattice? CHGNet guides Quantum ESPRESSO.
#   pip install chgnet; mdts run alas_screened.yaml -w my_fworker.yaml
name: alas-screened
problem:
  structure: silicon.cif
  supercell: [1, 1, 2]
  sublattices:
    - composition: {Al: 8, As: 8}
objective:
  kind: energy
  calculator:
    kind: espresso
    pseudopotentials: {Al: Al.pz-vbc.UPF, As: As.pz-bhs.UPF}    # in the worker's folder
    parameters: {ecutwfc: 8, degauss: 0.05}                     # toy accuracy, in Ry
    kpoints: [1, 1, 1]
  time_limit: 600           # seconds a trial
screen:                     # computed first; its values guide the search and are never ranked
  kind: energy
  calculator: chgnet
  budget: 20
  pack: 5                   # calculations in one job
  # queue: {category: gpu, resources: {walltime: "00:30:00"}}
search: {goal: min, budget: 2}
