"""Values for the campaign file that `mdts init` writes for a structure.

The composition comes first: the cell is chosen for it, and guessed charges adapt to its counts.
"""

import warnings
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pymatgen.core.composition import Composition

from mdts_workflows.calculators.ase.chgnet import Chgnet
from mdts_workflows.calculators.ase.presets import Emt, TersoffPreset
from mdts_workflows.cli.guess.cell import (
    NEAR,
    choose_cells,
    choose_supercell,
    fraction_miss,
    growing_axes,
    patterns,
)
from mdts_workflows.cli.guess.charges import (
    Charges,
    balanced,
    likely_charges,
    net_charge,
    stated_charges,
)
from mdts_workflows.cli.guess.hull import (
    Compositions,
    cells_for_hull,
    emptied_sublattices,
    is_open,
    least_distance,
    open_compositions,
    working_ion,
)
from mdts_workflows.cli.guess.replacements import (
    Replacements,
    parse_replacements,
    placeholder,
    refuse_isotopes,
    with_replacements,
)
from mdts_workflows.errors import InputError, InputWarning, blaming
from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.host.labels import VACANCY, by_element, matches, split_label, stated_for
from mdts_workflows.problem.host.split_sites import merged, overlapping
from mdts_workflows.problem.host.supercell import Supercell
from mdts_workflows.problem.reading.read import read_crystal
from mdts_workflows.problem.statement.disorder import Ordering, ordering
from mdts_workflows.problem.statement.rounding import totals
from mdts_workflows.problem.statement.rules import Rules

Part = dict[str, Any]

MARGIN = 0.001  # eV an atom, about what DFT resolves
_ONLY_EMPTYING = (
    "with partly occupied sites, --replace can only take one element out, as in Na=Vac; leave it "
    "out, and add `sublattices` to the campaign file"
)


@dataclass
class Guess:
    """`sublattices` is empty where the occupancies give them. `notes` is what to tell the user."""

    summary: str = ""
    supercell: Supercell = (1, 1, 1)
    cells: int | None = None  # in place of the supercell
    sublattices: list[Part] = field(default_factory=list)
    is_rounded_to_neutral: bool = False
    example_species: str = ""
    min_distance: float | None = None  # Å, between two of the `example_species`
    charges: Charges = field(default_factory=dict)
    calculator: str | None = None
    is_hull: bool = False
    relax: str | None = None
    working_ion: str | None = None
    stop_within: float = MARGIN  # eV: a site with `cells`, and else for the supercell
    notes: list[str] = field(default_factory=list)


def first_guess(path: Path, replace: Sequence[str], supercell: Supercell | None) -> Guess:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")  # such as pymatgen's, of noble gases' electronegativity
        warnings.simplefilter("always", InputWarning)
        read = read_crystal(path)
        guess = Guess(notes=[f"{warning.message}." for warning in caught])
        with blaming(str(path)):
            _fill_in(guess, read, replace, supercell)
    return guess


def _fill_in(
    guess: Guess, read: Crystal, replace: Sequence[str], supercell: Supercell | None
) -> None:
    cell = merged(read, None)
    if not _amounts(cell):
        raise InputError("it has no atoms")
    guess.summary = f"{len(cell)} sites of {', '.join(by_element(cell.occupancies))}"
    if len(cell) < len(read):
        guess.notes.append(f"Split sites are merged: the file's {len(read)} become {len(cell)}.")
    refuse_isotopes(replace)
    if is_open(replace):
        _fill_in_hull(guess, cell, replace, supercell)
        return
    ordered, replacements = cell, _replacements(guess, cell, replace)
    cell = with_replacements(cell, replacements) if replacements else cell
    guess.supercell = supercell or choose_supercell(cell)
    guess.calculator = _preset_for(by_element(cell.occupancies))
    stated = stated_charges(_amounts(cell))
    # A placeholder is of the same group, so it has the charge of what it replaces.
    needs_charges = not guess.calculator and (replace or not replacements)
    formal = stated or likely_charges(cell, _amounts(cell)) if needs_charges else {}
    found = _whole_atoms(guess, cell, formal)
    if patterns(found.counts) == 1:
        raise InputError(
            f"in the supercell {guess.supercell}, whole atoms leave nothing to choose; give a "
            "larger one with --supercell"
        )
    if replacements:
        is_exact = all(kind.exact() for kind in found.kinds)
        guess.cells = choose_cells(ordered, cell) if is_exact and not supercell else None
        guess.sublattices = _sublattices(found, ordered.labels, replacements, bool(guess.cells))
    if not guess.cells:
        guess.stop_within = round(MARGIN * sum(by_element([_atoms(found)]).values()), 3)
    _say_what_is_counted(guess, found)
    if formal:
        _add_charges(guess, found, formal, "from the file" if stated else "GUESSED, so check them")
    if not guess.charges and not guess.calculator:
        _add_calculator(guess, by_element([_atoms(found)]))


