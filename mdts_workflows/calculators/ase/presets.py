"""The calculators that need nothing but their name."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Literal

from mdts_workflows.calculators.core.base import ASE_CITATION, CalculatorKind, require_elements

if TYPE_CHECKING:
    from ase.calculators.calculator import BaseCalculator

    from mdts_workflows.calculators.core.workspace import Workspace


class Emt(CalculatorKind):
    kind: Literal["emt"] = "emt"

    def create(self, workspace: Workspace) -> BaseCalculator:
        from ase.calculators.emt import EMT

        return EMT()

    def check(self, elements: Collection[str]) -> None:
        covered = ("Ag", "Al", "Au", "C", "Cu", "H", "N", "Ni", "O", "Pd", "Pt")
        require_elements(elements, covered, "the calculator emt")

    def summary(self) -> str:
        return "ASE's effective medium theory potential"

    def citations(self) -> list[str]:
        emt = "K. W. Jacobsen, P. Stoltze and J. K. Nørskov, Surf. Sci. 366, 394 (1996)"
        return [emt, ASE_CITATION]


class TersoffPreset(CalculatorKind):
    kind: Literal["tersoff-sige"] = "tersoff-sige"

    def create(self, workspace: Workspace) -> BaseCalculator:
        from mdts_workflows.calculators.ase.tersoff import TersoffSiGe

        return TersoffSiGe()  # type: ignore[no-untyped-call]

    def check(self, elements: Collection[str]) -> None:
        require_elements(elements, ("Si", "Ge"), "the calculator tersoff-sige")

    def summary(self) -> str:
        return "Tersoff's potential for Si and Ge"

    def citations(self) -> list[str]:
        return ["J. Tersoff, Phys. Rev. B 39, 5566 (1989)"]
