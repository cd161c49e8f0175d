"""The best trials, each with its picture and its files."""

from base64 import b64encode
from collections.abc import Mapping, Sequence

from mdts_workflows.campaign.storage.trial import Document, Trial
from mdts_workflows.problem.problem import Problem
from mdts_workflows.results.report.scenes import trial_scene
from mdts_workflows.results.structures import final_structure, has_structure, structure_text

MOST_TRIALS = 10
_MOST_SITES = 4000  # in all pictures together, which bounds the page's size
_FILES = {"CIF": ("cif", "cif"), "POSCAR": ("poscar", "vasp"), "XYZ": ("extxyz", "extxyz")}


def gallery(
    problem: Problem, ranking: Sequence[Trial], unit: str, colours: Mapping[str, str]
) -> list[Document]:
    entries: list[Document] = []
    sites = 0
    for trial in ranking[:MOST_TRIALS]:
        entry: Document = {"trial": trial, "scene": None, "files": []}
        sites += len(final_structure(trial)) if has_structure(trial) else len(trial.labels)
        if entries and sites > _MOST_SITES:
            break
        if has_structure(trial):
            layout = problem.in_cell(trial.cell).layout
            entry["scene"] = trial_scene(layout, trial.labels, final_structure(trial), colours)
            entry["files"] = [
                (title, f"trial-{trial.number}.{suffix}", _link(structure_text(trial, unit, kind)))
                for title, (kind, suffix) in _FILES.items()
            ]
        entries.append(entry)
    return entries


def _link(text: str) -> str:
    return f"data:application/octet-stream;base64,{b64encode(text.encode()).decode()}"
