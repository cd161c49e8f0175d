# Which mixture of copper and nickel has the lowest formation energy, with 4 to 12 Ni of 16?
# Needs LAMMPS: pip install 'lammps[mpi]'
name: cuni-lammps
problem:
  structure: copper.cif
  supercell: [1, 2, 2]
  sublattices:
    - composition: {Cu: free, Ni: [4, 12]}
objective:
  kind: energy
  calculator:
    kind: lammps
    pair_style: eam/alloy
    pair_coeff: "* * CuNi.eam.alloy Cu Ni"    # the file is beside this one, or comes with LAMMPS
  relax: cell
  references: {Cu: bulk, Ni: bulk}            # needed, because the composition varies
  per_atom: true
search: {goal: min, budget: 40, seed: 0, parallel: 2}
