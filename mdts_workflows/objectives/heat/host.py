"""A problem's sites as the atoms that the phonon code starts from."""

from collections.abc import Iterator, Mapping

import numpy as np
from ase import Atoms
from ase.data import atomic_numbers

from mdts_workflows.arrays import Mask
from mdts_workflows.calculators.core.atoms import to_atoms
from mdts_workflows.errors import InputError
from mdts_workflows.problem.host.labels import VACANCY, split_label
from mdts_workflows.problem.problem import Problem


def host_of(problem: Problem, as_given: bool) -> tuple[Atoms, Mask]:
    """An atom on every site that can hold one, and which of them are variable.

    With `as_given`, the variable sites have the elements of the problem's structure.
    """
    crystal = problem.layout.crystal
    if crystal is None or problem.cells is not None:
        raise InputError("a conductance needs a problem with a structure, in one `supercell`")
    if as_given and VACANCY in problem.species:
        raise InputError(
            "in the mass approximation patterns differ only in their masses, so no site may be "
            "vacant; give `calculator` alone, for each pattern's own force constants"
        )
    # Built as a pattern is, since only then do the leads have their charges, moments and masses.
    given = [_element(crystal.labels[sites[0]]) for sites in problem.positions]
    elements = np.array([_element(label) for label in problem.species])
    merit = 1 + (elements != VACANCY) * (1 + (elements == np.array(given)[:, None]))
    labels = problem.decode((problem.space.allowed * merit).argmax(axis=1))
    positions = problem.layout.position_of_site
    is_held = np.where(positions >= 0, np.array(labels)[positions], crystal.labels) != VACANCY
    atoms, variable = to_atoms(problem.build(labels)), positions[is_held] >= 0
    if as_given:
        sites = np.flatnonzero(is_held)[variable]
        elements = np.array([_element(crystal.labels[site]) for site in sites])
        if VACANCY in elements:
            raise InputError("the mass approximation needs an atom on every site of the structure")
        atoms.numbers[variable] = [atomic_numbers[element] for element in elements]
    return atoms, variable


def standing_in(atoms: Atoms, stand_ins: Mapping[str, str]) -> Atoms:
    """A copy in which some elements are others to a calculator, and keep their masses."""
    changed: Atoms = atoms.copy()
    changed.set_masses(atoms.get_masses())
    changed.symbols[:] = [stand_ins.get(symbol, symbol) for symbol in atoms.symbols]
    return changed


def extremes_of(problem: Problem) -> Iterator[Atoms]:
    """Each species wherever it is allowed, whatever the counts."""
    allowed = problem.space.allowed
    for number, label in enumerate(problem.species):
        if label != VACANCY:
            pattern = np.where(allowed[:, number], number, allowed.argmax(axis=1))
            yield to_atoms(problem.build(problem.decode(pattern)))


def _element(label: str) -> str:
    element = split_label(label).element
    return "H" if element == "D" else element
