"""The answer of `goal: hull`: the ground states, and the phase diagram that they make."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mdts_workflows.campaign.storage.trial import Trial
from mdts_workflows.goals.hull import Hull
from mdts_workflows.results.report.charts import MOST_POINTS
from mdts_workflows.results.report.compositions import Range, formula_of
from mdts_workflows.results.report.findings import Answer, Findings, Panel, note_of
from mdts_workflows.results.report.front import NOISY
from mdts_workflows.results.report.gallery import Gallery
from mdts_workflows.results.report.hull_plots import ABOVE, FORMATION, edge_on, from_above
from mdts_workflows.results.report.parity import parity_panels
from mdts_workflows.results.report.plots import approach_plot
from mdts_workflows.results.report.quantities import Quantity, counted, subscript
from mdts_workflows.results.report.untried import nearest_untried
from mdts_workflows.results.report.voltage import voltage_panels

_MEV = 1000


def hull_answer(found: Findings, goal: Hull, gallery: Gallery) -> Answer:
    is_feasible, status = goal.feasible(found.table), found.status
    done, cells = found.done[is_feasible], found.problem.cells
    sizes = (
        done["sites"].to_numpy(float) / len(cells.parent.crystal) if cells else np.ones(len(done))
    )
    within = Range(goal, found.table.rows(is_feasible), sizes)
    results = _results(found, done, within)
    rows = found.front or found.leaders[:10]
    # The lowest ground state opens first: a pure element makes a dull picture.
    for trial in sorted(rows, key=lambda trial: results.at[trial.number, "formation"]):
        _add(gallery, trial, results)
    untried, searched = _untried(found, within, gallery)
    for trial in found.leaders:
        _add(gallery, trial, results)
    points = pd.DataFrame([*_computed(results, gallery), *_outside(within), *untried])
    approach = approach_plot(found.trace, results["above"], ABOVE, gallery.of_trial)
    cell = "cell" if cells is None else "primitive cell"
    listed = results.loc[[trial.number for trial in rows]]
    columns = {
        "Trial": [str(trial.number) for trial in rows],
        "Formula": [formula_of(trial.atoms) for trial in rows],
        FORMATION: [f"{energy:.1f}" for energy in listed["formation"]],
    }
    if any(groups := [trial.document.get("space_group") or "" for trial in rows]):
        columns["Space group"] = groups
    if listed["above"].any():
        columns[ABOVE] = [f"{energy:.1f}" for energy in listed["above"]]
    return Answer(
        "Ground states",
        f"{len(status.front):,}",
        f"of {counted(status.done, 'result')}",
        found.found_after(status.front) if status.front else "outside phases undercut all",
        [
            *_diagrams(found, points, within, results, searched, cell),
            *voltage_panels(found, goal, gallery.of_trial),
        ],
        [*_parity(results), Panel("approach", "When the ground states were found", approach)],
        found.front_title("The ground states") if status.front else "Nearest to the hull",
        rows,
        columns,
    )


def _results(found: Findings, done: pd.DataFrame, within: Range) -> pd.DataFrame:
    """By trial number, in the order of the diagram's rows, and in meV an atom."""
    diagram, own = within.diagram, slice(len(done))
    fractions, sizes = diagram.fractions[own], np.array([sum(a.values()) for a in done["atoms"]])
    return (
        done.set_index("number", drop=False)
        .rename_axis(None)
        .assign(
            fractions=list(fractions),
            formation=_MEV * within.formation(fractions, diagram.energies[own]),
            above=_MEV * diagram.above[own],
            predicted=_MEV * within.formation(fractions, done["predicted"].to_numpy() / sizes),
            predicted_std=_MEV * done["predicted_std"].to_numpy() / sizes,
            is_stable=done["number"]
            .isin([trial.number for trial in found.status.front])
            .to_numpy(),
            is_end=np.isin(np.arange(len(done)), within.ends),
        )
    )


def _add(gallery: Gallery, trial: Trial, results: pd.DataFrame) -> None:
    result = results.loc[trial.number]
    name = formula_of(trial.atoms) + ", a ground state" * bool(result["is_stable"])
    gallery.add_trial(trial, name, _facts(result["formation"], result["above"]))


def _facts(formation: float, above: float, deviation: float | None = None) -> str:
    spread = "" if deviation is None else f" ± {deviation:.2g}"
    where = f"{abs(above):.1f} {'above' if above > 0 else 'below'}" if above else "on"
    return f"formation energy {formation:.1f}{spread} meV/atom; {where} the hull"


