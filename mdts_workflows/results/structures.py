"""A trial's final structure, for pymatgen, for ASE and as a file."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from io import StringIO
from typing import TYPE_CHECKING, Any

from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.campaign.storage.trial import Document, Trial
from mdts_workflows.errors import InputError
from mdts_workflows.goals.table import VALUE
from mdts_workflows.objectives.plain import structure_document

if TYPE_CHECKING:
    from ase import Atoms
    from pymatgen.core.structure import Structure


def has_structure(trial: Trial) -> bool:
    return bool(trial.document["relaxed_structure"] or trial.document["structure"])


def with_structures(store: Store, trials: Iterable[Trial]) -> Iterator[Trial]:
    """A known result of a problem with a builder is stored with labels alone, and built here.

    Importing it must not need the builder, which may work only on the cluster.
    """

    @cache
    def builder() -> Callable[[Sequence[str]], Any] | None:
        if not (stored := store.physics()["problem"])["builder"]:
            return None
        from mdts_workflows.problem.problem import Problem

        return Problem.from_dict(stored).build

    for trial in trials:
        if trial.state == "done" and not has_structure(trial) and (build := builder()):
            trial.document["structure"] = structure_document(build(trial.labels))
        yield trial


def final_structure(trial: Trial) -> Structure:
    """The relaxed structure if there is one: energy and forces belong to it."""
    structure = trial.relaxed_structure or trial.structure
    if structure is None:
        raise InputError(
            f"trial {trial.number} of '{trial.document['campaign']}' has labels but no structure; "
            "CSV and JSON hold its labels"
        )
    return structure


def final_atoms(trial: Trial, unit: str) -> Atoms:
    """With the trial in `info`, and its energy, forces and stress, if any, in a calculator."""
    import numpy as np
    from ase.calculators.singlepoint import SinglePointCalculator

    atoms = _geometry(trial)
    info = {
        "campaign": trial.document["campaign"],
        "trial": trial.number,
        "value": trial.value,
        "uncertainty": trial.uncertainty,
        "unit": unit or None,
        "labels": " ".join(trial.labels),
        # Prefixed, since ASE gives its own meaning to such names as `energy` and `volume`.
        **{_info_key("output", k): v for k, v in trial.outputs.items() if k != VALUE},
        **{_info_key("error", k): v for k, v in trial.errors.items() if k != VALUE},
    }
    atoms.info = {key: value for key, value in info.items() if value is not None}
    # A user's function may give these names to anything.
    shapes = {"energy": (), "forces": (len(atoms), 3), "stress": (6,)}
    given = {name: np.asarray(trial.properties.get(name), dtype=object) for name in shapes}
    results = {
        name: values.astype(float)[()]
        for name, values in given.items()
        if values.shape == shapes[name] and isinstance(values.flat[0], int | float)
    }
    if results:
        atoms.calc = SinglePointCalculator(atoms, **results)
    return atoms


def _info_key(group: str, name: str) -> str:
    return f"{group}_{re.sub(r'[^0-9A-Za-z]', '_', name)}"


def _geometry(trial: Trial) -> Atoms:
    """Building a `Structure` is most of an export's time, and bare elements do not need one."""
    from ase import Atoms

    stored = trial.document["relaxed_structure"] or trial.document["structure"]
    if stored and all(map(_is_bare_element, sites := stored["sites"])):
        return Atoms(
            [site["species"][0]["element"] for site in sites],
            scaled_positions=[site["abc"] for site in sites],
            cell=stored["lattice"]["matrix"],
            pbc=stored["lattice"]["pbc"],
        )
    from mdts_workflows.calculators.core.atoms import to_atoms

    return to_atoms(final_structure(trial))


def _is_bare_element(site: Document) -> bool:
    element = site["species"][0]["element"]
    is_bare = site["species"] == [{"element": element, "occu": 1}] and not site.get("properties")
    return is_bare and element not in ("D", "T")  # which ASE knows only as hydrogen


def structure_text(trial: Trial, unit: str, kind: str) -> str:
    """A "cif", "poscar" or "extxyz" file that names the trial, and keeps the sites' order."""
    if kind == "extxyz":
        from ase.io.extxyz import write_extxyz

        write_extxyz(text := StringIO(), [final_atoms(trial, unit)])
        return text.getvalue()
    from pymatgen.io.cif import CifWriter
    from pymatgen.io.vasp.inputs import Poscar

    structure = final_structure(trial)
    title = f"trial {trial.number} of {trial.document['campaign']}: {trial.value} {unit}".strip()
    with warnings.catch_warnings(action="ignore"):  # of repeated elements and labels
        if kind == "cif":
            return f"# {title}\n{CifWriter(structure, significant_figures=10)}"
        return Poscar(structure, comment=title).get_str()
