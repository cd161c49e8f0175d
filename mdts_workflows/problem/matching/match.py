"""The pattern that a relaxed structure stands for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from mdts_workflows.arrays import Pattern
from mdts_workflows.errors import InputError, blaming
from mdts_workflows.problem.cells.cell import Cell
from mdts_workflows.problem.cells.cells import Cells
from mdts_workflows.problem.cells.embedding import Embedding
from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.host.labels import VACANCY, split_label
from mdts_workflows.problem.matching.mapping import Mapping, Way
from mdts_workflows.problem.matching.sites import Sites
from mdts_workflows.problem.resolved.decoration import Decoration

if TYPE_CHECKING:
    from pymatgen.core.structure import Structure


@dataclass(frozen=True)
class Match:
    """`structure` is the ideal one that `labels` make in `cell`.

    `displacement` is the farthest that an atom was from its site, in Å, and `strain` the largest
    change of a length, as a share. A total, such as the energy, of the structure that was matched
    times `scale` is that of `structure`.
    """

    labels: tuple[str, ...]
    cell: int
    displacement: float
    strain: float
    scale: float
    structure: Structure = field(repr=False, compare=False)


class Matcher:
    def __init__(self, searched: Cells | Embedding) -> None:
        self._searched = searched
        supercells = searched if isinstance(searched, Cells) else searched.supercells
        self._supercells, self._parent = supercells, supercells.parent
        self._sites = Sites(self._parent)
        self._decoration = Decoration(self._parent.unit, self._parent.crystal)

    def match(
        self,
        given: Crystal,
        decode: Callable[[Pattern], tuple[str, ...]],
        validate: Callable[[Sequence[str], int], object],
        build: Callable[[Sequence[str], int], Structure],
    ) -> Match:
        """The first placement that keeps the problem's constraints."""
        faults = []
        with blaming("the structure matches no pattern"):
            for way, cell, pattern in self.placements(given):
                try:
                    validate(labels := decode(pattern), cell)
                except InputError as error:
                    faults.append(error)
                    continue
                ideal = build(labels, cell)
                scale = len(ideal) / len(way.seating.sites)
                return Match(labels, cell, way.displacement, way.strain, scale, ideal)
            raise faults[0] if faults else InputError("its ordering does not fit this supercell")

    def placements(self, given: Crystal) -> Iterator[tuple[Way, int, Pattern]]:
        """Each way to state it as a cell's number and a pattern, whatever the constraints."""
        searched = self._searched
        for way, cell, pattern in self._crystals(given):
            if isinstance(searched, Cells):
                smallest, shrunk = searched.smallest(cell, pattern)
                yield way, smallest.number, shrunk
            else:
                for placed in searched.placed(*searched.supercells.shrunk(cell, pattern)):
                    yield way, 0, placed

    def _crystals(self, given: Crystal) -> Iterator[tuple[Way, Cell, Pattern]]:
        """The crystal that it is, first as it lies, then on any other sites that make the same."""
        if not all(map(given.is_ordered, range(len(given)))):
            raise InputError("it has partly occupied sites")
        given = given.take([site for site, label in enumerate(given.labels) if label != VACANCY])
        mapping = Mapping(self._parent, self._sites, given)
        best, *others = mapping.contenders()
        alike = [mapping.is_same_geometry(best, way) for way in others]
        rivals = [way for way, is_alike in zip(others, alike, strict=True) if not is_alike]
        key = self._supercells.key(*self._crystal(given, best)) if rivals else None
        if any(self._supercells.key(*self._crystal(given, way)) != key for way in rivals):
            raise InputError("it lies between two orderings, and either might be meant")
        same = [best, *(way for way, is_alike in zip(others, alike, strict=True) if is_alike)]
        for way in sorted(same, key=mapping.offset):
            yield way, *self._crystal(given, way)

    def _crystal(self, given: Crystal, way: Way) -> tuple[Cell, Pattern]:
        parent, (sites, points, _) = self._parent, way.seating
        cell, species = self._supercells.of(way.fit.matrix), parent.species
        pattern = np.full(len(cell.basis), species.index(VACANCY) if VACANCY in species else 0)
        atoms = np.flatnonzero((basis := parent.unit.position_of_site[sites]) >= 0)
        pattern[cell.position(basis[atoms], points[atoms])] = [
            species.index(self._label(given, atom, sites[atom])) for atom in atoms.tolist()
        ]
        return cell, pattern.astype(np.int8)

    def _label(self, given: Crystal, atom: int, site: int) -> str:
        """Labels of one element are told apart by the atom's charge, moment or mass."""
        element, charge, _ = split_label(given.labels[atom])
        labels = [own for own in self._sites.labels[site] if split_label(own).element == element]
        shown: dict[str, Any] = {name: values[atom] for name, values in given.properties.items()}
        for name in ("charge", "magmom", "mass") if len(labels) > 1 else ():
            own = charge if name == "charge" and charge is not None else shown.get(name)
            stated: list[Any] = [
                self._decoration.charge(site, label)
                if name == "charge"
                else self._decoration.choices[site][label].get(name)
                for label in labels
            ]
            if (
                own is not None
                and all(np.shape(x) == np.shape(own) for x in stated)
                and None not in stated
            ):
                misses = np.array([np.linalg.norm(np.subtract(value, own)) for value in stated])
                labels = np.array(labels)[misses <= 2 * misses.min()].tolist()
        if len(labels) > 1:
            raise InputError(
                f"nothing in it says whether atom {atom} is {' or '.join(labels)}; "
                "it needs the atoms' charges, moments or masses"
            )
        return str(labels[0])