def _fill_in_hull(
    guess: Guess, cell: Crystal, replace: Sequence[str], supercell: Supercell | None
) -> None:
    compositions = open_compositions(replace, _amounts(cell))
    guess.sublattices = [
        {"sites": {"species": host}, "composition": each} for host, each in compositions.items()
    ]
    guess.is_hull, guess.example_species = True, next(iter(compositions))
    if not all(map(cell.is_ordered, range(len(cell)))):
        _fill_in_disordered_host(guess, cell, compositions, supercell)
    else:
        guess.supercell = supercell or [2, 2, 2 if growing_axes(cell)[2] else 1]
        if not supercell:
            guess.cells = cells_for_hull(cell, guess.sublattices)
            guess.notes.append(
                "Ground states are sought in every supercell of up to "
                f"{guess.cells} primitive cells."
            )
    labels = {*_amounts(cell), *(label for each in compositions.values() for label in each)}
    elements = {split_label(label).element for label in labels - {VACANCY}}
    guess.calculator = _preset_for(elements)
    if not guess.calculator:
        _add_calculator(guess, elements)
    guess.relax = "cell" if growing_axes(cell).all() else "positions"
    if guess.calculator == "chgnet" and guess.relax == "cell" and len(elements) > 1:
        guess.working_ion = working_ion(compositions)
    if not growing_axes(cell).all():
        # A hull goes by atom, so the depth of a slab would dilute what happens on its surface.
        changing = sum(n for label, n in _amounts(cell).items() if stated_for(label, compositions))
        guess.stop_within = float(f"{MARGIN * changing / sum(_amounts(cell).values()):.1g}")


def _fill_in_disordered_host(
    guess: Guess, cell: Crystal, compositions: Compositions, supercell: Supercell | None
) -> None:
    """One ion comes and goes, and the others keep their occupancies, in whole atoms."""
    (ion, amounts), *others = compositions.items()
    if others or set(amounts) != {ion, VACANCY}:
        raise InputError(_ONLY_EMPTYING)
    guess.supercell = supercell or choose_supercell(cell)
    found = ordering(cell, guess.supercell, "nearest", Rules(neutral=False))
    guess.sublattices = emptied_sublattices(found, ion, amounts)
    guess.min_distance = least_distance(found.host, ion)
    frame = {label: n for label, n in _atoms(found).items() if not matches(ion, label)}
    guess.notes.append(f"The supercell holds {_formula(by_element([frame]))}, and {ion} varies.")
    if any(ion not in part["composition"] for part in guess.sublattices):
        guess.notes.append(
            f"The host's own atoms are ordered anew at each amount of {ion}, as in equilibrium. A "
            "real electrode keeps one order, so its curve may differ."
        )
    if guess.min_distance:
        guess.notes.append(f"Sites of {ion} that are very close are never both filled.")


def _replacements(guess: Guess, cell: Crystal, texts: Sequence[str]) -> Replacements:
    if not all(map(cell.is_ordered, range(len(cell)))):
        if texts:
            raise InputError(_ONLY_EMPTYING)
        return {}
    if texts:
        return parse_replacements(texts, _amounts(cell))
    replacements = placeholder(_amounts(cell))
    [(host, [other])] = replacements.items()
    guess.notes.append(
        "The crystal is ordered, so THE COMPOSITION IS A PLACEHOLDER, as from "
        f"`--replace {host}={other}:25%`."
    )
    return replacements


def _amounts(cell: Crystal) -> dict[str, float]:
    amounts: Counter[str] = Counter()
    for site in cell.occupancies:
        amounts.update(site)
    del amounts[VACANCY]
    return dict(amounts)


def _atoms(found: Ordering) -> dict[str, float]:
    host = found.host
    atoms = Counter(label for site, label in enumerate(host.labels) if host.is_ordered(site))
    atoms.update(totals(found.kinds, found.counts))
    return {label: atoms[label] for label in _amounts(host)}


def _miss(found: Ordering) -> float:
    return fraction_miss(by_element([_atoms(found)]), by_element(found.host.occupancies))


