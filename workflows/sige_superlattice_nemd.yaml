# Which order of Si and Ge layers lets the least heat through, with anharmonicity included?
# Each trial is a LAMMPS run (pip install 'lammps[mpi]') that states its own error.
# These sizes take seconds a trial and leave much noise. For results, use a 4×4 cross-section or
# wider, longer baths, and the script's own times: delete the last line of `variables`.
name: sige-superlattice-nemd
problem:
  structure: silicon.cif
  supercell: [2, 2, 7]
  sublattices:
    - sites: {z: [10.5, 32.0]}      # between the hot bath and the cold one
      group: z                      # each atomic plane changes as one
      composition: {Si: 8, Ge: 8}
objective:
  kind: lammps
  script: nemd_conductance.in       # comes with the package; a file beside this one comes first
  species: [Si, Ge]                 # LAMMPS' atom types 1 and 2
  variables: {
    pair_style: tersoff, pair_coeff: "* * SiCGe.tersoff Si(D) Ge", temperature: 300,
    difference: 200, bath: 5.4, damping: 0.5, timestep: 0.002, settle: 6, block: 4, blocks: 5
  }
  unit: MW/m²/K
  symmetry: z
search: {goal: min, budget: 20, seed: 0, parallel: 2}
