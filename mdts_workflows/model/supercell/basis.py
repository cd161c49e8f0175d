"""From a family of clusters to its correlation functions, as in a cluster expansion."""

from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import block_diag, csr_array
from scipy.sparse.csgraph import connected_components

from mdts_workflows.arrays import Floats, Integers, Pattern
from mdts_workflows.model.supercell.clusters import Family

Shape = tuple[tuple[int, int], ...]  # by member: its alphabet, and the first with the same role

_HASH = np.random.default_rng(0).integers(2**62, size=5)


@dataclass(frozen=True)
class Correlations:
    """`table` turns the counts of the family's rows into one column for each function."""

    members: Integers
    strides: Integers
    roles: Integers
    """By member, like the last two: the first of its cluster that it can change places with."""
    first_rows: Integers
    table: csr_array
    tags: Integers
    """By column, like the next two."""
    sizes: Floats
    terms: Integers
    """Equal for the columns of different classes that are the same function of the species."""
    shapes: list[Shape]
    """By class."""


class Basis:
    """Species that can replace each other form an alphabet, in which each has a digit."""

    def __init__(self, allowed: NDArray[np.bool_], fixed_species: Integers, sample: Pattern):
        count, alphabet = connected_components(allowed.T @ allowed, directed=False)
        self._alphabet_of_node = alphabet[np.append(allowed.argmax(axis=1), fixed_species)]
        self.digit = np.zeros(allowed.shape[1], np.int32)
        frequency = np.bincount(sample.ravel(), minlength=len(alphabet)) / len(sample) + 0.5
        self.frequency: Floats = frequency
        self._contrasts, self._projections = [], []
        for letters in (np.flatnonzero(alphabet == index) for index in range(count)):
            self.digit[letters] = np.arange(len(letters))
            self._contrasts.append(contrasts_of(frequency[letters]))
            shares = (
                np.eye(len(alphabet))[:, letters] * frequency[letters] / frequency[letters].sum()
            )
            self._projections.append(shares @ self._contrasts[-1])
        self._tables: dict[Shape, csr_array] = {}

    def correlations(self, family: Family, most: int) -> Correlations | None:
        """Those of the smallest classes, up to `most` columns; None if none can vary."""
        radix = np.array([len(contrasts) for contrasts in self._contrasts])
        family = family.where((radix[self._alphabet_of_node[family.members]] > 1).all(axis=1))
        roles = family.roles * len(radix) + self._alphabet_of_node[family.members]
        # By alphabet first, so that a term means the same in every class.
        by_role = np.lexsort((roles, roles % len(radix)), axis=1)
        members = np.take_along_axis(family.members, by_role, axis=1)
        roles = np.take_along_axis(roles, by_role, axis=1)
        hashes = np.column_stack([family.tags, roles]) @ _HASH[: roles.shape[1] + 1]
        _, first, class_of = np.unique(hashes, return_index=True, return_inverse=True)

        sizes, radices = family.sizes[first], radix[roles[first] % len(radix)]
        by_size = np.argsort(sizes, kind="stable")
        too_many = np.cumsum((radices - 1).prod(axis=1)[by_size]) > most
        kept = sizes < sizes[by_size][too_many].min(initial=np.inf)
        if not kept.any():
            return None
        shapes = [
            tuple((role % len(radix), row.index(role)) for role in row)
            for row in roles[first[kept]].tolist()
        ]
        tables = [self._table(shape) for shape in shapes]
        heights, widths = np.array([table.shape for table in tables]).T
        names = {shape: index for index, shape in enumerate(dict.fromkeys(shapes))}
        terms = [names[s] * most + np.arange(w) for s, w in zip(shapes, widths, strict=True)]
        strides = heights[:, None] // np.cumprod(radices[kept], axis=1)
        classes = (np.cumsum(kept) - 1)[class_of[kept[class_of]]]
        return Correlations(
            members[kept[class_of]],
            strides[classes],
            np.array(shapes)[classes, :, 1],
            (np.cumsum(heights) - heights)[classes],
            block_diag(tables, format="csr"),
            np.repeat(family.tags[first[kept]], widths),
            np.repeat(sizes[kept], widths),
            np.concatenate(terms),
            shapes,
        )

    def product_of(self, trait: Floats, found: Correlations) -> Floats:
        """By column: its part in the product of the members' deviations from the mean `trait`."""
        parts = {
            shape: _products([trait @ self._projections[alphabet] for alphabet, _ in shape])
            @ self._summing(shape)
            for shape in set(found.shapes)
        }
        return np.concatenate([parts[shape] for shape in found.shapes])

    def _table(self, shape: Shape) -> csr_array:
        """Products of contrasts, summed over interchangeable members."""
        if shape not in self._tables:
            products = _products([self._contrasts[alphabet] for alphabet, _ in shape])
            self._tables[shape] = csr_array(products @ self._summing(shape)).tocoo()
        return self._tables[shape]

    def _summing(self, shape: Shape) -> Floats:
        roles = [role for _, role in shape]
        indices = product(*(range(self._contrasts[alphabet].shape[1]) for alphabet, _ in shape))
        names = [sorted(zip(roles, index, strict=True)) for index in indices]
        _, column = np.unique(np.array(names), axis=0, return_inverse=True)
        summing = np.eye(column.max() + 1)[column.reshape(len(names))]
        return np.asarray(summing / np.sqrt(summing.sum(axis=0)))


def _products(factors: list[Floats]) -> Floats:
    return reduce(lambda one, other: np.asarray(np.kron(one, other)), factors)


def contrasts_of(frequency: Floats) -> Floats:
    """Functions of the digit with zero mean, unit variance and no correlation."""
    root = np.sqrt(frequency / frequency.sum())
    orthogonal, _ = np.linalg.qr(root[:, None], mode="complete")
    return np.asarray(orthogonal[:, 1:] / root[:, None])
