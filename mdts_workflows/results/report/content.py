"""Everything that the page shows, read from the database without disturbing the campaign."""

from collections.abc import Iterator
from numbers import Real

import numpy as np
import pandas as pd

from mdts_workflows.campaign.storage.failures import failures_by_cause
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.campaign.storage.trial import Document, Trial, now
from mdts_workflows.goals.hull import Hull
from mdts_workflows.results.report import methods, plots, sites
from mdts_workflows.results.report.best import best_answer
from mdts_workflows.results.report.colours import assign_colours
from mdts_workflows.results.report.findings import Answer, Findings, Panel
from mdts_workflows.results.report.front import front_answer, front_panels
from mdts_workflows.results.report.gallery import Gallery, file_stem
from mdts_workflows.results.report.hull import hull_answer
from mdts_workflows.results.report.paragraph import paragraph, sought
from mdts_workflows.results.report.parity import parity_panels
from mdts_workflows.results.report.scenes import overlay_scene
from mdts_workflows.results.report.screening import screen_panels
from mdts_workflows.results.report.usage import Usage, usage_of
from mdts_workflows.results.structures import file_text
from mdts_workflows.results.wording import duration, screen_text

_SPECTRUM = ("frequencies", "transmission", "lead_transmission")
_TREE_NODES = 600


def gather(store: Store) -> Document:
    """The template's variables. `data` goes on to the page's script."""
    found = Findings(store)
    definition, problem, status = found.definition, found.problem, found.status
    crystal = problem.layout.crystal
    colours = assign_colours(
        [*problem.species, *(crystal.labels if crystal else ())], bool(crystal)
    )
    gallery = Gallery(problem, status.name, status.unit, colours)
    answer, usage = _answer(found, gallery), usage_of(found.trials)
    panels = [*answer.progress]
    if found.leaders:
        panels[:0] = [
            *_spectra(found),
            *screen_panels(found, gallery.of_trial),
            *_parity(found),
            *_tree(found),
        ]
    if usage:
        panels.append(_workers(found, usage))
    data: Document = {
        "stem": file_stem(status.name),
        "species": [(label, colours[label]) for label in problem.species],
        "entries": gallery.entries,
        "charts": {panel.id: panel.chart for panel in [*answer.panels, *panels]},
        "has_cells": problem.cells is not None,
        "host": _host_file(found),
    }
    preference = None
    # Patterns in different cells share no sites, and those of a front no aim.
    if found.leaders and found.goal.is_single and problem.cells is None:
        preference = sites.preference(problem, definition.symmetry, found.leaders, status.done)
        data["charts"]["sites"] = sites.sites_plot(problem.layout, preference.shares, colours)
        data["overlay"] = crystal and overlay_scene(problem.layout, preference.shares, colours)
    return {
        "data": data,
        "status": status,
        "written": now(),
        "answer": answer,
        "panels": panels,
        "gallery": gallery,
        "preference": preference,
        "colours": colours,
        "tally": problem.tally(definition.symmetry),
        "screen": status.screen and screen_text(status.screen),
        "usage": usage,
        "failures": failures_by_cause(store),
        "losses": int(found.trials["losses"].sum()),
        "paragraph": paragraph(found),
        "citations": methods.citations(definition, found.screen),
        "problem_rows": methods.problem_rows(definition),
        "setting_rows": methods.setting_rows(definition, found.screen),
        "versions": found.versions,
    }


def _answer(found: Findings, gallery: Gallery) -> Answer:
    if not found.leaders:
        panels = front_panels(found, {}) if found.goal.complete(found.table).any() else []
        return Answer(f"Seeking {sought(found.definition)}", "none yet", panels=panels)
    if isinstance(found.goal, Hull):
        return hull_answer(found, found.goal, gallery)
    return best_answer(found, gallery) if found.goal.is_single else front_answer(found, gallery)


def _host_file(found: Findings) -> str | None:
    problem = found.problem
    crystal = problem.layout.crystal if problem.cells is None else problem.cells.parent.crystal
    if crystal is None:
        return None
    title = f"the host of {found.status.name}, with its sites in the order of their numbers"
    return file_text(crystal.to_structure(crystal.labels, {}, keep_vacancies=True), title, "cif")


def _parity(found: Findings) -> Iterator[Panel]:
    quantity, done = found.quantities[0], found.done
    if found.goal.needs_atoms:  # a hull has its own, of formation energies
        return
    sizes = done["sites"].astype(float) if quantity.is_per_site else 1
    rows = pd.DataFrame({name: done[name] / sizes for name in ("predicted", "predicted_std")})
    rows = rows.assign(number=done["number"], value=found.table.column(quantity.output))
    yield from parity_panels(rows, quantity)


def _spectra(found: Findings) -> Iterator[Panel]:
    """Imported results have no spectrum, and a user's function may give these names to anything."""
    best = found.leaders[0]
    if best.properties and not _has_spectrum(best):
        return
    is_computed = ~found.done["imported"].to_numpy()
    table = found.table.rows(is_computed)
    rows = found.goal.ranking(table)
    rows = rows[np.argsort(-found.goal.signed(table)[rows, 0], kind="stable")]
    numbers = found.numbers[is_computed][rows[[0, -1]]].tolist() if len(rows) else []
    stored = found.store.numbered(numbers)
    extremes = [Trial.from_document(stored[number]) for number in numbers if number in stored]
    if len(extremes) == 2 and all(map(_has_spectrum, extremes)):
        chart = plots.spectra_plot(extremes[0] if best.imported else best, extremes[1])
        note = (
            "For one cell's cross-section, averaged over transverse wave vectors. "
            "The pure lead is the limit with no scattering."
        )
        yield Panel("spectra", "Phonon transmission", chart, note)


def _has_spectrum(trial: Trial) -> bool:
    curves = [trial.properties.get(key) for key in _SPECTRUM]
    return all(isinstance(c, list) and all(isinstance(y, Real) for y in c) for c in curves)


def _tree(found: Findings) -> Iterator[Panel]:
    layout, goal = found.problem.layout, found.goal
    if found.problem.cells is not None or not goal.is_plain:
        return
    if not (tree := found.search.tree(_TREE_NODES))["depth"]:
        return
    names, word = sites.position_names(layout), "site" if layout.crystal else "position"
    levels = [f"{word} {names[position]}" for position in tree["order"]]
    note = (
        f"Each row decides one more {word}; a node is as wide as its visits, and red if nothing "
        f"below it has a value. The whole tree has {tree['nodes']:,} nodes and is "
        f"{tree['depth']} deep."
    )
    is_searched = found.definition.search.strategy_name == "mdts"
    title = "The top of the search tree" if is_searched else f"The trials, sorted by their {word}s"
    chart = plots.tree_plot(tree, levels, goal.signs[goal.outputs[0]])
    yield Panel("tree", title, chart, note)


def _workers(found: Findings, usage: Usage) -> Panel:
    parallel = found.definition.search.parallel or found.store.campaign()["workers"]
    note = (
        f"On average {usage.seconds / usage.edges[-1]:.3g} at once, on {usage.hosts or 1} "
        f"machine{'s' * (usage.hosts > 1)}. The median calculation took "
        f"{duration(usage.typical)}. Only finished calculations count."
    )
    return Panel(
        "workers", "Workers' use", plots.workers_plot(usage.edges, usage.busy, parallel), note
    )
