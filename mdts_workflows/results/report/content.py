"""Everything that the page shows, read from the database without disturbing the campaign."""

from numbers import Real

import pandas as pd

from mdts_workflows.campaign.control.planner import Planner
from mdts_workflows.campaign.control.ranking import ranking
from mdts_workflows.campaign.definition.definition import Definition
from mdts_workflows.campaign.status import Status
from mdts_workflows.campaign.storage.columns import named_columns
from mdts_workflows.campaign.storage.failures import failures_by_cause
from mdts_workflows.campaign.storage.leaders import table_of
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.campaign.storage.trial import Document, Trial, now
from mdts_workflows.goals.base import Goal
from mdts_workflows.goals.table import VALUE
from mdts_workflows.problem.problem import Problem
from mdts_workflows.results.report import methods, plots, sites
from mdts_workflows.results.report.colours import assign_colours
from mdts_workflows.results.report.gallery import gallery
from mdts_workflows.results.report.scenes import preference_scene
from mdts_workflows.results.report.usage import usage_of
from mdts_workflows.results.trace import TRACE_FIELDS, frame_of, trace_of
from mdts_workflows.results.wording import extreme

_COLUMNS = (*TRACE_FIELDS, "predicted", "predicted_std", "host", "losses", "versions")
_QUANTITIES = {"energy": "Energy", "conductance": "Conductance", "ewald": "Electrostatic energy"}
_SPECTRUM = ("frequencies", "transmission", "lead_transmission")
_TREE_NODES = 600


def gather(store: Store) -> Document:
    """The template's variables. `figures` and `scenes` go on to the page's script."""
    definition = Definition.from_store(store)
    problem = definition.problem
    leaders, status = ranking(store, sites.MOST_TRIALS), Status.of(store)
    goal = definition.goal
    columns = named_columns(store, _COLUMNS)
    versions = methods.versions_used(columns.pop("versions"))
    trials = frame_of(columns)
    noun = _QUANTITIES.get(definition.objective.kind, "Value")
    if getattr(definition.objective, "references", None):
        noun = "Formation energy"
    if (output := goal.outputs[0]) != VALUE:
        noun = output.capitalize()
        # The plots and the predictions are of the goal's first output.
        trials["value"] = (
            trials["outputs"].str.get(output).where(trials["state"] == "done").astype(float)
        )
    unit = status.units.get(output, "")
    if output in goal.extensive:
        trials["value"], unit = trials["value"] / trials["sites"], f"{unit} a site".strip()
    crystal = problem.layout.crystal
    labels = [*problem.species, *(crystal.labels if crystal else ())]
    page: Document = {
        "status": status,
        "written": now(),
        "noun": noun,
        "most": extreme(goal).capitalize(),
        "quantity": f"{noun} ({unit})" if unit else noun,
        "output": output,
        "unit": unit,
        "colours": assign_colours(labels, are_elements=crystal is not None),
        "species": problem.species,
        "tally": problem.tally(definition.symmetry),
        "usage": usage_of(trials),
        "failures": failures_by_cause(store),
        "losses": int(trials["losses"].sum()),
        "paragraph": methods.paragraph(definition, status, versions),
        "citations": methods.citations(definition),
        "problem_rows": methods.problem_rows(definition),
        "setting_rows": methods.setting_rows(definition),
        "versions": versions,
        "figures": {},
        "scenes": {},
    }
    if usage := page["usage"]:
        parallel = definition.search.parallel or store.campaign()["workers"]
        page["figures"]["workers"] = plots.workers_plot(usage.edges, usage.busy, parallel)
    if leaders:
        _add_progress(page, trials, goal)
        _add_structures(page, problem, definition.symmetry, leaders)
        _add_spectra(page, store, leaders[0], trials, goal)
        if problem.cells is None:
            _add_tree(page, store, problem, goal)
        page["strategy"] = definition.search.strategy_name
    return page


def _add_progress(page: Document, trials: pd.DataFrame, goal: Goal) -> None:
    figures, quantity = page["figures"], page["quantity"]
    trace = trace_of(trials, goal)
    figures["trace"] = plots.trace_plot(trace, quantity, against_time=False)
    figures["time"] = plots.trace_plot(trace, quantity, against_time=True)
    page["found_after"] = dict(zip(trace["number"], trace["evaluation"], strict=True))
    page["median"] = trials["value"].median()
    page["most_points"] = plots.MOST_POINTS
    predicted = trials.dropna(subset=["value", "predicted"]).sort_values("number")
    if len(predicted):
        figures["parity"] = plots.parity_plot(predicted, quantity)
        errors = (predicted["predicted"] - predicted["value"]).abs()
        page["parity"] = {
            "count": len(errors),
            "error": errors.mean(),
            "covered": (errors <= 2 * predicted["predicted_std"]).mean(),
        }


def _add_structures(page: Document, problem: Problem, symmetry: str, leaders: list[Trial]) -> None:
    layout, colours, status = problem.layout, page["colours"], page["status"]
    page["gallery"] = gallery(problem, leaders, status.unit, colours)
    page["scenes"]["best"] = [entry["scene"] for entry in page["gallery"]]
    if problem.cells is not None:  # its trials share no sites
        return
    page["preference"] = found = sites.preference(problem, symmetry, leaders, status.done)
    page["figures"]["sites"] = plots.sites_plot(
        found.shares,
        sites.position_names(problem),
        {label: colours[label] for label in problem.species},
        "Site" if layout.crystal else "Position",
    )
    if layout.crystal:
        page["scenes"]["sites"] = [preference_scene(layout, found.shares, colours)]


def _add_spectra(
    page: Document, store: Store, best: Trial, trials: pd.DataFrame, goal: Goal
) -> None:
    """Imported results have no spectrum, and a user's function may give these names to anything."""
    if best.properties and not _has_spectrum(best):
        return
    computed = trials[~trials["imported"] & (trials["state"] == "done")].sort_values("number")
    facts = (computed[name].tolist() for name in ("outputs", "atoms", "sites"))
    rows = goal.ranking(table_of(goal, *facts))
    numbers = computed["number"].iloc[rows[[0, -1]]].tolist() if len(rows) else []
    found = store.numbered(numbers)
    extremes = [Trial.from_document(found[number]) for number in numbers if number in found]
    if len(extremes) == 2 and all(map(_has_spectrum, extremes)):
        page["figures"]["spectra"] = plots.spectra_plot(
            extremes[0] if best.imported else best, extremes[1]
        )


def _has_spectrum(trial: Trial) -> bool:
    curves = [trial.properties.get(key) for key in _SPECTRUM]
    return all(isinstance(c, list) and all(isinstance(y, Real) for y in c) for c in curves)


def _add_tree(page: Document, store: Store, problem: Problem, goal: Goal) -> None:
    page["tree"] = tree = Planner(store).as_stored().tree(_TREE_NODES)
    if tree["depth"]:
        names, word = (
            sites.position_names(problem),
            "site" if problem.layout.crystal else "position",
        )
        levels = [f"{word} {names[position]}" for position in tree["order"]]
        page["figures"]["tree"] = plots.tree_plot(tree, levels, goal.signs[goal.outputs[0]])
