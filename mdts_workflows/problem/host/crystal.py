"""A host structure as plain arrays, so that handling one does not need pymatgen."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from mdts_workflows.arrays import Floats, Ints
from mdts_workflows.errors import InputError
from mdts_workflows.problem.host.labels import VACANCY, split_label
from mdts_workflows.problem.host.limits import MAX_SITES, refuse_above

if TYPE_CHECKING:
    from pymatgen.core.structure import Structure


@dataclass(frozen=True, eq=False)
class Crystal:
    lattice: Floats
    fractions: Floats
    occupancies: Sequence[Mapping[str, float]]
    properties: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    periodic: tuple[bool, bool, bool] = (True, True, True)
    # What a supercell was made from.
    original: Crystal | None = None

    def __len__(self) -> int:
        return len(self.fractions)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """Each site's commonest species."""
        return tuple(max(site, key=site.__getitem__) for site in self.occupancies)

    @property
    def coordinates(self) -> Floats:
        return self.fractions @ self.lattice

    @property
    def heights(self) -> Floats:
        """The cell's thickness across each pair of its faces."""
        return np.asarray(1 / np.linalg.norm(np.linalg.inv(self.lattice), axis=0))

    def is_ordered(self, site: int) -> bool:
        return list(self.occupancies[site].values()) == [1]

    def take(self, sites: Sequence[int] | Ints) -> Crystal:
        return replace(
            self,
            original=None,
            fractions=self.fractions[np.asarray(sites, dtype=int)],
            occupancies=[self.occupancies[site] for site in sites],
            properties={
                name: [values[site] for site in sites] for name, values in self.properties.items()
            },
        )

    def repeated(self, supercell: Sequence[int] | Sequence[Sequence[int]] | None) -> Crystal:
        """The supercell, numbered cell by cell with z fastest."""
        if supercell is None:
            return self
        given = np.array(supercell, dtype=float)
        matrix = np.diag(given) if given.ndim == 1 else given
        copies = round(abs(np.linalg.det(matrix)))
        if copies == 0:
            raise InputError("supercell: its vectors enclose no volume")
        refuse_above(MAX_SITES, copies * len(self), "sites in the supercell")
        for axis in np.flatnonzero(~np.array(self.periodic)):
            if (np.stack([matrix[axis], matrix[:, axis]]) != np.eye(3)[axis]).any():
                raise InputError(f"supercell: the structure is not periodic along {'abc'[axis]}")
        if not keeps_freedom(matrix, self.properties.get("selective_dynamics", ())):
            raise InputError(
                "supercell: selective dynamics fix some atoms along only some of the cell's "
                "vectors, and this matrix mixes those with the free ones"
            )
        tiled = self.take(np.tile(np.arange(len(self)), copies))
        shifted = tiled.fractions + np.repeat(_cell_origins(matrix, copies), len(self), axis=0)
        fractions = shifted @ np.linalg.inv(matrix)
        if given.ndim == 2:
            fractions -= np.floor(fractions + 1e-9) * self.periodic
        return replace(tiled, lattice=matrix @ self.lattice, fractions=fractions, original=self)

    def images(self, reach: float) -> tuple[Ints, Floats]:
        """The site and the place of each periodic image in the cell or within `reach` of it."""
        inside = self.fractions - np.floor(self.fractions) * self.periodic
        margin = np.where(self.periodic, reach / self.heights, np.inf)
        cells = np.where(self.periodic, np.ceil(margin), 0).astype(int)
        shifts = np.array(list(product(*(range(-n, n + 1) for n in cells))))
        images = (shifts[:, None] + inside).reshape(-1, 3)
        kept = np.flatnonzero((np.abs(images - 0.5) <= 0.5 + margin + 1e-9).all(axis=1))
        return kept % len(self), images[kept] @ self.lattice

    def neighbours(self, points: Floats, radius: float) -> tuple[Ints, Ints, Floats]:
        """Point, site and the vector between them, for each periodic image within `radius`."""
        from scipy.spatial import KDTree

        cells = np.floor(points @ np.linalg.inv(self.lattice)) * self.periodic
        points = points - cells @ self.lattice
        sites, places = self.images(radius)
        pairs = KDTree(points).sparse_distance_matrix(KDTree(places), radius, output_type="ndarray")
        return pairs["i"], sites[pairs["j"]], places[pairs["j"]] - points[pairs["i"]]

    def to_structure(
        self, labels: Sequence[str], properties: Mapping[str, Any], keep_vacancies: bool = False
    ) -> Structure:
        """These sites with other labels and properties."""
        from pymatgen.core.lattice import Lattice
        from pymatgen.core.periodic_table import DummySpecies, Element, Species
        from pymatgen.core.structure import Structure

        kinds: dict[str, Element | Species] = {VACANCY: DummySpecies("X")}
        for text in set(labels) - {VACANCY}:
            element, charge, _ = split_label(text)
            kinds[text] = Element(element) if charge is None else Species(element, charge)
        kept = [site for site, label in enumerate(labels) if keep_vacancies or label != VACANCY]
        return Structure(
            Lattice(self.lattice, pbc=self.periodic),
            [kinds[labels[site]] for site in kept],
            self.fractions[kept],
            site_properties={
                name: [_own_copy(values[site]) for site in kept]
                for name, values in properties.items()
            },
        )

    def to_dict(self) -> dict[str, Any]:
        # Rounding hides the last bits, which differ between machines and library versions.
        return {
            "lattice": (self.lattice.round(10) + 0.0).tolist(),
            "fractions": (self.fractions.round(12) + 0.0).tolist(),
            "labels": list(self.labels),
            "properties": {name: list(values) for name, values in sorted(self.properties.items())},
            "periodic": list(self.periodic),
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Crystal:
        return cls(
            np.array(data["lattice"], dtype=float),
            np.array(data["fractions"], dtype=float),
            [{label: 1.0} for label in data["labels"]],
            data["properties"],
            tuple(data["periodic"]),
        )


def keeps_freedom(vectors: Floats, flags: Iterable[Iterable[bool]]) -> bool:
    """Whether flags of free movement along three axes mean the same along `vectors` of them."""
    kinds = (np.array(row) for row in set(map(tuple, flags)))
    return all(np.allclose(vectors[np.ix_(free, ~free)], 0, atol=1e-2) for free in kinds)


def _own_copy(value: Any) -> Any:
    return list(value) if isinstance(value, list) else value


def _cell_origins(matrix: Floats, copies: int) -> Floats:
    """The lattice points inside the supercell, sorted with z fastest."""
    # In units of 1/copies of the supercell they are the group that the three cell vectors generate.
    points = np.zeros((1, 3), dtype=int)
    for step in np.rint(np.linalg.inv(matrix) * copies).astype(int) % copies:
        multiples = np.arange(copies // np.gcd.reduce([*step, copies]))[:, None] * step % copies
        known = set(map(tuple, points))
        fresh = next((n for n, m in enumerate(multiples) if n and tuple(m) in known), None)
        points = (points[:, None] + multiples[:fresh]).reshape(-1, 3) % copies
    return np.unique(np.rint(points @ matrix / copies), axis=0)
