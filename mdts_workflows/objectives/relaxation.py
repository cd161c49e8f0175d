"""The `relax:` key, and a relaxation that is still the pattern that it began as."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, PositiveFloat, PositiveInt

from mdts_workflows.calculators.core.base import CalculatorKind
from mdts_workflows.calculators.core.convergence import Convergence
from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.errors import suggest
from mdts_workflows.inputs.settings import Settings
from mdts_workflows.objectives.reordering import LeftItsPattern

if TYPE_CHECKING:
    from ase import Atoms

    from mdts_workflows.arrays import Floats
    from mdts_workflows.calculators.core.workspace import Workspace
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
        import numpy as np

        relaxed = calculator.relax(
            start or atoms, context, Convergence(self.cell, self.max_force, self.max_steps)
        )
        host = context.problem.host
        is_host = host is not None and np.allclose(host.lattice.matrix, atoms.cell[:])
        sites = host.cart_coords if host and is_host else atoms.positions
        try:
            self.require_intact(atoms, relaxed, sites, context)
        except Failure as failure:
            raise LeftItsPattern(failure, relaxed) from None
        return relaxed

    def require_intact(self, start: Atoms, end: Atoms, sites: Floats, workspace: Workspace) -> None:
        """Raises, and keeps `end` to be looked at, if that is no longer the pattern."""
        import ase.io

        from mdts_workflows.objectives.integrity import require_same_pattern

        try:
            require_same_pattern(start, end, sites, self.max_displacement)
        except Failure:
            ase.io.write(workspace.directory / "relaxed.extxyz", end.copy())
            raise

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
