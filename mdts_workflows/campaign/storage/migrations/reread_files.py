"""Structure files that format 1 read otherwise.

A problem stores its crystal, so it goes on with that. A reference stores its file, which each
worker reads anew.
"""

import warnings

import numpy as np

from mdts_workflows.campaign.storage.physics import Physics
from mdts_workflows.errors import InputError
from mdts_workflows.inputs.stored_file import StoredFile


def misread_reference(physics: Physics) -> str | None:
    for objective in physics["objectives"].values():
        for reference in (objective.get("references") or {}).values():
            if isinstance(reference, dict) and _is_read_otherwise(StoredFile(**reference)):
                return f"its reference {reference['name']} was misread"
    return None


def _is_read_otherwise(file: StoredFile) -> bool:
    from mdts_workflows.problem.reading.flags import with_plain_flags
    from mdts_workflows.problem.reading.read import read_crystal

    lines = file.read().decode(errors="replace").splitlines()
    text = "\n".join(lines) + "\n"
    with warnings.catch_warnings(action="ignore"):
        try:
            sites = len(read_crystal(file.cached_path()))
        except InputError:
            return True
        if "_cell_length_a" in text.lower():
            return _had_other_operations(text, sites)
    return with_plain_flags(lines) != text


def _had_other_operations(text: str, sites: int) -> bool:
    from mdts_workflows.problem.reading.cif import read_lattice
    from mdts_workflows.problem.reading.cif_symmetry import listed_operations, named_settings
    from mdts_workflows.problem.reading.cif_tags import read_tags

    tags = read_tags(text)
    lattice, listed = read_lattice(tags), listed_operations(tags)
    named = named_settings(tags, lattice)
    if listed is not None:
        is_short = bool(named) and len(listed) < len(named[0].operations)
        return is_short and sites > len(tags["_atom_site_fract_x"])
    # A rhombohedral cell with nearly right angles was taken for a hexagonal one.
    return named[0].symbol.startswith("R") and np.abs(lattice[0] @ lattice[1:].T).max() <= 1e-2
