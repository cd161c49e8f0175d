"""Which labels may go on which sites, and the structure that each choice makes."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import fields
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from mdts_workflows.arrays import Pattern
from mdts_workflows.errors import InputError, suggest
from mdts_workflows.problem.description import describe
from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.host.labels import VACANCY, split_label
from mdts_workflows.problem.host.split_sites import merged
from mdts_workflows.problem.host.supercell import Supercell, check_supercell
from mdts_workflows.problem.reading.read import StructureSource, read_crystal
from mdts_workflows.problem.resolved.census import Census
from mdts_workflows.problem.resolved.constraints import make_space
from mdts_workflows.problem.resolved.decoration import Decoration
from mdts_workflows.problem.resolved.diagnosis import check_possible, check_valid
from mdts_workflows.problem.resolved.geometry import Geometry
from mdts_workflows.problem.space.space import Space
from mdts_workflows.problem.space.tally import Tally
from mdts_workflows.problem.statement.functions import Function, UserFunction
from mdts_workflows.problem.statement.layout import Layout, lay_out
from mdts_workflows.problem.statement.rules import Rules
from mdts_workflows.problem.statement.sublattice import Sublattice
from mdts_workflows.problem.symmetry.group import Symmetry

if TYPE_CHECKING:
    from pymatgen.core.structure import Structure

SYMMETRIES = ("crystal", "x", "y", "z", "none")


class Problem:
    """Sublattices on a structure (a path, `Structure` or `Atoms`), or on a number of positions.

    The other keywords are `totals`, `allowed`, `neutral`, `min_distance`, `exclusive`, `charges`,
    `moments`, `tolerance` and `reversible`, as in the campaign file.
    """

    def __init__(
        self,
        structure: StructureSource | int,
        sublattices: Sequence[Sublattice | Mapping[str, Any]] | Sublattice,
        *,
        supercell: Supercell | None = None,
        merge_distance: float | None = None,
        predicate: Function | None = None,
        builder: Function | None = None,
        **rules: Any,
    ) -> None:
        host: Crystal | int
        if isinstance(structure, int | np.integer):
            if structure < 1 or supercell is not None:
                raise InputError("positions: give a number above 0, and no supercell")
            host = int(structure)
        elif builder is not None:
            raise InputError("builder: only a problem without a structure takes one")
        else:
            cell = merged(read_crystal(structure), merge_distance)
            host = cell.repeated(check_supercell(supercell))
        given = [sublattices] if isinstance(sublattices, Sublattice | Mapping) else sublattices
        parts = [Sublattice.parse(part, f"sublattices[{n}]") for n, part in enumerate(given)]
        self._set_up(lay_out(host, parts, Rules.parse(rules)), predicate, builder)
        if self._decoration:
            self._decoration.choices  # noqa: B018  (raises now if a moment or charge is unknown)
        check_possible(self.layout, self.space)

    @classmethod
    def from_disordered(
        cls,
        structure: StructureSource,
        supercell: Supercell | None = None,
        *,
        accept: str | None = None,
        merge_distance: float | None = None,
        predicate: Function | None = None,
        **rules: Any,
    ) -> Problem:
        """One sublattice for each kind of partly occupied site.

        If the occupancies make no whole atoms, the error lists the choices that `accept` takes.
        """
        from mdts_workflows.problem.statement.disorder import order

        cell = merged(read_crystal(structure), merge_distance)
        host, parts, rules = order(cell, check_supercell(supercell), accept, Rules.parse(rules))
        return cls(host, parts, merge_distance=0, predicate=predicate, **rules)

    @classmethod
    def from_positions(
        cls, positions: int, composition: Mapping[str, Any] | Sequence[str], **keywords: Any
    ) -> Problem:
        """A problem that is no crystal: any labels, and perhaps a `builder` that takes them."""
        return cls(positions, [{"composition": composition}], **keywords)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON that holds everything, and names no file."""
        data = {field.name: getattr(self.layout, field.name) for field in fields(Layout)}
        data["crystal"] = self.layout.crystal and self.layout.crystal.to_dict()
        data["predicate"] = self._predicate and self._predicate.to_dict()
        data["builder"] = self._builder and self._builder.to_dict()
        return deepcopy(data)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Problem:
        stated = {field.name: data[field.name] for field in fields(Layout)}
        stated["crystal"] = data["crystal"] and Crystal.from_dict(data["crystal"])
        problem = cls.__new__(cls)
        problem._set_up(Layout(**stated), data["predicate"], data["builder"])
        return problem

    def _set_up(self, layout: Layout, predicate: Function | None, builder: Function | None) -> None:
        self.layout = layout
        self.species = tuple(layout.species)
        self.positions = layout.positions
        self._numbers = {label: number for number, label in enumerate(self.species)}
        self._predicate = None if predicate is None else UserFunction("predicate", predicate)
        self._builder = None if builder is None else UserFunction("builder", builder)
        self._decoration = Decoration(layout, layout.crystal) if layout.crystal else None

    @cached_property
    def space(self) -> Space:
        is_slow = self._predicate is not None and self._predicate.wants_structure
        return make_space(self.layout, self._pattern_test(), is_slow)

    @cached_property
    def census(self) -> Census:
        return Census(self.layout, self.space)

    @cached_property
    def host(self) -> Structure | None:
        """The supercell, with every site, and on each its commonest species (X if empty)."""
        crystal = self.layout.crystal
        return crystal.to_structure(crystal.labels, crystal.properties, True) if crystal else None

    @cached_property
    def fixed_composition(self) -> bool:
        """Whether every pattern has the same number of atoms of each element."""
        space, names = self.space, np.array(self.species)
        if self.layout.crystal:
            names = np.array([split_label(label).element for label in self.species])
        sizes = np.zeros(len(space.counts.sizes), dtype=int)
        sizes[space.pool] = [len(sites) for sites in self.positions]
        return space.table is None or all(
            space.counts.is_constant(np.outer(sizes, names == name), space.table)
            for name in set(names) - {VACANCY}
        )

    def encode(self, labels: Sequence[str]) -> Pattern:
        if len(labels) != len(self.positions):
            raise InputError(f"{len(labels)} labels were given for {len(self.positions)} positions")
        try:
            return np.array([self._numbers[label] for label in labels], dtype=np.int8)
        except KeyError:
            return np.array([self._number_of(str(label)) for label in labels], dtype=np.int8)

    def decode(self, pattern: Pattern) -> tuple[str, ...]:
        return tuple([self.species[number] for number in pattern.tolist()])

    def validate(self, labels: Sequence[str]) -> Pattern:
        """The pattern of `labels`, or an `InputError` that names the constraint they break."""
        pattern = self.encode(labels)
        check_valid(self.layout, self.space, pattern)
        return pattern

    def build(self, labels: Sequence[str]) -> Any:
        """The `Structure`, in the host's site order; with no host, the builder's result."""
        labels = self.decode(self.encode(labels))
        if self._decoration:
            return self._decoration.build(labels)
        return self._builder(labels) if self._builder else labels

    def symmetry(self, kind: str) -> Symmetry:
        """The operations of this kind (crystal, x, y, z or none) that keep every constraint."""
        return self.census.symmetry(_symmetry_kind(kind))

    def geometry(self, kind: str) -> Geometry:
        return Geometry.of(self.layout, _symmetry_kind(kind))

    def tally(self, symmetry: str = "none") -> Tally:
        """The number of distinct patterns, whether it is exact, and if not an estimate."""
        return self.census.tally(_symmetry_kind(symmetry))

    def count(self, symmetry: str = "none") -> int:
        """The number of distinct patterns. Where that is out of reach, a bound and a warning."""
        found = self.tally(symmetry)
        if not found.is_exact:
            warnings.warn(f"the count is an upper bound: there are {found} patterns", stacklevel=2)
        return found.value

    def describe(self, symmetry: str = "crystal") -> list[tuple[str, str]]:
        """Rows of a heading and a text."""
        return list(describe(self.census, _symmetry_kind(symmetry)))

    def __repr__(self) -> str:
        return f"<Problem: {', '.join(self.species)} on {len(self.positions)} positions>"

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{escape(heading)}</th><td style='text-align:left'>{escape(text)}</td></tr>"
            for heading, text in self.describe()
        )
        return f"<table>{rows}</table>"

    def _number_of(self, text: str) -> int:
        label = text.strip()
        if self.layout.crystal and label not in self._numbers:
            label = str(split_label(text))
        if label not in self._numbers:
            raise InputError(f"unknown label '{text}'; {suggest(text, self.species)}")
        return self._numbers[label]

    def _pattern_test(self) -> Callable[[Pattern], bool] | None:
        predicate = self._predicate
        if predicate is None:
            return None
        if predicate.wants_structure:
            return lambda pattern: predicate.holds(self.build(self.decode(pattern)))
        return lambda pattern: predicate.holds(self.decode(pattern))


def _symmetry_kind(kind: str) -> str:
    word = str(kind).strip().lower()
    if word not in SYMMETRIES:
        raise InputError(f"unknown symmetry '{kind}'; {suggest(word, SYMMETRIES)}")
    return word
