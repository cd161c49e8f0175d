"""The built-in calculator that knows a structure's elements."""

from collections.abc import Collection
from contextlib import suppress
from importlib.util import find_spec

from mdts_workflows.calculators.ase.chgnet import Chgnet
from mdts_workflows.calculators.ase.presets import Emt, TersoffPreset
from mdts_workflows.cli.guess.values import Guess
from mdts_workflows.errors import InputError


def preset_for(elements: Collection[str]) -> str | None:
    # EMT has parameters for H, C, N and O too, but not ones to rank structures by.
    for preset in [] if {*elements} & {"H", "C", "N", "O"} else [TersoffPreset(), Emt()]:
        with suppress(InputError):
            preset.check(elements)
            return str(preset.kind)
    return None


def add_calculator(guess: Guess, elements: Collection[str]) -> None:
    try:
        Chgnet().check(["H" if element == "D" else element for element in elements])
    except InputError:
        guess.notes.append("CHOOSE A CALCULATOR: no built-in one knows these elements.")
        return
    guess.calculator = "chgnet"
    if find_spec("chgnet") is None:
        guess.notes.append("INSTALL THE CALCULATOR FIRST: pip install chgnet")
