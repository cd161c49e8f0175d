"""The `Campaign` that users get: the controller's, with ways to read its results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mdts_workflows.campaign.campaign import ManagedCampaign
from mdts_workflows.results.export import best_trials, export
from mdts_workflows.results.structures import final_atoms, final_structure

if TYPE_CHECKING:
    from ase import Atoms
    from pandas import DataFrame
    from pymatgen.core import Structure


class Campaign(ManagedCampaign):
    """A search whose trials are queued in FireWorks and stored in MongoDB.

    Nothing is stored until `run`, `submit` or `step`. `settings` are the keys of a campaign
    file's `search:` section, and `queue` is its `queue:` section.
    """

    def best_structures(self, k: int = 1) -> list[Structure]:
        """The best `k` structures, best first; relaxed, if the objective relaxes them."""
        return [final_structure(trial) for trial in best_trials(self.store, k)]

    def best_atoms(self, k: int = 1) -> list[Atoms]:
        """The same for ASE, with the trial in `info`, and any energy and forces attached."""
        unit = self.store.campaign()["unit"]
        return [final_atoms(trial, unit) for trial in best_trials(self.store, k)]

    def export(
        self,
        path: str | Path,
        format: str | None = None,
        k: int | None = None,
        state: str | None = None,
    ) -> list[Path]:
        """Write all trials, those in `state`, or the best `k`, and return the files.

        `format` is "csv", "json", "extxyz", "db", "cif" or "poscar"; by default the name tells.
        """
        return export(self.store, Path(path).expanduser(), format, k, state)
