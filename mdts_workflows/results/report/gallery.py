"""The structures that the page can open, each with its picture and its files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mdts_workflows.campaign.storage.trial import Document, Trial
from mdts_workflows.problem.problem import Problem
from mdts_workflows.results.report.scenes import trial_scene
from mdts_workflows.results.structures import (
    file_text,
    final_structure,
    has_structure,
    structure_text,
    title_of,
)

if TYPE_CHECKING:
    from pymatgen.core.structure import Structure

_MOST_SITES = 4000  # in all pictures together, which bounds the page's size
_MOST_LABELS = 400  # of a pattern that is shown in place of a structure


def file_stem(campaign: str) -> str:
    return re.sub(r"[^\w-]+", "-", campaign).strip("-")[:60] or "campaign"


@dataclass
class Gallery:
    problem: Problem
    campaign: str
    unit: str
    colours: Mapping[str, str]
    entries: list[Document] = field(default_factory=list)
    of_trial: dict[int, int] = field(default_factory=dict)
    _sites: int = 0

    @property
    def has_structures(self) -> bool:
        return bool(self.entries and self.entries[0]["scene"])

    def add_trial(self, trial: Trial, rank: str, facts: str) -> None:
        """Unless the page is full, or its other trials have structures and this has none."""
        if trial.number in self.of_trial:
            return
        if self.entries and self.has_structures != has_structure(trial):
            return
        stored = trial.document["relaxed_structure"] or trial.document["structure"]
        if not self._has_room(len(stored["sites"] if stored else trial.labels)):
            return
        title = f"{rank}: trial {trial.number}" + ", relaxed" * bool(
            trial.document["relaxed_structure"]
        )
        self.of_trial[trial.number] = len(self.entries)
        entry = self._new_entry(title, facts, f"trial-{trial.number}")
        if stored:
            comment = title_of(trial, self.unit)
            self._draw(entry, final_structure(trial), trial.labels, trial.cell, comment)
            extxyz = structure_text(trial, self.unit, "extxyz")
            entry["files"].append(("XYZ", f"{entry['stem']}.extxyz", extxyz))
        else:
            entry["labels"] = self.problem.encode(trial.labels)[:_MOST_LABELS].tolist()
            if len(trial.labels) > _MOST_LABELS:
                entry["facts"] += f"; these are the first {_MOST_LABELS} positions"

    def add_predicted(self, labels: Sequence[str], cell: int, title: str, facts: str) -> int | None:
        """Returns its place, if there is room."""
        if not self.has_structures or not self._has_room(self.problem.sites(cell)):
            return None
        entry = self._new_entry(title, facts, f"predicted-{len(self.entries) - len(self.of_trial)}")
        comment = f"predicted by {self.campaign}, not computed"
        self._draw(entry, self.problem.build(labels, cell), labels, cell, comment)
        return len(self.entries) - 1

    def _has_room(self, sites: int) -> bool:
        self._sites += sites
        return not self.entries or self._sites <= _MOST_SITES

    def _new_entry(self, title: str, facts: str, name: str) -> Document:
        stem = f"{file_stem(self.campaign)}-{name}"
        self.entries.append(
            {"title": title, "facts": facts, "stem": stem, "scene": None, "files": []}
        )
        return self.entries[-1]

    def _draw(
        self,
        entry: Document,
        structure: "Structure",
        labels: Sequence[str],
        cell: int,
        comment: str,
    ) -> None:
        layout = self.problem.in_cell(cell).layout
        # A crystal's smallest cell is too little of it to show its order.
        least_height = 0 if self.problem.cells is None or len(structure) > 32 else 6
        entry["scene"] = trial_scene(layout, labels, structure, self.colours, least_height)
        # VASP wants a POTCAR for each block, so an element has one.
        by_element = structure.get_sorted_structure(key=lambda site: site.specie.symbol)
        entry["files"] = [
            ("CIF", f"{entry['stem']}.cif", file_text(structure, comment, "cif")),
            ("POSCAR", f"{entry['stem']}.vasp", file_text(by_element, comment, "poscar")),
        ]
