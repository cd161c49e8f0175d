"""Set-up, design time and memory of `goal: hull` in large spaces, in CPU time."""

import argparse
import resource
import time

import numpy as np
from ase.build import bulk
from ase.calculators.emt import EMT
from pymatgen.io.ase import AseAtomsAdaptor

from mdts_workflows import Problem, Search, Sublattice

METALS = ["Cu", "Pt", "Ni", "Pd", "Au", "Ag"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("species", type=int)
    parser.add_argument("cells", type=int)
    parser.add_argument("--trials", type=int, default=30)
    given = parser.parse_args()
    started = time.process_time()
    alloy = Sublattice(composition=METALS[: given.species])
    search = Search(Problem(bulk("Cu", a=3.8), alloy, cells=given.cells), goal="hull")
    seconds = []
    for _ in range(given.trials):
        (candidate,) = search.ask()
        seconds.append(time.process_time() - started)
        atoms = AseAtomsAdaptor.get_atoms(candidate.structure)
        search.tell(candidate, EMT().get_potential_energy(atoms))
        started = time.process_time()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"| {given.species} | {given.cells} | {seconds[0]:.1f} s | {np.median(seconds[1:]):.2f} s "
        f"| {max(seconds[1:]):.2f} s | {megabytes:.0f} MB |"
    )


if __name__ == "__main__":
    main()