def _whole_atoms(guess: Guess, cell: Crystal, formal: Charges) -> Ordering:
    """The nearest counts; or, if the structure is neutral, neutral ones that are about as near."""
    found = ordering(cell, guess.supercell, "nearest", Rules(neutral=False))
    is_rounded = not all(kind.exact() for kind in found.kinds)
    was_neutral = bool(formal) and abs(net_charge(formal, _amounts(found.host))) < 0.5
    if is_rounded and was_neutral and abs(net_charge(formal, _atoms(found))) > 1e-6:
        neutral = ordering(cell, guess.supercell, "nearest", Rules(charges=formal))
        is_as_good = _miss(neutral) <= max(NEAR, _miss(found)) and patterns(neutral.counts) > 1
        if is_as_good and abs(net_charge(formal, _atoms(neutral))) < 1e-6:
            guess.is_rounded_to_neutral = True
            return neutral
    return found


def _say_what_is_counted(guess: Guess, found: Ordering) -> None:
    atoms, wanted = by_element([_atoms(found)]), by_element(found.host.occupancies)
    text = f"The supercell holds {_formula(atoms)}"
    if _formula(atoms) != _formula(wanted):
        text += f", rounded from {_formula(wanted)}"
    if guess.cells:
        text = f"Every supercell of up to {guess.cells} primitive cells that can hold "
        text += f"{Composition(atoms).reduced_formula} is searched"
    guess.notes.append(f"{text}.")
    if lost := [element for element in wanted if element not in atoms]:
        guess.notes.append(
            f"There is too little {', '.join(lost)} for one atom, so IT IS LEFT OUT; a larger "
            "--supercell keeps it."
        )
    close = len(overlapping(found.host))
    if close and not guess.sublattices:
        text = f"{close} pairs of sites are very close; none of them is ever filled with two atoms"
        if allowed := close - len(found.exclusive):
            text = f"{close} pairs of sites are very close, but the occupancies leave too little "
            text += f"room to keep {allowed} of them from holding two atoms"
        guess.notes.append(f"{text}.")
    guess.example_species = found.kinds[0].labels[-2]


def _formula(amounts: Mapping[str, float]) -> str:
    return " ".join(f"{element}{round(amount, 2):g}" for element, amount in amounts.items())


def _sublattices(
    found: Ordering, labels: Sequence[str], hosts: Collection[str], in_shares: bool
) -> list[Part]:
    """`labels` are those of the ordered cell."""
    parts = []
    for kind, composition in zip(found.kinds, found.compositions(), strict=True):
        there = {labels[site % len(labels)] for site in kind.sites}
        species = [host for host in hosts if any(matches(host, label) for label in there)]
        sites = {"species": species[0] if len(species) == 1 else species}
        if in_shares:
            composition = {s: _share(n, len(kind.sites)) for s, n in composition.items()}
        parts.append({"sites": sites, "composition": composition})
    return parts


def _share(number: int, sites: int) -> str:
    is_decimal = 1000 * number % sites == 0
    return f"{100 * number / sites:g}%" if is_decimal else str(Fraction(number, sites))


def _add_charges(guess: Guess, found: Ordering, formal: Charges, source: str) -> None:
    atoms = _atoms(found)
    charges, change = balanced(formal, atoms)
    if not charges:
        guess.notes.append("No sensible point charges make this composition neutral.")
        return
    on_sites = (
        {charges.get(ion, 0) for ion, number in zip(kind.ions, counts, strict=True) if number}
        for kind, counts in zip(found.kinds, found.counts, strict=True)
    )
    if all(len(values) == 1 for values in on_sites):
        guess.notes.append("What trades places has one charge, so point charges cannot rank it.")
        return
    elements = [split_label(label).element for label in charges]
    for element, (label, charge) in zip(elements, charges.items(), strict=True):
        if atoms[label] or not guess.sublattices:
            guess.charges[element if elements.count(element) == 1 else label] = charge
    change = f" To make the cell neutral, {change}." if change else ""
    guess.notes.append(f"The charges are {source}.{change}")


def _preset_for(elements: Collection[str]) -> str | None:
    # EMT has parameters for H, C, N and O too, but not ones to rank structures by.
    for preset in [] if {*elements} & {"H", "C", "N", "O"} else [TersoffPreset(), Emt()]:
        with suppress(InputError):
            preset.check(elements)
            return str(preset.kind)
    return None


def _add_calculator(guess: Guess, elements: Collection[str]) -> None:
    try:
        Chgnet().check(["H" if element == "D" else element for element in elements])
    except InputError:
        guess.notes.append("CHOOSE A CALCULATOR: no built-in one knows these elements.")
        return
    guess.calculator = "chgnet"
    if find_spec("chgnet") is None:
        guess.notes.append("INSTALL THE CALCULATOR FIRST: pip install chgnet")
