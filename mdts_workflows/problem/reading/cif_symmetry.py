"""A CIF's symmetry operations, as listed or from its space group's name. Each is 3×4."""

import re
from typing import Any, NamedTuple

import numpy as np
from pymatgen.core.operations import SymmOp

from mdts_workflows.arrays import Floats
from mdts_workflows.errors import InputError
from mdts_workflows.problem.reading.cif_tags import STANDARDIZED, Tags, first
from mdts_workflows.problem.symmetry.spacegroup import setting_operations, settings_table


class Setting(NamedTuple):
    symbol: str
    origin: str
    operations: Floats
    # False if the file names the other origin.
    is_named: bool


def listed_operations(tags: Tags) -> Floats | None:
    names = ("_space_group_symop_operation_xyz", "_symmetry_equiv_pos_as_xyz")
    texts = next((tags[name] for name in names if first(tags, name)), None)
    if texts is None:
        return None
    found = {}
    for written in dict.fromkeys(texts):
        # VESTA marks some translations with a t.
        text = re.sub(r"(?<=\d)t\b", "", written)
        if not re.fullmatch(r"([-+\d./xyz* ]+,){2}[-+\d./xyz* ]+", text.lower().strip()):
            raise InputError(f"the symmetry operation '{text}' is not like '-x, y+1/2, z'")
        try:
            operation = SymmOp.from_xyz_str(text).affine_matrix[:3]
        except (ValueError, ZeroDivisionError):
            raise InputError(f"the symmetry operation '{text}' cannot be read") from None
        found[_codes(operation[None])[0]] = operation
    operations = np.array(sorted(found.values(), key=lambda op: bool((op != np.eye(3, 4)).any())))
    for operation in operations[:200]:
        products = operation[:, :3] @ operations
        products[:, :, 3] += operation[:, 3]
        if not found.keys() >= set(_codes(products)):
            raise InputError(
                f"its {len(found)} symmetry operations are no group: some are missing or mistyped"
            )
    return operations


def named_settings(tags: Tags, lattice: Floats) -> list[Setting]:
    """The named space group, in both its origins if it has two; nothing if it is unknown."""
    hall = first(tags, "_space_group_name_hall", "_symmetry_space_group_name_hall") or ""
    name = first(tags, "_space_group_name_h-m_alt", "_symmetry_space_group_name_h-m") or ""
    number = first(tags, "_space_group_it_number", "_symmetry_int_tables_number")
    code = first(tags, "_space_group_it_coordinate_system_code") or ""
    symbol, suffix = _split_name(name)
    by_hall = [
        kind
        for kind in settings_table()
        if kind.hall_symbol.lower().split() == hall.lower().split()
    ]
    found = by_hall or [kind for kind in settings_table() if symbol in _spellings(kind)]
    if not (name or hall or number):
        number = "1"
    if not found and not name:
        found = [kind for kind in settings_table() if str(kind.number) == number]
    if not found:
        return []
    lengths = np.linalg.norm(lattice, axis=1)
    cosines = lattice @ lattice.T / np.outer(lengths, lengths) - np.eye(3)
    is_rhombohedral = abs(cosines[0, 1] - cosines[0, 2]) < 0.1
    if 3 <= found[0].number <= 15:
        # The unique axis is the one at right angles to both others.
        upright = {"abc"[axis] for axis in np.flatnonzero(np.abs(cosines).sum(axis=1) < 1e-4)}
        found = [kind for kind in found if kind.choice.lstrip("-")[0] in upright] or found
    chosen = next((k for k in found if k.choice != ("H" if is_rhombohedral else "R")), found[0])
    if chosen.choice[:1] not in ("1", "2"):
        return [Setting(chosen.international, "", setting_operations(chosen.hall_number), True)]
    # A standardized cell has its origin on the centre of inversion.
    usual = "2" if tags["data_"][0].endswith(STANDARDIZED) else ""
    origin = chosen.choice[0] if by_hall else suffix or code[:1] or usual
    return [
        Setting(
            kind.international,
            kind.choice[0],
            setting_operations(kind.hall_number),
            origin in ("", kind.choice[0]),
        )
        for kind in settings_table()
        if (kind.number, kind.choice[1:]) == (chosen.number, chosen.choice[1:])
    ]


def keeps_cell(operations: Floats, lattice: Floats) -> bool:
    """Whether the operations leave the cell's lengths and angles as they are, to a few percent."""
    turns = lattice.T @ operations[:, :, :3] @ np.linalg.inv(lattice.T)
    return bool(np.abs(turns @ turns.transpose(0, 2, 1) - np.eye(3)).max() < 0.1)


def _split_name(name: str) -> tuple[str, str]:
    """A Hermann-Mauguin name as its bare symbol, and the origin choice written after it."""
    suffixes = (
        r"\s*:\s*(\w+)|\s+([szhr])|(?<=[\dmnacd])([szhr])|\s*\(?origin\D*([12])\)?|\s*o([12])"
    )
    pattern = f"(.*?)(?:{suffixes})?"
    match = re.fullmatch(pattern, name.strip().lower(), re.DOTALL)
    assert match
    suffix = next((group for group in match.groups()[1:] if group), "")
    return _bare(match[1]), {"s": "1", "z": "2", "1": "1", "2": "2"}.get(suffix, "")


def _bare(symbol: str) -> str:
    return re.sub(r"[\s_()]", "", symbol).lower()


def _spellings(kind: Any) -> set[str]:
    full = kind.international_full
    names = {*kind.international.split("=")[-1:], full}
    if 3 <= kind.number <= 15:
        names.add(re.sub(r" 1(?= |$)", "", full))
    else:
        names.add(kind.international)
    if kind.number >= 200:
        names.add(kind.international.replace("-3", "3"))
    if " e" in kind.international:
        names |= {kind.international.replace("e", glide) for glide in "abc"}
    return set(map(_bare, names))


def _codes(operations: Floats) -> list[bytes]:
    """Equal for operations that differ by a lattice vector or by rounding."""
    whole = np.rint(operations * 120).astype(int)
    whole[:, :, 3] %= 120
    return [operation.tobytes() for operation in whole]
