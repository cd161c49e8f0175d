"""What a CIF says that its cell holds, to compare with what was read from it."""

import re
from collections import Counter
from collections.abc import Mapping
from statistics import median
from typing import NamedTuple, Self

from ase.data import chemical_symbols
from pymatgen.core.composition import Composition

from mdts_workflows.problem.reading.cif_tags import Tags, first

Amounts = Mapping[str, float]
# No crystal holds a heavier one, and Nh, No and Cn are spelled like groups of atoms.
ELEMENTS = {*chemical_symbols[1:101], "D"}
_HYDROGEN = ("H", "D")


class Formula(NamedTuple):
    """`amounts` is empty, and `units` (Z) None, where the file does not say."""

    amounts: Amounts
    units: float | None

    @classmethod
    def of(cls, tags: Tags) -> Self:
        units = re.match(r"\d+\.?\d*", first(tags, "_cell_formula_units_z") or "")
        amounts = _parsed(first(tags, "_chemical_formula_sum") or "")
        return cls(amounts, (float(units[0]) or None) if units else None)

    def _ratios(self, found: Amounts) -> list[float]:
        # Hydrogen is often not located, and traces are rounded coarsely.
        major = [e for e in found if e not in _HYDROGEN and self.amounts.get(e, 0) > 0.1]
        return [found[element] / self.amounts[element] for element in major]

    def fits(self, found: Amounts) -> bool:
        """Whether the elements are in its proportions."""
        ratios = self._ratios(found)
        return not ratios or max(ratios) < 1.1 * min(ratios)

    def units_in(self, found: Amounts) -> float:
        of_any = [
            found[element] / x for element, x in self.amounts.items() if x and element in found
        ]
        return median(self._ratios(found) or of_any or [0]) or self.units or 1

    def fills_cell(self, found: Amounts) -> bool:
        """Whether there are Z times its atoms."""
        is_stated = self.units and self._ratios(found) and self.fits(found)
        return bool(is_stated) and abs(self.units_in(found) / (self.units or 1) - 1) < 0.1

    def distance(self, found: Amounts) -> float:
        units = self.units_in(found)
        misses = [abs(found.get(e, 0) / units - amount) for e, amount in self.amounts.items()]
        return round(sum(misses) + (abs(units / self.units - 1) if self.units else 0), 6)

    def disagreement(self, found: Amounts) -> str | None:
        if not self.amounts:
            return None
        units = self.units_in(found)
        stated, read = _with_one_hydrogen(self.amounts, units), _with_one_hydrogen(found, 1)
        misses = [
            f"{read.get(element, 0):.4g} {element} for {stated.get(element, 0):.4g}"
            for element in {**stated, **read}
            if abs(read.get(element, 0) - stated.get(element, 0))
            > 0.05 * stated.get(element, 0) + 0.005 * sum(stated.values())
        ]
        formula = " ".join(f"{element}{amount:g}" for element, amount in self.amounts.items())
        if misses:
            return (
                f"its atoms disagree with its formula, {formula}: the cell has "
                f"{', '.join(misses)}. Only the atoms that it lists are used"
            )
        # Some programs write the whole cell's atoms as the formula, whatever Z is.
        if self.units and min(abs(units / self.units - 1), abs(units - 1)) > 0.1:
            return f"its cell holds {units:.3g} times {formula}, but its Z is {self.units:g}"
        return None


def _with_one_hydrogen(amounts: Amounts, times: float) -> Amounts:
    total: Counter[str] = Counter()
    for element, amount in amounts.items():
        total.update({"H" if element == "D" else element: amount * times})
    return total


def _parsed(text: str) -> Amounts:
    parts = [re.fullmatch(r"([A-Za-z]{1,2})(\d*\.\d+|\d+\.?|)", word) for word in text.split()]
    amounts: Counter[str] = Counter()
    for part in parts:
        if not part or part[1].capitalize() not in ELEMENTS:
            try:
                return Composition(text, strict=True).get_el_amt_dict()
            except ValueError:
                return {}
        amounts.update({part[1].capitalize(): float(part[2] or 1)})
    return amounts
