"""Structures from files, and from pymatgen's and ASE's objects."""

from __future__ import annotations

import warnings
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from mdts_workflows.errors import InputError
from mdts_workflows.problem.crystal import Crystal
from mdts_workflows.problem.labels import Label

if TYPE_CHECKING:
    from ase import Atoms
    from pymatgen.core import IStructure

StructureSource: TypeAlias = "str | PathLike[str] | IStructure | Atoms | Crystal"


def read_crystal(source: StructureSource) -> Crystal:
    from pymatgen.core import Structure

    if isinstance(source, Crystal):
        return source
    if isinstance(source, str | PathLike):
        source = Structure.from_file(source)
    return Crystal(
        np.array(source.lattice.matrix),
        source.frac_coords,
        [
            {
                str(Label(s.symbol, getattr(s, "oxi_state", None) or None)): x
                for s, x in site.species.items()
            }
            for site in source
        ],
    )
