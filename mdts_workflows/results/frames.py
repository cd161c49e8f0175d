"""A trial's final structure as plain arrays.

Making pymatgen's or ASE's objects takes ten times as long as writing a structure to a file.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from mdts_workflows.arrays import Floats
from mdts_workflows.campaign.storage.trial import Document, Trial
from mdts_workflows.goals.table import VALUE

if TYPE_CHECKING:
    from ase import Atoms


@dataclass(slots=True)
class Frame:
    symbols: list[str]
    positions: Floats
    cell: Floats
    pbc: list[bool]
    charges: Floats | None  # the oxidation states

    def to_atoms(self) -> Atoms:
        from ase import Atoms

        return Atoms(
            self.symbols, self.positions, cell=self.cell, pbc=self.pbc, charges=self.charges
        )


def frame_of(trial: Trial) -> Frame | None:
    """None if a site has more to it than an element and its oxidation state."""
    stored = trial.document["relaxed_structure"] or trial.document["structure"]
    if not stored:
        return None
    sites, lattice = stored["sites"], stored["lattice"]
    species = [kind for site in sites if not site.get("properties") for kind in site["species"]]
    symbols = [kind["element"] for kind in species if kind["occu"] == 1 and not kind.get("spin")]
    # ASE knows D and T only as hydrogen.
    if not len(symbols) == len(species) == len(sites) or "D" in symbols or "T" in symbols:
        return None
    charges = [kind.get("oxidation_state") or 0 for kind in species]
    cell = np.array(lattice["matrix"], float)
    positions = np.array([site["abc"] for site in sites], float).reshape(-1, 3) @ cell
    stated = np.array(charges, float) if any(charges) else None
    return Frame(symbols, positions, cell, lattice["pbc"], stated)


def info_of(trial: Trial, unit: str) -> Document:
    """What names a trial and its result, for `Atoms.info`."""
    info = {
        "campaign": trial.document["campaign"],
        "trial": trial.number,
        "value": trial.value,
        "uncertainty": trial.uncertainty,
        "unit": unit or None,
        "labels": " ".join(trial.labels),
        "trial_cell": trial.cell if "sites" in trial.document else None,  # `cell` is ASE's
        "cell_number": trial.cell or None,
        "physics": trial.document.get("physics"),
        "imported": int(trial.imported) or None,
        **{_info_key("output", k): v for k, v in trial.outputs.items() if k != VALUE},
        **{_info_key("error", k): v for k, v in trial.errors.items() if k != VALUE},
    }
    return {key: value for key, value in info.items() if value is not None}


def results_of(trial: Trial, atoms: int) -> dict[str, Any]:
    """Its energy, forces and stress, if any. A user's function may give these names to anything."""
    results = {}
    for name, shape in {"energy": (), "forces": (atoms, 3), "stress": (6,)}.items():
        try:
            values = np.asarray(trial.properties[name])
        except (KeyError, ValueError):
            continue
        if values.shape == shape and values.dtype.kind in "if":
            results[name] = values.astype(float)[()]
    return results


@lru_cache(maxsize=1024)
def _info_key(group: str, name: str) -> str:
    """With a prefix, since ASE gives its own meaning to such names as `energy` and `volume`."""
    return f"{group}_{re.sub(r'[^0-9A-Za-z]', '_', name)}"
