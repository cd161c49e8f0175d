"""The valid patterns, as pure arrays: testing, drawing, listing and changing them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from mdts_workflows.arrays import UNASSIGNED, Ints, Mask, Pattern
from mdts_workflows.problem.space.burnside import count_tables
from mdts_workflows.problem.space.conflicts import Conflicts
from mdts_workflows.problem.space.counts import Counts, Numbers
from mdts_workflows.problem.space.listing import Listing
from mdts_workflows.problem.space.sampling import Sampler

# A space with no more valid patterns than this is listed when drawing at random fails.
_LISTABLE = 200_000
_FEW_POSITIONS = 24


class Rule(NamedTuple):
    """`low <= sum of weights[block, species] over the positions <= high`."""

    name: str
    weights: Ints
    low: int
    high: int


class Space:
    def __init__(
        self,
        allowed: Mask,
        block: Ints,
        rules: Sequence[Rule],
        conflicts: Ints,
        predicate: Callable[[Pattern], bool] | None = None,
        predicate_calls: int = _LISTABLE,
    ) -> None:
        self.size, self._kinds = allowed.shape
        self.allowed, self.block, self.rules, self.conflicts = allowed, block, rules, conflicts
        self.predicate, self.has_predicate = predicate, predicate is not None
        # How often the predicate can be called in a few seconds.
        self.predicate_calls = predicate_calls
        pools, pool = np.unique(np.column_stack([block, allowed]), axis=0, return_inverse=True)
        self.pool: Ints = pool
        self.block_of_pool = pools[:, 0]
        self.counts = Counts(
            np.bincount(pool),
            pools[:, 1:].astype(bool),
            np.array([rule.weights[pools[:, 0]] for rule in rules], dtype=int).reshape(
                len(rules), len(pools), self._kinds
            ),
            np.array([rule.low for rule in rules], dtype=int),
            np.array([rule.high for rule in rules], dtype=int),
        )
        self.pairs = Conflicts(conflicts, self.size, self._kinds) if len(conflicts) else None
        self.sampler, self._listing = Sampler(self), Listing(self)
        self._members = [np.flatnonzero(pool == number) for number in range(len(pools))]
        # A pool's first slot counts its unassigned positions.
        self._slots = pool * (self._kinds + 1) + 1
        self._state = lru_cache(maxsize=50_000)(self._state_of)
        self._only_filling = lru_cache(maxsize=2000)(self._filling)

    @cached_property
    def table(self) -> Ints | None:
        """One table of counts that meets the count and charge rules."""
        return self.counts.solve(*self._state(self._census(self.empty())))

    @cached_property
    def swaps_suffice(self) -> bool:
        return self._has_fixed_counts(self.block_of_pool)

    def empty(self) -> Pattern:
        return np.full(self.size, UNASSIGNED, dtype=np.int8)

    def is_valid(self, pattern: Pattern) -> bool:
        return (
            self.meets_counts(pattern)
            and not (self.pairs and self.pairs.broken(pattern).any())
            and (self.predicate is None or self.predicate(pattern))
        )

    def meets_counts(self, pattern: Pattern) -> bool:
        """Whether a whole pattern meets every rule but the conflicts and the predicate."""
        if len(pattern) != self.size or pattern.min() < 0 or pattern.max() >= self._kinds:
            return False
        free, sums = self._state(self._census(pattern))
        # A species that is not allowed leaves its position counted as free.
        return not any(free) and all(
            low <= total <= high for (low, high), total in zip(self._limits, sums, strict=True)
        )

    def options(self, partial: Pattern, position: int) -> list[int]:
        """The species at `position` that may still lead to a valid pattern."""
        if partial[position] != UNASSIGNED:
            partial = partial.copy()
            partial[position] = UNASSIGNED
        found = self.counts.options(*self.state(partial), int(self.pool[position]))
        if self.pairs is None:
            return list(found)
        return self._listing.survivors(partial, position, found)

    def state(self, partial: Pattern) -> tuple[Numbers, Numbers]:
        return self._state(self._census(partial))

    def complete(self, partial: Pattern, rng: np.random.Generator) -> Pattern | None:
        """A random valid pattern that agrees with `partial`.

        Under conflicts or a predicate in a space too large to list, None is no proof that there
        is none.
        """
        if self.pairs is None and self.predicate is None:
            return self.draw(partial, rng)
        return self.sampler.complete(partial, rng)

    def draw(self, partial: Pattern, rng: np.random.Generator) -> Pattern | None:
        """A random completion that meets the count and charge rules, if not the others."""
        state = self.state(partial)
        filling = self._only_filling(state) if self.has_one_table else self._filling(state, rng)
        if filling is None:
            return None
        pattern = partial.copy()
        for members, species in zip(self._members, filling, strict=True):
            pattern[members[partial[members] < 0]] = rng.permutation(species)
        return pattern

    def completions(self, partial: Pattern) -> Iterator[Pattern]:
        """Every valid pattern that agrees with `partial`, lazily and in a fixed order.

        Under conflicts or a predicate in a space too large to list, it ends early rather than
        search for more than a few seconds in vain.
        """
        drawn = set()
        if np.count_nonzero(partial < 0) > _FEW_POSITIONS:
            # Callers often ask only whether there are two, and drawing tells that sooner.
            rng = np.random.default_rng(0)
            for _ in range(2):
                pattern = self.complete(partial, rng)
                if pattern is None:
                    break
                if pattern.tobytes() not in drawn:
                    drawn.add(pattern.tobytes())
                    yield pattern
        yield from (row for row in self._in_order(partial) if row.tobytes() not in drawn)

    def _in_order(self, partial: Pattern) -> Iterator[Pattern]:
        if (self.pairs or self.predicate) and (rows := self.listed_below(partial)) is not None:
            yield from rows
            return
        refused = 0
        for pattern in chain.from_iterable(self._listing.batches(partial)):
            if self.predicate is None or self.predicate(pattern):
                refused = 0
                yield pattern
            elif (refused := refused + 1) > self.predicate_calls // 10:
                return

    def listed_below(self, partial: Pattern) -> Pattern | None:
        if self.listed is None:
            return None
        assigned = np.flatnonzero(partial >= 0)
        return np.asarray(self.listed[(self.listed[:, assigned] == partial[assigned]).all(axis=1)])

    def all_patterns(self, limit: int) -> Pattern | None:
        """Every valid pattern; None if there are more than `limit`, or finding them is too slow."""
        # A predicate can only be tried on each pattern in turn.
        most = max(limit, self.predicate_calls) if self.predicate else limit
        if self.pairs is None and (self.bound or 0) > most:
            return None
        rows = self._listing.up_to(self.empty(), most)
        if rows is not None and self.predicate is not None:
            kept = list(islice(filter(self.predicate, rows), limit + 1))
            rows = np.array(kept, dtype=np.int8).reshape(-1, self.size)
        return rows if rows is not None and len(rows) <= limit else None

    @cached_property
    def listed(self) -> Pattern | None:
        return self.all_patterns(min(_LISTABLE, self.predicate_calls, 20_000_000 // self.size))

    @cached_property
    def bound(self) -> int | None:
        """How many patterns meet the count and charge rules; None if that is too slow to tell."""
        return count_tables(self.counts, [{1: size} for size in self.counts.sizes.tolist()])

    @property
    def example(self) -> Pattern | None:
        """One valid pattern, always the same; None if none was found."""
        return self.sampler.example

    def mutate(
        self, pattern: Pattern, rng: np.random.Generator, free: Mask | None = None
    ) -> Pattern | None:
        """A valid pattern close to `pattern` that differs from it only where `free`."""
        movable = np.arange(self.size) if free is None else np.flatnonzero(free)
        return self.sampler.mutate(pattern, rng, movable)

    @cached_property
    def _limits(self) -> list[tuple[int, int]]:
        return list(zip(self.counts.low.tolist(), self.counts.high.tolist(), strict=True))

    @cached_property
    def has_one_table(self) -> bool:
        """Whether the counts of every pool are fixed; if so, `draw` favours no pattern."""
        return self._has_fixed_counts(np.arange(len(self._members)))

    def _has_fixed_counts(self, part_of_pool: Ints) -> bool:
        table, counts = self.table, self.counts
        exact = counts.weights[counts.low == counts.high]
        for part in np.unique(part_of_pool):
            for species in np.eye(self._kinds, dtype=int):
                weights = np.outer(part_of_pool == part, species) * counts.allowed
                is_stated = not weights.any() or (exact == weights).all(axis=(1, 2)).any()
                if not is_stated and table is not None and not counts.is_constant(weights, table):
                    return False
        return True

    def _census(self, partial: Pattern) -> bytes:
        slots = len(self._members) * (self._kinds + 1)
        return np.bincount(self._slots + partial, minlength=slots).tobytes()

    def _state_of(self, census: bytes) -> tuple[Numbers, Numbers]:
        table = np.frombuffer(census, dtype=np.intp).reshape(-1, self._kinds + 1)[:, 1:]
        return self.counts.state(table * self.counts.allowed)

    def _filling(
        self, state: tuple[Numbers, Numbers], rng: np.random.Generator | None = None
    ) -> list[Ints] | None:
        """The species of each pool's free positions, in no order."""
        table = self.counts.solve(*state, rng)
        return None if table is None else [np.repeat(np.arange(self._kinds), row) for row in table]
