"""Random valid patterns under conflicts or a predicate, however few patterns are valid.

No choice here depends on what happens to be cached, so one seed gives one run.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mdts_workflows.arrays import UNASSIGNED, Ints, Mask, Pattern

if TYPE_CHECKING:
    from mdts_workflows.problem.space.space import Space

_DRAWS = 30
# Lengths of annealing: in sweeps over the free positions, and for the one long search in moves.
_QUENCH, _SWEEPS, _LONG_MOVES = 30, 630, 60_000_000


class Sampler:
    def __init__(self, space: Space) -> None:
        self._space = space

    def complete(self, partial: Pattern, rng: np.random.Generator) -> Pattern | None:
        space = self._space
        if self._easy_example is not None and (found := self.quick(partial, rng)) is not None:
            return found
        if (rows := space.listed_below(partial)) is not None:
            return np.array(rows[rng.integers(len(rows))]) if len(rows) else None
        if space.predicate is not None:
            tries = min(space.predicate_calls // 100, 200_000 // space.size)
            found = self.quick(partial, rng, tries)
            return self._walked(partial, rng) if found is None else found
        return self._from_example(partial, rng)

    def quick(
        self, partial: Pattern, rng: np.random.Generator, tries: int = _DRAWS, sweeps: int = _SWEEPS
    ) -> Pattern | None:
        failures = 0
        for attempt in range(tries):
            pattern = self._mended(self._space.draw(partial, rng), partial < 0, sweeps, rng)
            if pattern is None:
                failures += 1
                if failures > 1 + attempt // 2:
                    break
            elif self._space.is_valid(pattern):
                return pattern
        return None

    def mutate(self, pattern: Pattern, rng: np.random.Generator, movable: Ints) -> Pattern | None:
        space = self._space
        for attempt in range(24 if len(movable) else 0):
            if attempt < 12 and (space.swaps_suffice or rng.random() < 0.5):
                changed = self._swapped(pattern, movable, rng)
            else:
                # Coupled counts change only several at a time, so each retry frees more.
                partial = pattern.copy()
                partial[rng.choice(movable, 1 + int(1.2**attempt * rng.random()))] = UNASSIGNED
                changed = self._mended(space.draw(partial, rng), partial < 0, _QUENCH, rng)
            if changed is not None and (changed != pattern).any() and space.is_valid(changed):
                return changed
        return None

    @cached_property
    def example(self) -> Pattern | None:
        space, rng = self._space, np.random.default_rng(1)
        if self._easy_example is not None or space.table is None:
            return self._easy_example
        if space.listed is not None:
            return space.listed[0] if len(space.listed) else None
        found = None
        if space.predicate is not None:
            tries = min(space.predicate_calls // 2, 10_000_000 // space.size)
            found = self.quick(space.empty(), rng, tries)
        if found is None and space.pairs is not None:
            found = self.quick(space.empty(), rng, 1, _LONG_MOVES // space.size)
            if found is None:
                found = self._solved[0]
        return found if found is not None and space.is_valid(found) else None

    @cached_property
    def is_proven_empty(self) -> bool:
        if self._space.listed is not None:
            return not len(self._space.listed)
        return self._space.pairs is not None and self._solved[1]

    @cached_property
    def _easy_example(self) -> Pattern | None:
        return self.quick(self._space.empty(), np.random.default_rng(0))

    @cached_property
    def _solved(self) -> tuple[Pattern | None, bool]:
        from mdts_workflows.problem.space.integer_programs import solve_pattern

        return solve_pattern(self._space)

    def _from_example(self, partial: Pattern, rng: np.random.Generator) -> Pattern | None:
        """Conflicts that force long-range order are met by melting a known pattern in part."""
        space, free = self._space, partial < 0
        if self.example is None:
            return None
        for share in (0.3, 0.1, 0.02):
            start = np.where(free, self.example, partial)
            start[free & (rng.random(space.size) < share)] = UNASSIGNED
            drawn = space.draw(start, rng)
            if (found := self._mended(drawn, free, _SWEEPS, rng)) is not None:
                return found
        return self._mended(space.draw(partial, rng), free, _LONG_MOVES // 20 // space.size, rng)

    def _walked(self, partial: Pattern, rng: np.random.Generator) -> Pattern | None:
        """Patterns too rare to hit often lie side by side, so walk from a known one."""
        found, assigned, everywhere = self.example, partial >= 0, np.arange(len(partial))
        if found is None:
            return None
        for _ in range(min(200, self._space.predicate_calls // 500)):
            step = self.mutate(found, rng, everywhere)
            distance = (found != partial)[assigned].sum()
            if step is not None and (step != partial)[assigned].sum() <= distance:
                found = step
        return found.copy() if (found == partial)[assigned].all() else None

    def _mended(
        self, pattern: Pattern | None, free: Mask, sweeps: int, rng: np.random.Generator
    ) -> Pattern | None:
        pairs = self._space.pairs
        if pattern is None or pairs is None or not pairs.broken(pattern).any():
            return pattern
        from mdts_workflows.problem.space.repair import repaired

        return repaired(self._space, pairs, pattern, free, sweeps, rng)

    def _swapped(self, pattern: Pattern, movable: Ints, rng: np.random.Generator) -> Pattern | None:
        one, block = movable[int(rng.random() * len(movable))], self._space.block
        others = movable[(pattern[movable] != pattern[one]) & (block[movable] == block[one])]
        if not len(others):
            return None
        other = others[int(rng.random() * len(others))]
        changed = pattern.copy()
        changed[one], changed[other] = pattern[other], pattern[one]
        return changed
