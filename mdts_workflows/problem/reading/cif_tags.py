"""The tags of the one structure in a CIF, and the numbers in them."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from pymatgen.io.cif import CifFile

from mdts_workflows.errors import InputError

Tags = Mapping[str, Sequence[str]]
# The Pauling File gives a structure in three cells. This one is always complete.
STANDARDIZED = "standardized_unitcell"
_UNQUOTED = r"^([ \t]*_\S*(?:name_h-m\S*|name_hall|formula_sum))[ \t]+([^\s'\"#][^'#\n]*?)[ \t]*$"


def read_tags(text: str) -> Tags:
    """In lower case, each with a list of values. `data_` holds the block's name."""
    found = {name: tags for name, tags in _blocks(text).items() if _has_atoms(tags)}
    if not found:
        raise InputError("it lists no atoms (_atom_site_fract_x)")
    names = [name.partition(":")[2] for name in found]
    if len({name.rpartition("-")[0] for name in names}) == 1:
        for name, tags in found.items():
            if name.endswith(STANDARDIZED):
                return {**tags, "data_": [name]}
    one, *others = found.values()
    if any(other != one for other in others):
        listed = ", ".join(names)
        raise InputError(f"it holds {len(found)} structures ({listed:.200}); keep only one")
    return {**one, "data_": names[:1]}


def _blocks(text: str) -> dict[str, Tags]:
    # Long text fields hold prose or whole other files, whose lines the parser takes for its own.
    text = re.sub(r"(?ms)^;.*?^;", lambda field: field[0] if len(field[0]) < 200 else "? ", text)
    text = re.sub(_UNQUOTED, r"\1 '\2'", text, flags=re.I | re.M)
    text = re.sub(r"^[ \t]*(data_|loop_)", lambda word: word[1].lower(), text, flags=re.I | re.M)
    # Blocks are numbered, as the parser keeps only the last of several with one name.
    numbers = iter(range(len(text)))
    text = re.sub(r"^data_(\S*)", lambda name: f"data_{next(numbers)}:{name[1]}", text, flags=re.M)
    try:
        file = CifFile.from_str(text if re.search("^data_", text, re.M) else f"data_\n{text}")
    except (ValueError, ZeroDivisionError) as error:
        raise InputError(f"a loop has a row with too few or too many values ({error})") from None
    return {
        name: {
            tag.lower().replace(".", "_"): values if isinstance(values, list) else [values]
            for tag, values in block.data.items()
        }
        for name, block in file.data.items()
    }


def _has_atoms(tags: Tags) -> bool:
    return first(tags, "_atom_site_fract_x", "_atom_site_cartn_x") is not None


def first(tags: Tags, *names: str) -> str | None:
    values = (value for name in names for value in tags.get(name, ()))
    return next((value for value in values if value.strip() not in ("", "?", ".")), None)


def number(text: str | None, what: str) -> float | None:
    if text is None or text.strip() in ("", ".", "?"):
        return None
    top, _, bottom = re.sub(r"\(\d*\)?$", "", text.strip()).partition("/")
    try:
        return float(top) / float(bottom or 1)
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{what} is '{text}', which is no number") from None


def required(text: str | None, what: str) -> float:
    value = number(text, what)
    if value is None or not np.isfinite(value):
        raise InputError(f"{what} is missing")
    return value
