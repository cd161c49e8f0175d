"""A guessed supercell's whole atoms: their numbers, their sublattices, and both in words."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction

from pymatgen.core.composition import Composition

from mdts_workflows.cli.guess.cell import (
    NEAR,
    fraction_miss,
    patterns,
)
from mdts_workflows.cli.guess.charges import (
    Charges,
    net_charge,
)
from mdts_workflows.cli.guess.values import Guess, Part
from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.host.labels import VACANCY, by_element, matches
from mdts_workflows.problem.host.split_sites import overlapping
from mdts_workflows.problem.statement.disorder import Ordering, ordering
from mdts_workflows.problem.statement.rounding import totals
from mdts_workflows.problem.statement.rules import Rules


def amounts_in(cell: Crystal) -> dict[str, float]:
    amounts: Counter[str] = Counter()
    for site in cell.occupancies:
        amounts.update(site)
    del amounts[VACANCY]
    return dict(amounts)


def atoms_of(found: Ordering) -> dict[str, float]:
    host = found.host
    atoms = Counter(label for site, label in enumerate(host.labels) if host.is_ordered(site))
    atoms.update(totals(found.kinds, found.counts))
    return {label: atoms[label] for label in amounts_in(host)}


def _miss(found: Ordering) -> float:
    return fraction_miss(by_element([atoms_of(found)]), by_element(found.host.occupancies))


def whole_atoms(guess: Guess, cell: Crystal, formal: Charges) -> Ordering:
    """The nearest counts; or, if the structure is neutral, neutral ones that are about as near."""
    found = ordering(cell, guess.supercell, "nearest", Rules(neutral=False))
    is_rounded = not all(kind.exact() for kind in found.kinds)
    was_neutral = bool(formal) and abs(net_charge(formal, amounts_in(found.host))) < 0.5
    if is_rounded and was_neutral and abs(net_charge(formal, atoms_of(found))) > 1e-6:
        neutral = ordering(cell, guess.supercell, "nearest", Rules(charges=formal))
        is_as_good = _miss(neutral) <= max(NEAR, _miss(found)) and patterns(neutral.counts) > 1
        if is_as_good and abs(net_charge(formal, atoms_of(neutral))) < 1e-6:
            guess.is_rounded_to_neutral = True
            return neutral
    return found


def say_what_is_counted(guess: Guess, found: Ordering) -> None:
    atoms, wanted = by_element([atoms_of(found)]), by_element(found.host.occupancies)
    text = f"The supercell holds {as_formula(atoms)}"
    if as_formula(atoms) != as_formula(wanted):
        text += f", rounded from {as_formula(wanted)}"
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


def as_formula(amounts: Mapping[str, float]) -> str:
    return " ".join(f"{element}{round(amount, 2):g}" for element, amount in amounts.items())


def sublattices_of(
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
