"""A group of permutations of the positions, and one form for all equivalent patterns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from hashlib import blake2b, shake_128

import numpy as np

from mdts_workflows.arrays import Floats, Integers, Ints, Mask, Pattern

# Up to this many entries, the whole group is kept as one table.
_SMALL = 200_000


class Translations:
    """A commutative group of permutations, grown from its generators."""

    def __init__(self, size: int, generators: Iterable[Ints] = ()) -> None:
        self.table: Ints = np.arange(size, dtype=np.int16)[None]
        self.generators: list[Ints] = []
        self._index()
        for generator in generators:
            self.add(generator)

    def __len__(self) -> int:
        return len(self.table)

    def __contains__(self, permutation: Ints) -> bool:
        row = self._rows.get(permutation[self.base].astype(np.int16).tobytes())
        return row is not None and bool((self.table[row] == permutation).all())

    def add(self, generator: Ints) -> None:
        generator = generator.astype(np.int16)
        cosets, power = [self.table], generator
        while power not in self:
            cosets.append(self.table.take(power, axis=1))
            power = generator[power]
        if len(cosets) > 1:
            self.table = np.concatenate(cosets)
            self.generators.append(generator)
            self._index()

    def rows(self, images: Ints) -> list[int]:
        """The members that take `base` to each row of `images`."""
        return [self._rows[image.tobytes()] for image in np.ascontiguousarray(images, np.int16)]

    def leader(self, permutation: Ints) -> Ints:
        """The same one of `permutation[t]`, whichever of them is given."""
        images = permutation[self.base_images]
        rows = np.arange(len(self))
        for column in images.T:
            if len(rows) == 1:
                break
            rows = rows[column[rows] == column[rows].min()]
        return np.asarray(permutation[self.table[rows[0]]], dtype=np.int16)

    def _index(self) -> None:
        # As members commute, each is known by where it takes one point of every orbit.
        self.base = np.unique(self.table.min(axis=0))
        self.base_images = np.ascontiguousarray(self.table[:, self.base])
        self._rows = {image.tobytes(): row for row, image in enumerate(self.base_images)}


class Symmetry:
    """Every product of a rotation and a translation. `pattern[permutation]` is an equal pattern."""

    def __init__(self, translations: Translations, rotations: Sequence[Ints], kinds: int) -> None:
        self._translations, self._kinds = translations, kinds
        identity = translations.table[0]
        # Closing the set under products makes it a group, whatever noise did to the operations.
        found = {identity.tobytes(): identity}
        self._turns: list[Ints] = []
        for rotation in rotations:
            if translations.leader(rotation).tobytes() in found:
                continue
            self._turns.append(rotation.astype(np.int16))
            queue = list(found.values())
            for member in queue:
                for turn in self._turns:
                    product = translations.leader(member[turn])
                    if found.setdefault(product.tobytes(), product) is product:
                        queue.append(product)
        self._rotations = np.array(list(found.values()))
        self.shifts = len(translations)
        self.order = len(self._rotations) * self.shifts

    @classmethod
    def trivial(cls, size: int, kinds: int) -> Symmetry:
        return cls(Translations(size), [], kinds)

    @cached_property
    def permutations(self) -> Ints:
        return self._rotations[:, self._translations.table].reshape(self.order, -1)

    @property
    def shift_generators(self) -> Ints:
        """Those of the `generators` that are pure translations."""
        return self.generators[: len(self._translations.generators)]

    @cached_property
    def generators(self) -> Ints:
        rows = [*self._translations.generators, *self._turns]
        return np.array(rows, dtype=np.intp).reshape(len(rows), self._rotations.shape[1])

    def members(self, numbers: Integers) -> Integers:
        """Those numbered below `shifts` are the pure translations, and 0 is the identity."""
        turn, shift = np.divmod(numbers, self.shifts)
        members = np.empty((len(numbers), self._rotations.shape[1]), np.int64)
        np.put_along_axis(members, self._translations.table[shift], self._rotations[turn], axis=1)
        return members

    def agreements(self, pattern: Pattern, positions: Integers) -> Integers:
        """By member: at how many of these positions it leaves the pattern as it is."""
        turned = pattern[self._rotations[:, positions]]
        shifted = pattern[self._translations.table[:, positions]]
        return np.asarray((turned[:, None] == shifted).sum(axis=2, dtype=np.int16).ravel())

    def canonical(self, pattern: Pattern) -> Pattern:
        """The image with the least weighted sum, of one pattern or of each row."""
        if self.order == 1:
            return pattern.copy()
        outer, inner, weights = self._tables
        if pattern.ndim == 1:
            if len(outer) == 1:
                return np.asarray(pattern.take(inner[pattern.dot(weights).argmin()]))
            return np.asarray(self.canonical(pattern[None])[0])
        result = np.empty_like(pattern)
        step = max(1, 500_000 // max(self.order, outer.size))
        for start in range(0, len(pattern), step):
            turned = pattern[start : start + step].take(outer, axis=1)
            sums = turned.reshape(-1, outer.shape[1]).astype(float) @ weights
            turn, shift = np.divmod(sums.reshape(len(turned), -1).argmin(axis=1), len(inner))
            rows = np.arange(len(turned))[:, None]
            result[start : start + step] = turned[rows, turn[:, None], inner[shift]]
        return result

    def key(self, pattern: Pattern) -> str:
        canonical = self.canonical(np.asarray(pattern, dtype=np.int8))
        return blake2b(canonical.tobytes(), digest_size=12).hexdigest()

    def has_shorter_period(self, patterns: Pattern) -> Mask:
        """For each row, whether some translation leaves it as it is."""
        shifts, found = self._translations.table[1:], np.zeros(len(patterns), dtype=bool)
        step = max(1, 1_000_000 // max(shifts.size, 1))
        for start in range(0, len(patterns), step):
            rows = patterns[start : start + step]
            is_same = rows.take(shifts, axis=1) == rows[:, None]
            found[start : start + step] = is_same.all(axis=2).any(axis=1)
        return found

    def classes(self) -> Iterator[tuple[Ints, int]]:
        """One operation of each set that translations make conjugate, and the size of the set."""
        group = self._translations
        for rotation in self._rotations:
            inverse = np.argsort(rotation)
            moves = [
                np.array(group.rows(inverse[np.argsort(u)[rotation[u]]][group.base_images]))
                for u in group.generators
            ]
            names = np.arange(len(group))
            while moves and (names != (least := np.min([names[m] for m in moves], axis=0))).any():
                names = np.minimum(names, least)
            for row, copies in zip(*np.unique(names, return_counts=True), strict=True):
                yield rotation[group.table[row]], int(copies)

    @cached_property
    def _tables(self) -> tuple[Ints, Ints, Floats]:
        """Two factors of the group, and the weights that score every image in one product."""
        size = self._rotations.shape[1]
        outer, inner = self._rotations, self._translations.table
        if self.order * size <= _SMALL:
            outer, inner = outer[:1], self.permutations.astype(np.intp)
        weights = np.empty(inner.shape)
        digits = self._digits(size)
        for row, permutation in zip(weights, inner, strict=True):
            row[permutation] = digits
        return outer.astype(np.intp), inner, weights.T

    def _digits(self, size: int) -> Floats:
        """Whole numbers whose sums a float holds exactly, so that every machine agrees."""
        if self._kinds**size <= 2**53:
            return np.array([self._kinds**power for power in reversed(range(size))], dtype=float)
        # Two images tie about once in 10^10 times. That misses a copy; it merges nothing.
        noise = np.frombuffer(shake_128(b"canonical").digest(8 * size), dtype="<u8")
        return np.asarray(noise % np.uint64(2**53 // (size * self._kinds)), dtype=float)
