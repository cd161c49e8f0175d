"""Compares what a code says that it used with what it was asked to use."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from ase import Atoms
from numpy.typing import ArrayLike

from mdts_workflows.calculators.core.failure import Failure

# What it is, what was asked for, what was used, and how far numbers may differ.
Comparison = tuple[str, Any, Any, float]
_CLEAR_MOMENT = 0.5  # Bohr magnetons; a smaller one has no sign to speak of


def require_same(code: str, comparisons: Iterable[Comparison]) -> None:
    for name, asked, used, tolerance in comparisons:
        asked, used = np.asarray(asked), np.asarray(used)
        is_numeric = asked.dtype.kind in "bif" and used.dtype.kind in "bif"
        if asked.shape != used.shape or not (
            np.allclose(asked, used, rtol=0, atol=tolerance)
            if is_numeric
            else asked.tolist() == used.tolist()
        ):
            raise Failure(
                "mismatch",
                f"{code} ran with {name} {used.tolist()!s:.200}, not {asked.tolist()!s:.200}",
            )


def require_same_spins(start: Atoms, final_moments: ArrayLike) -> None:
    """Where an element has both spins, their order is the pattern. All may turn over at once."""
    signs, final = np.sign(start.get_initial_magnetic_moments()), np.asarray(final_moments)
    if final.shape != signs.shape:  # the code was told not to print them
        return
    ordered = np.intersect1d(start.numbers[signs > 0], start.numbers[signs < 0])
    along = signs * final * np.isin(start.numbers, ordered)
    turned, kept = np.flatnonzero(along < -_CLEAR_MOMENT), np.flatnonzero(along > _CLEAR_MOMENT)
    if turned.size and kept.size:
        atom = min(turned, kept, key=len)[0]
        raise Failure(
            "hop",
            f"the spin of {start.symbols[atom]} atom {atom} turned over, "
            "so the energy is not this pattern's",
        )
