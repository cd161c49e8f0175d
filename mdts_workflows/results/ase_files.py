"""Many structures in one of ASE's files. ASE itself writes those that are no plain `Frame`."""

import json
import os
import sqlite3
from collections import Counter
from collections.abc import Iterable
from io import StringIO
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from ase.cell import Cell
from ase.data import atomic_masses, atomic_numbers
from ase.db import connect
from ase.db.core import now, object_to_bytes
from ase.db.sqlite import index_statements
from ase.io.extxyz import key_val_dict_to_str, write_extxyz
from ase.io.jsonio import encode
from ase.stress import voigt_6_to_full_3x3_stress

from mdts_workflows.arrays import Floats
from mdts_workflows.campaign.storage.trial import Document, Trial
from mdts_workflows.errors import InputError
from mdts_workflows.results.frames import Frame, frame_of, info_of, results_of
from mdts_workflows.results.structures import final_atoms

_OURS = "mdts_campaign"  # in an ASE database's metadata


def extxyz_text(trial: Trial, unit: str) -> str:
    if (frame := frame_of(trial)) is None:
        write_extxyz(text := StringIO(), [final_atoms(trial, unit)])
        return text.getvalue()
    count = len(frame.symbols)
    results = results_of(trial, count)
    arrays = {"pos": frame.positions, **frame.arrays, "forces": results.pop("forces", None)}
    columns = {name: each.reshape(count, -1) for name, each in arrays.items() if each is not None}
    if "stress" in results:
        results["stress"] = voigt_6_to_full_3x3_stress(results["stress"])
    lattice = " ".join(map(str, frame.cell.ravel().tolist()))
    header = [f":{name}:R:{each.shape[1]}" for name, each in columns.items()]
    starts = [symbol.ljust(2) + " %16.8f" * 3 for symbol in frame.symbols]
    if frame.fixed is not None and any(is_held := [all(row) for row in frame.fixed.tolist()]):
        header.insert(1, ":move_mask:L:1")
        starts = [f"{s}  {'TF'[held]}" for s, held in zip(starts, is_held, strict=True)]
    info = {**info_of(trial, unit), **results, "pbc": " ".join("FT"[each] for each in frame.pbc)}
    table = np.hstack(list(columns.values()))
    end = " %16.8f" * (table.shape[1] - 3) + "\n"
    rows = end.join(starts) + end
    return (
        f'{count}\nLattice="{lattice}" Properties=species:S:1{"".join(header)} '
        f"{key_val_dict_to_str(info)}\n{rows % tuple(table.ravel().tolist())}"
    )


def write_frames(path: Path, trials: Iterable[Trial], unit: str) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(extxyz_text(trial, unit) for trial in trials)


def check_ours(path: Path) -> None:
    """People collect months of work in one ASE database, and expect writes to add to it."""
    try:
        if not path.is_file() or not path.stat().st_size or _OURS in connect(path, "db").metadata:
            return
    except (sqlite3.Error, OSError):
        pass
    raise InputError(
        f"{path} exists and is not an earlier export; remove it or choose another name"
    )


def write_database(path: Path, trials: Iterable[Trial], unit: str) -> None:
    """ASE writes the first row too, and with it the tables."""
    with connect(path, "db", create_indices=False, use_lock_file=False) as database:
        for index, trial in enumerate(trials):
            info = info_of(trial, unit)
            # ASE refuses a key's value that is text but reads as a number, as a name may.
            keys = {key: value for key, value in info.items() if not isinstance(value, str)}
            if index and (frame := frame_of(trial)):
                row = _row(frame, results_of(trial, len(frame.symbols)))
                row |= {"key_value_pairs": json.dumps(keys), "data": object_to_bytes(info)}
                _insert(database.connection, row, frame, keys)
            else:
                database.write(final_atoms(trial, unit), key_value_pairs=keys, data=info)
        for statement in index_statements:
            database.connection.execute(statement)
    database.metadata = {_OURS: trial.document["campaign"]}


def _row(frame: Frame, results: dict[str, Any]) -> Document:
    """The columns of ASE's table `systems`."""
    numbers = np.array([atomic_numbers[symbol] for symbol in frame.symbols], "<i4")
    forces, stress = results.get("forces"), results.get("stress")
    arrays: Document = {"positions": frame.positions, "cell": frame.cell, **frame.arrays}
    arrays |= {"forces": forces, "stress": stress}
    constraints = frame.constraints
    return {
        "unique_id": os.urandom(16).hex(),
        **dict.fromkeys(("ctime", "mtime"), now()),
        "username": os.getenv("USER"),
        "numbers": numbers.tobytes(),
        **{k: each.astype("<f8").tobytes() for k, each in arrays.items() if each is not None},
        "pbc": sum(each << axis for axis, each in enumerate(frame.pbc)),
        **({"calculator": "unknown", "calculator_parameters": "{}"} if results else {}),
        "constraints": encode([each.todict() for each in constraints]) if constraints else None,
        "energy": results.get("energy"),
        "natoms": len(numbers),
        "fmax": None if forces is None else _largest_free_force(forces, frame, constraints),
        "smax": None if stress is None else abs(stress).max(),
        "volume": abs(np.linalg.det(frame.cell)),
        "mass": frame.arrays.get("masses", atomic_masses[numbers]).sum(),
        "charge": float(np.sum(frame.arrays.get("initial_charges", 0))),
    }


def _largest_free_force(forces: Floats, frame: Frame, constraints: list[Any]) -> float:
    if constraints:
        forces, only_the_cell = forces.copy(), SimpleNamespace(cell=Cell(frame.cell))
        for constraint in constraints:
            constraint.adjust_forces(only_the_cell, forces)
    return float((forces**2).sum(1).max() ** 0.5)


def _insert(database: sqlite3.Connection, row: Document, frame: Frame, keys: Document) -> None:
    statement = f"INSERT INTO systems ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
    id_ = database.execute(statement, list(row.values())).lastrowid
    species = [(atomic_numbers[symbol], n, id_) for symbol, n in Counter(frame.symbols).items()]
    database.executemany("INSERT INTO species VALUES (?, ?, ?)", species)
    database.executemany("INSERT INTO keys VALUES (?, ?)", [(key, id_) for key in keys])
    numbers = [(key, float(value), id_) for key, value in keys.items()]
    database.executemany("INSERT INTO number_key_values VALUES (?, ?, ?)", numbers)
