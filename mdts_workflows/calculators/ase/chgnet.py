"""CHGNet, a machine-learned potential for most of the periodic table."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from contextlib import redirect_stdout
from functools import cache
from importlib.metadata import version
from io import StringIO
from typing import TYPE_CHECKING, Any, Literal

from mdts_workflows.calculators.core.base import ASE_CITATION, CalculatorKind
from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.errors import InputError, WorkerError

if TYPE_CHECKING:
    from ase import Atoms
    from ase.calculators.calculator import BaseCalculator

    from mdts_workflows.calculators.core.workspace import Workspace

_LAST_ELEMENT = 94
_UNTRAINED = ("Po", "At", "Rn", "Fr", "Ra")


class Chgnet(CalculatorKind):
    """`model` names the weights. It is stored, so a newer package cannot change a campaign's."""

    kind: Literal["chgnet"] = "chgnet"
    model: Literal["0.3.0", "0.2.0", "r2scan"] = "0.3.0"

    def create(self, workspace: Workspace) -> BaseCalculator:
        from mdts_workflows.calculators.core.adapter import FunctionCalculator

        network = _load(self.model, workspace.env.get("chgnet_device"))
        workspace.versions["chgnet"] = version("chgnet")
        return FunctionCalculator(lambda atoms: _predict(network, atoms))

    def check(self, elements: Collection[str]) -> None:
        from ase.data import atomic_numbers

        for element in elements:
            if element in _UNTRAINED or not 0 < atomic_numbers.get(element, 0) <= _LAST_ELEMENT:
                raise InputError(f"the calculator chgnet was not trained on {element}")

    def summary(self) -> str:
        return f"the machine-learned potential CHGNet (model {self.model})"

    def citations(self) -> list[str]:
        return ["B. Deng et al., Nat. Mach. Intell. 5, 1031 (2023)", ASE_CITATION]


@cache
def _load(model: str, device: str | None) -> Any:
    try:
        from chgnet.model.dynamics import CHGNetCalculator
        from chgnet.model.model import CHGNet
    except ImportError as error:
        raise WorkerError(
            f"this worker cannot load CHGNet ({error}): `pip install chgnet`"
        ) from None
    with redirect_stdout(StringIO()):
        weights = CHGNet.load(model_name=model, use_device="cpu")
        try:
            return CHGNetCalculator(weights, use_device=device, on_isolated_atoms="error")
        except (AssertionError, RuntimeError) as error:  # torch has no class for a missing GPU
            raise WorkerError(f"this worker has no device '{device}' for CHGNet: {error}") from None


def _predict(network: Any, atoms: Atoms) -> dict[str, Any]:
    from mdts_workflows.calculators.core.atoms import right_handed

    try:
        # CHGNet divides by the signed volume, which would negate a left-handed cell's stress.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Converting a tensor")  # torch's, to CHGNet's authors
            network.calculate(right_handed(atoms), task="efs")
    except ValueError as error:
        if "isolated atom" not in str(error):
            raise
        raise Failure("fell apart", "an atom has no neighbour within CHGNet's 6 Å") from None
    results = network.results
    return {
        "energy": float(results["energy"]),
        "forces": results["forces"].astype(float),
        "stress": results["stress"].astype(float).flat[[0, 4, 8, 5, 2, 1]],
    }
