# Where do two vacancies block the most heat in a zigzag graphene ribbon?
# It needs LAMMPS: pip install "mdts-workflows[lammps]".
name: graphene-ribbon
problem:
  structure: graphene_ribbon.xyz        # as cut from graphene; the leads are brought to rest
  supercell: [8, 1, 1]
  sublattices:
    - sites: 16-47
      composition: {C: 30, Vac: 2}
  min_coordination: 2                   # no atom dangles; a cut ribbon is never a candidate
objective:
  kind: conductance
  axis: x
  area: 100                             # Å², which makes the value read as pW/K
  relax: cell
  calculator: {kind: lammps, pair_style: tersoff, pair_coeff: "* * carbon.tersoff C"}
search: {goal: min, budget: 30, seed: 0, parallel: 2}
