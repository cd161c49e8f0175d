"""The words by which users say which copies count as one."""

from mdts_workflows.errors import InputError, suggest

SYMMETRIES = ("crystal", "x", "y", "z", "none")


def checked_kind(kind: str) -> str:
    word = str(kind).strip().lower()
    if word not in SYMMETRIES:
        raise InputError(f"unknown symmetry '{kind}'; {suggest(word, SYMMETRIES)}")
    return word


def meant_kind(stated: str | None, has_cells: bool) -> str:
    if not has_cells:
        return checked_kind("none" if stated is None else stated)
    if stated is not None and checked_kind(stated) != "crystal":
        raise InputError(
            f"symmetry: '{stated}' cannot go with `cells`, where a crystal is one trial "
            "however it is turned; for a value that depends on direction, use one `supercell`"
        )
    return "crystal"
