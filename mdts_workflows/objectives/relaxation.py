"""The `relax:` key, and a relaxation that is still the pattern that it began as."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, PositiveFloat, PositiveInt

from mdts_workflows.calculators.core.base import CalculatorKind
from mdts_workflows.calculators.core.convergence import Convergence
from mdts_workflows.errors import suggest
from mdts_workflows.inputs.settings import Settings
from mdts_workflows.objectives.reordering import LeftItsPattern

if TYPE_CHECKING:
    from ase import Atoms

    from mdts_workflows.objectives.base import TrialContext


class Relaxation(Settings):
    """`max_force` is in eV/Å. `max_displacement` is in Å, relative to an atom's neighbours."""

    cell: bool = False
    max_force: PositiveFloat = 0.01
    max_steps: PositiveInt = 500
    max_displacement: PositiveFloat = 1.5

    def run(
        self,
        atoms: Atoms,
        calculator: CalculatorKind,
        context: TrialContext,
        start: Atoms | None = None,
    ) -> Atoms:
        """A relaxed copy that knows its energy. Raises if unconverged, or no longer the pattern.

        `start` has the same atoms nearer to rest, as another objective left them.
        """
        import ase.io
        import numpy as np

        from mdts_workflows.calculators.core.failure import Failure
        from mdts_workflows.objectives.integrity import require_same_pattern

        relaxed = calculator.relax(
            start or atoms, context, Convergence(self.cell, self.max_force, self.max_steps)
        )
        host = context.problem.host
        is_host = host is not None and np.allclose(host.lattice.matrix, atoms.cell[:])
        sites = host.cart_coords if host and is_host else atoms.positions
        try:
            require_same_pattern(atoms, relaxed, sites, self.max_displacement)
        except Failure as failure:
            ase.io.write(context.directory / "relaxed.extxyz", relaxed.copy())
            raise LeftItsPattern(failure, relaxed) from None
        return relaxed

    def summary(self) -> str:
        moving = "positions and the cell" if self.cell else "positions"
        return f"after relaxing {moving} until forces were below {self.max_force:g} eV/Å"


def _from_word(value: Any) -> Any:
    if value is None or isinstance(value, Mapping | Relaxation):
        return value
    words: dict[str, Any] = {"none": None, "positions": {}, "cell": {"cell": True}}
    words |= {"false": None, "no": None, "true": {}, "yes": {}}
    word = str(value).strip().lower()
    if word not in words:
        raise ValueError(f"unknown value '{value}'; {suggest(word, ('none', 'positions', 'cell'))}")
    return words[word]


RelaxSetting = Annotated[Relaxation | None, BeforeValidator(_from_word)]
