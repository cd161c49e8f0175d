# Where do two silicon atoms go in a cell of aluminium? With Quantum ESPRESSO, at toy accuracy.
#   mdts run alsi_espresso.yaml -w my_fworker.yaml
name: alsi-espresso
problem:
  structure: aluminium.cif
  supercell: [1, 1, 2]
  sublattices:
    - composition: {Al: 6, Si: 2}
objective:
  kind: energy
  calculator:
    kind: espresso
    pseudopotentials: {Al: Al.pz-vbc.UPF, Si: Si.pz-vbc.UPF}    # in the worker's folder
    parameters: {ecutwfc: 12, degauss: 0.05}                    # in Ry, as pw.x takes them
    kspacing: 0.6                                               # 1/Å
  time_limit: 600                                               # seconds a trial
search: {goal: min, budget: 5}
