"""Atoms in LAMMPS' frame: the first lattice vector along x, the second in the xy plane."""

from collections.abc import Sequence

import numpy as np
from ase import Atoms
from ase.cell import Cell
from ase.data import atomic_masses, atomic_numbers

from mdts_workflows.calculators.core.base import require_elements

# Room, in Å, on each side of the atoms along an axis that is not periodic.
OPEN_MARGIN = 20.0


class Box:
    """`vectors @ rotation` takes LAMMPS' vectors back to the frame of the atoms.

    Every species has its type whether or not it is present, and atom i has the id i + 1.
    """

    def __init__(self, atoms: Atoms, species: Sequence[str]) -> None:
        symbols = atoms.get_chemical_symbols()
        require_elements(symbols, species, "`species`")
        self.types = [species.index(symbol) + 1 for symbol in symbols]
        self.atom_masses: list[float] = atoms.get_masses().tolist()
        own = dict(zip(symbols, self.atom_masses, strict=True))
        self.masses = [own.get(s) or float(atomic_masses[atomic_numbers[s]]) for s in species]
        self.charges: list[float] = atoms.get_initial_charges().tolist()
        self.boundary = " ".join("p" if periodic else "f" for periodic in atoms.pbc)

        cell = Cell(atoms.cell[:] * atoms.pbc[:, None]).complete()[:]
        fractions = atoms.positions @ np.linalg.inv(cell)
        for axis in np.flatnonzero(~atoms.pbc):  # its vector is a unit normal so far
            length = np.ptp(fractions[:, axis]) + 2 * OPEN_MARGIN
            fractions[:, axis] = (
                fractions[:, axis] - fractions[:, axis].min() + OPEN_MARGIN
            ) / length
            cell[axis] *= length
        q, r = np.linalg.qr(cell.T)
        signs = np.sign(np.diag(r))
        self.cell, self.rotation = r.T * signs, (q * signs).T
        self.cell[np.abs(self.cell) < 1e-12] = 0
        self.positions = (fractions % 1 % 1) @ self.cell  # twice, as -1e-20 % 1 is 1
        self.lengths: list[float] = np.diag(self.cell).tolist()
        self.tilts: list[float] = self.cell[[1, 2, 2], [0, 0, 1]].tolist()

    def mass_commands(self) -> list[str]:
        """Masses by atom, for a script that has made room for them."""
        by_atom = enumerate(zip(self.types, self.atom_masses, strict=True), 1)
        return [
            *(f"set type {n} mass {mass}" for n, mass in enumerate(self.masses, 1)),
            *(
                f"set atom {i} mass {mass}"
                for i, (n, mass) in by_atom
                if mass != self.masses[n - 1]
            ),
        ]

    def data_file(self, atom_style: str) -> str:
        lines = ["mdts-workflows", "", f"{len(self.types)} atoms", f"{len(self.masses)} atom types"]
        lines += [f"0 {size} {a}lo {a}hi" for a, size in zip("xyz", self.lengths, strict=True)]
        if any(self.tilts):
            lines.append("{} {} {} xy xz yz".format(*self.tilts))
        lines += ["", "Masses", "", *(f"{n} {mass}" for n, mass in enumerate(self.masses, 1))]
        lines += ["", f"Atoms # {atom_style}", ""]
        start = {"atomic": "{0} {1}", "charge": "{0} {1} {2}", "full": "{0} 1 {1} {2}"}[atom_style]
        for index, (x, y, z) in enumerate(self.positions.tolist()):
            lines.append(
                f"{start.format(index + 1, self.types[index], self.charges[index])} {x} {y} {z}"
            )
        return "\n".join([*lines, ""])
