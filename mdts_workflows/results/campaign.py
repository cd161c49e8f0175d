"""The `Campaign` that users get: the controller's, with ways to read its results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from mdts_workflows.campaign.campaign import ManagedCampaign
from mdts_workflows.database.connection import LaunchPadLike, connect
from mdts_workflows.inputs.paths import expand_home
from mdts_workflows.results import transfer
from mdts_workflows.results.export import best_trials, export
from mdts_workflows.results.structures import final_atoms, final_structure
from mdts_workflows.results.table import fetch_columns, read_columns

if TYPE_CHECKING:
    from ase import Atoms
    from pandas import DataFrame
    from pymatgen.core.structure import Structure

    from mdts_workflows.campaign.control.planner import Planner
    from mdts_workflows.search.search import Search


class Campaign(ManagedCampaign):
    """A search whose trials are queued in FireWorks and stored in MongoDB.

    Nothing is stored until `run`, `submit` or `step`. `settings` are the keys of a campaign
    file's `search:` section, and `queue` is its `queue:` section.
    """

    _mirror: tuple[object, Planner] | None = None

    def dataframe(
        self,
        state: str | None = None,
        where: Mapping[str, Any] | None = None,
        sort: str | Sequence[str] = "number",
        limit: int | None = None,
    ) -> DataFrame:
        """A row for each trial. The database does the filtering and sorting.

        `where` is a MongoDB filter on columns or fields. `sort` names columns; "-value" descends.
        """
        from mdts_workflows.results.trace import frame_of

        return frame_of(read_columns(self.store, state, where, sort, limit))

    def trace(self) -> DataFrame:
        """`evaluation`, `number`, `elapsed` (s), `value` and the `best` so far, as trials ended."""
        from mdts_workflows.results.trace import TRACE_FIELDS, frame_of, trace_of

        store, fields = self.store, {name: f"${name}" for name in TRACE_FIELDS}
        trials = frame_of(fetch_columns(store, [{"$match": store.where()}], fields))
        return trace_of(trials, store.campaign()["search"]["goal"])

    def tree(self, max_nodes: int = 30) -> dict[str, Any]:
        """`depth`, `nodes`, `visits`, the `order` of positions, and the `top` nodes by visits."""
        return self._search().tree(max_nodes)

    def predict(self, labels: Sequence[str] | Sequence[Sequence[str]]) -> tuple[Any, Any]:
        """The surrogate's mean and standard deviation: floats for one pattern, arrays for many.

        A pattern is a list of labels, or one text with spaces, as in the `labels` column.
        """
        search = self._search()
        given = [labels] if isinstance(labels, str) else list(labels)
        rows = [row.split() if isinstance(row, str) else list(row) for row in given]
        words = bool(given) and all(isinstance(row, str) and len(row.split()) == 1 for row in given)
        if not (words or isinstance(labels, str)):
            return search.predict(rows)
        mean, deviation = search.predict([[label for row in rows for label in row]])
        return float(mean[0]), float(deviation[0])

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
        return export(self.store, expand_home(path), format, k, state)

    def report(self, path: str | Path = "report.html") -> Path:
        """Write one page that needs no network. The campaign may be running."""
        from mdts_workflows.results.report.page import write_report

        return write_report(self.store, expand_home(path))

    def dump(self, path: str | Path) -> int:
        """Write the whole campaign to one file for `load`, and return the number of trials."""
        return transfer.dump(self.store, expand_home(path))

    @classmethod
    def load(
        cls, path: str | Path, launchpad: LaunchPadLike = None, name: str | None = None
    ) -> Self:
        """Add a dumped campaign to a database, and open it. `run` or `submit` continues it."""
        path = expand_home(path)
        dumped = transfer.inspect_dump(path)
        with connect(launchpad) as database:
            store = transfer.load(
                database.db, path, dumped, dumped["name"] if name is None else name
            )
            return cls.open(store.name, launchpad)

    def _repr_html_(self) -> str:
        from mdts_workflows.results.display import campaign_html

        # Showing an object must not start a database.
        has_connected = self._is_saved or "database" in self.__dict__
        return campaign_html(self.name, self._find_store() if has_connected else None)

    def _search(self) -> Search:
        """Rebuilt from the trials once, then told only what has changed."""
        from mdts_workflows.campaign.control.planner import Planner

        store = self.store
        if self._mirror is None or self._mirror[0] is not store:
            self._mirror = store, Planner(store)
        planner, campaign = self._mirror[1], store.campaign()
        planner.sync(campaign, campaign["progress"]["revision"])
        return planner.search