def _computed(results: pd.DataFrame, gallery: Gallery) -> list[dict[str, object]]:
    """Of very many, those nearest to the hull."""
    shown = results[results["is_end"] | (results["above"].rank(method="first") <= MOST_POINTS)]
    return [
        {
            "kind": "stable" if row.is_stable else "computed",
            "formula": (formula := formula_of(row.atoms)),
            "note": f"{formula}, trial {row.number}: {_facts(row.formation, row.above)}",
            "entry": gallery.of_trial.get(row.number),
            **{key: getattr(row, key) for key in ("fractions", "formation", "above", "is_end")},
        }
        for row in shown.itertuples()
    ]


def _outside(within: Range) -> list[dict[str, object]]:
    """Those outside phases whose compositions the picture has."""
    diagram = within.diagram
    rows = np.arange(len(diagram.energies))[len(diagram.energies) - len(diagram.phases) :]
    formation = _MEV * within.formation(diagram.fractions, diagram.energies)
    is_held, above = within.holds(diagram.fractions), _MEV * diagram.above
    return [
        _point("outside", subscript(name), diagram.fractions[row], formation[row], above[row])
        | {"note": f"{subscript(name)}, an outside phase: {_facts(formation[row], above[row])}"}
        for name, row in zip(diagram.phases, rows, strict=True)
        if is_held[row]
    ]


def _untried(
    found: Findings, within: Range, gallery: Gallery
) -> tuple[list[dict[str, object]], int]:
    if not within.dimensions or len(found.done) <= len(within.ends):
        return [], 0  # end members alone say nothing of mixing
    crystals, searched = nearest_untried(found.search, within)
    points = []
    for each in crystals:
        formation = _MEV * within.formation(each.fractions[None], np.array([each.energy]))[0]
        facts = _facts(formation, _MEV * each.above, _MEV * each.deviation)
        title = f"{each.formula}, predicted"
        entry = gallery.add_predicted(each.labels, each.cell, f"{title}: not computed", facts)
        point = _point("predicted", each.formula, each.fractions, formation, _MEV * each.above)
        points.append(point | {"note": f"{title}: {facts}", "entry": entry})
    return points, searched


def _point(
    kind: str, formula: str, fractions: object, formation: float, above: float
) -> dict[str, object]:
    place = {"fractions": fractions, "formation": formation, "above": above}
    return {"kind": kind, "formula": formula, "is_end": False, "entry": None, **place}


def _diagrams(
    found: Findings,
    points: pd.DataFrame,
    within: Range,
    results: pd.DataFrame,
    searched: int,
    cell: str,
) -> list[Panel]:
    if not within.dimensions:
        return []
    corners = results.loc[results["is_end"], "atoms"]
    ends = ", ".join(map(formula_of, corners.iloc[:8])) + ", …" * (len(corners) > 8)
    phases, count = subscript(", ".join(within.diagram.phases)), within.dimensions
    note = note_of(
        {
            f"Formation energies are against the end members: {ends}.": True,
            f"The hull also counts {phases}.": phases,
            "Each composition shows its lowest result.": count == 2,
            f"With {count} independent compositions the hull is seen from each element, so a "
            "ground state need not look lowest.": count > 2,
            "Diamonds are the untried crystals that the model puts nearest to the hull, of "
            f"{searched:,} looked at.": "predicted" in points["kind"].tolist(),
            "Only results within the limits count; predictions ignore them.": found.goal.limits,
            f"The {MOST_POINTS:,} nearest to the hull are drawn.": len(results) > MOST_POINTS,
            NOISY: found.is_noisy,
        }
    )
    columns, elements = within.varying(), within.diagram.elements
    if within.dimensions == 1:
        panels = [Panel("hull", "The convex hull", edge_on(points, within, columns[-1], cell))]
    elif within.dimensions == 2:
        panels = [Panel("hull", "The phase diagram", from_above(points, within))]
    else:
        panels = [
            Panel(
                f"hull-{n}",
                f"The hull, by the share of {elements[n]}",
                edge_on(points, within, n, cell),
            )
            for n in columns
        ]
    return [replace(panels[0], note=note), *panels[1:]]


def _parity(results: pd.DataFrame) -> list[Panel]:
    """Of formation energies, since totals differ mostly by composition."""
    mixed = results[~results["is_end"]]
    quantity = Quantity("formation", "formation energy", "meV/atom")
    return parity_panels(mixed.assign(value=mixed["formation"]), quantity)
