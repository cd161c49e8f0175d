"""A CIF's sites in the file's order: each row, then its images in the order of the operations.

Users select sites by number, so the order is part of their input, and no library keeps it.
pymatgen's structure is sorted by element; here it only splits the file into its tags. gemmi orders
the images otherwise, and merges split sites before `merge_distance` can decide.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from ase.data import chemical_symbols
from pymatgen.core.lattice import Lattice
from pymatgen.core.structure import Structure
from pymatgen.io.cif import CifFile, CifParser

from mdts_workflows.arrays import Floats
from mdts_workflows.errors import InputError
from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.host.labels import Label, split_label
from mdts_workflows.problem.host.limits import MAX_SITES, refuse_above
from mdts_workflows.problem.host.split_sites import FULL, clusters
from mdts_workflows.problem.reading.cif_symmetry import (
    Tags,
    first,
    listed_operations,
    named_settings,
)

_ELEMENTS = {*chemical_symbols[1:], "D"}
# Images closer than this, in Å, are one site whose coordinates were rounded. Partly occupied
# ones may truly be split, so for them the distance is less.
_SAME_ATOM, _SAME_PLACE = 0.3, 0.06


class _Row(NamedTuple):
    name: str
    label: str
    place: Floats
    occupancy: float
    multiplicity: float | None


def is_magnetic(text: str) -> bool:
    return bool(re.search(r"^\s*_atom_site_moment[._]", text, re.MULTILINE))


def read_magnetic_cif(text: str) -> Structure:
    order = {name: row for row, name in enumerate(_tags(text).get("_atom_site_label", ()))}
    try:
        structure = CifParser.from_str(text).parse_structures(primitive=False, on_error="raise")[0]
    except Exception as error:  # the parser raises anything at all on a damaged file
        raise InputError(f"its magnetic structure cannot be read: {error}") from None
    return structure.get_sorted_structure(key=lambda site: order.get(site.label, len(order)))


def read_cif(text: str) -> Crystal:
    tags = _tags(text)
    lattice = _lattice(tags)
    formula = _formula(tags)
    rows = list(_rows(tags, formula))
    listed, settings = listed_operations(tags), named_settings(tags, lattice)
    stated = [listed] if listed is not None else [s.operations for s in settings if s.is_named]
    if not stated:
        raise InputError("it lists no symmetry operations, and names no space group that is known")
    if len(settings) < 2:
        return _expanded(lattice, rows, stated[0])
    # The group has two origins, and files often name neither, or the wrong one.
    fitting = [s for s in settings if _fits(lattice, rows, s.operations, formula)]
    if len(stated) == 1:
        if fitting and not _fits(lattice, rows, stated[0], formula):
            raise InputError(
                f"its coordinates give its formula only in origin choice {fitting[0].origin}, but "
                "its symmetry is that of the other origin; correct the one or the other"
            )
        return _expanded(lattice, rows, stated[0])
    if len(fitting) == 2 and (units := _number(first(tags, "_cell_formula_units_z"), "Z")):
        fitting = [s for s in fitting if _fits(lattice, rows, s.operations, formula, units)]
    if len(fitting) != 1:
        symbol = settings[0].symbol
        raise InputError(
            f"{symbol} has two origin choices, and the file does not tell which it uses; "
            f"write its space group as '{symbol} :1' or '{symbol} :2'"
        )
    return _expanded(lattice, rows, fitting[0].operations)


def _tags(text: str) -> Tags:
    text = re.sub(r"^\s*(data_|loop_)", lambda word: word[1].lower(), text, flags=re.I | re.M)
    # Blocks are numbered, as the parser keeps only the last of several with one name.
    numbers = iter(range(len(text)))
    text = re.sub(r"^data_(\S*)", lambda name: f"data_{next(numbers)}:{name[1]}", text, flags=re.M)
    try:
        blocks = CifFile.from_str(
            text if re.search("^data_", text, re.M) else f"data_\n{text}"
        ).data
    except (ValueError, ZeroDivisionError) as error:
        raise InputError(f"a loop has a row with too few or too many values ({error})") from None
    found = {}
    for name, block in blocks.items():
        tags = {
            tag.lower().replace(".", "_"): values if isinstance(values, list) else [values]
            for tag, values in block.data.items()
        }
        if tags.keys() & {"_atom_site_fract_x", "_atom_site_cartn_x"}:
            found[name] = tags
    if not found:
        raise InputError("it lists no atoms (_atom_site_fract_x)")
    one, *others = found.values()
    if any(other != one for other in others):
        names = ", ".join(name.partition(":")[2] for name in found)
        raise InputError(f"it holds {len(found)} structures ({names:.200}); keep only one")
    return one


def _number(text: str | None, what: str) -> float | None:
    if text is None or text.strip() in ("", ".", "?"):
        return None
    top, _, bottom = re.sub(r"\(\d*\)?$", "", text.strip()).partition("/")
    try:
        return float(top) / float(bottom or 1)
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{what} is '{text}', which is no number") from None


def _required(text: str | None, what: str) -> float:
    number = _number(text, what)
    if number is None or not np.isfinite(number):
        raise InputError(f"{what} is missing")
    return number


def _lattice(tags: Tags) -> Floats:
    a, b, c = (_required(first(tags, f"_cell_length_{x}"), f"_cell_length_{x}") for x in "abc")
    alpha, beta, gamma = (
        _required(first(tags, f"_cell_angle_{name}"), f"_cell_angle_{name}")
        for name in ("alpha", "beta", "gamma")
    )
    matrix = Lattice.from_parameters(a, b, c, alpha, beta, gamma, vesta=True).matrix.round(12)
    if min(a, b, c) <= 0 or not np.linalg.det(matrix) > 1e-3:
        raise InputError("its cell's lengths and angles enclose no volume")
    return np.array(matrix)


def _formula(tags: Tags) -> dict[str, float]:
    parts = re.findall(r"([A-Z][a-z]?)(\d*\.\d+|\d*)", first(tags, "_chemical_formula_sum") or "")
    return {element: float(amount or 1) for element, amount in parts}


def _rows(tags: Tags, formula: Mapping[str, float]) -> Iterator[_Row]:
    if "_atom_site_fract_x" not in tags:
        raise InputError("it gives Cartesian coordinates only; save it with fractional ones")
    size = len(tags["_atom_site_fract_x"])
    refuse_above(8 * MAX_SITES, size, "rows of atoms")
    states = dict(
        zip(
            tags.get("_atom_type_symbol", ()),
            tags.get("_atom_type_oxidation_number", ()),
            strict=False,
        )
    )
    columns = {tag: values for tag, values in tags.items() if len(values) == size}
    for index in range(size):
        row: dict[str, Any] = {
            tag.removeprefix("_atom_site_"): values[index] for tag, values in columns.items()
        }
        if row.get("calc_flag", "").lower() == "dum":
            continue
        symbol = row.get("type_symbol", "").strip("?.")
        name = row.get("label") or symbol
        charge = _number(states.get(symbol, states.get(name)), f"the oxidation number of {name}")
        if charge is None and re.fullmatch(r"[A-Za-z]+((\d(\.\d+)?)?[+-]|[+-]\d)", symbol):
            charge = split_label(symbol).charge
        occupancy = _number(row.get("occupancy"), f"the occupancy of {name}")
        if occupancy is not None and not 0 <= occupancy <= FULL:
            raise InputError(f"the occupancy of {name} is {occupancy:g}, not between 0 and 1")
        yield _Row(
            name,
            str(Label(_element(symbol or name, bool(symbol), formula), charge)),
            np.array([_required(row.get(f"fract_{x}"), f"{x} of {name}") for x in "xyz"]),
            1.0 if occupancy is None else occupancy,
            _number(row.get("symmetry_multiplicity"), f"the multiplicity of {name}"),
        )


def _element(word: str, is_symbol: bool, formula: Mapping[str, float]) -> str:
    if word.lower().startswith("wat"):
        return "O"
    if split_vacancy := re.fullmatch(r"(?i)(x|va|vac)\d*\+?", word):
        return split_label(split_vacancy[1]).element
    found = [s for s in dict.fromkeys([word[:2].capitalize(), word[:1].upper()]) if s in _ELEMENTS]
    if word[1:2].islower() and word[:2].capitalize() not in _ELEMENTS and word[0] not in "OH":
        found = []
    if len(found) == 2 and not (is_symbol or word[1].islower()):
        found = [symbol for symbol in found if symbol in formula] or found
        if len(found) == 2:
            raise InputError(f"'{word}' may be {' or '.join(found)}; add _atom_site_type_symbol")
    if not found:
        raise InputError(f"the atom '{word}' is of no known element")
    return found[0]


def _orbit(lattice: Floats, row: _Row, operations: Floats) -> Floats:
    if len(operations) == 1:
        return row.place[None]
    images = operations @ np.append(row.place, 1)
    offsets = images[None] - images[:, None]
    offsets -= np.rint(offsets)
    same = _SAME_ATOM if row.occupancy > 0.9 else _SAME_PLACE
    close = np.linalg.norm(offsets @ lattice, axis=2) < same
    centres = images + (offsets * close[..., None]).sum(axis=1) / close.sum(axis=1)[:, None]
    centres = centres[~np.tril(close, -1).any(axis=1)]
    return np.asarray(centres - np.floor(centres + 1e-9))


def _fits(
    lattice: Floats,
    rows: Sequence[_Row],
    operations: Floats,
    formula: Mapping[str, float],
    units: float | None = None,
) -> bool:
    """Whether these operations give the multiplicities and the formula that the file states."""
    amounts: dict[str, float] = Counter()  # type: ignore[assignment]
    for row in {(r.name, r.label, r.place.tobytes()): r for r in rows}.values():
        size = len(_orbit(lattice, row, operations))
        if (row.multiplicity or 1) not in (1, size):
            return False
        amounts[split_label(row.label).element] += size * row.occupancy
    # Hydrogen is often not located, and traces are rounded coarsely.
    ratios = [x / formula[e] for e, x in amounts.items() if e != "H" and formula.get(e, 0) > 0.1]
    ratios += [units] if units else []
    return not ratios or max(ratios) < 1.1 * min(ratios)


def _expanded(lattice: Floats, rows: Sequence[_Row], operations: Floats) -> Crystal:
    owners: list[_Row] = []
    orbits = [np.empty((0, 3))]
    for row in rows:
        orbits.append(_orbit(lattice, row, operations))
        owners += [row] * len(orbits[-1])
        refuse_above(8 * MAX_SITES, len(owners), "or more atoms in the cell")
    images = Crystal(lattice, np.concatenate(orbits), [{}] * len(owners))
    sites = clusters(images, _SAME_PLACE) if owners else []
    refuse_above(MAX_SITES, len(sites), "sites")
    occupancies = [_shares([owners[image] for image in site]) for site in sites]
    return Crystal(lattice, images.fractions[[site[0] for site in sites]], occupancies)


def _shares(rows: Sequence[_Row]) -> dict[str, float]:
    """The occupancies of one site, with repeated rows counted once."""
    rows = list({(row.name, row.label, row.occupancy): row for row in rows}.values())
    distinct = list({(row.label, row.occupancy): row for row in rows}.values())
    names = ", ".join(row.name for row in rows)
    if len(distinct) < len(rows) and 0 < sum(row.occupancy for row in rows) <= FULL:
        raise InputError(
            f"the rows {names} put the same share of one species on one site; "
            "delete one if it is a repeat, else add them up into one row"
        )
    if (total := sum(row.occupancy for row in distinct)) > FULL:
        raise InputError(
            f"the rows {names} share a site, and their occupancies add up to {total:g}"
        )
    shares: dict[str, float] = {}
    for row in distinct:
        shares[row.label] = shares.get(row.label, 0) + row.occupancy
    return shares
