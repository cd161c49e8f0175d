"""Finds a POTCAR on the worker, and makes sure that it is the one that its name says."""

import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from monty.io import zopen
from pymatgen.io.vasp.inputs import PotcarSingle

from mdts_workflows.errors import WorkerError

_FAMILIES = {"PE": "PBE", "CA": "LDA", "91": "PW91"}


class Header(NamedTuple):
    title: str
    family: str


def family_of(functional: str) -> str:
    return "LDA" if functional.startswith("Perdew") else functional.partition("_")[0]


def find_potcar(root: Path, functional: str, element: str, symbol: str) -> Path:
    """In pymatgen's layout or VASP's own."""
    folders = [root / PotcarSingle.functional_dir[functional], root]
    names = [f"{symbol}/POTCAR", f"POTCAR.{symbol}", f"POTCAR.{symbol}.gz"]
    path = next((f / name for f in folders for name in names if (f / name).is_file()), None)
    if path is None:
        raise WorkerError(f"no {' or '.join(names[:2])} is in {folders[0]} or {root}")
    title, family = header_of(path)
    if family != family_of(functional) or not re.search(rf" {element}(?![a-z])", title):
        raise WorkerError(
            f"{path} is '{title}', for {family}; the campaign needs {symbol} for {functional}"
        )
    return path


def header_of(path: Path) -> Header:
    return _header(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=256)
def _header(path: Path, modified: int) -> Header:
    with zopen(path, "rt", encoding="latin-1") as file:
        text = str(file.read())
    title, exchange = re.search(r"TITEL *=(.*)", text), re.search(r"LEXCH *= *(\w+)", text)
    if not (title and exchange):
        raise WorkerError(f"{path} is no POTCAR: it lacks TITEL or LEXCH")
    return Header(" ".join(title[1].split()), _FAMILIES.get(exchange[1], exchange[1]))
