"""Everything that the page shows, read from the database without disturbing the campaign."""

from numbers import Real

import pandas as pd

from mdts_workflows.campaign.control.planner import Planner
from mdts_workflows.campaign.definition.definition import Definition
from mdts_workflows.campaign.storage.status import Status
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.campaign.storage.trial import Document, Trial, now
from mdts_workflows.problem.problem import Problem
from mdts_workflows.results.failures import failures_by_cause
from mdts_workflows.results.report import methods, plots, sites
from mdts_workflows.results.report.colours import assign_colours
from mdts_workflows.results.report.gallery import gallery
from mdts_workflows.results.report.scenes import preference_scene
from mdts_workflows.results.report.usage import usage_of
from mdts_workflows.results.table import FIELDS, fetch_columns
from mdts_workflows.results.trace import TRACE_FIELDS, frame_of, trace_of

_FIELDS = {name: f"${FIELDS[name]}" for name in (*TRACE_FIELDS, "predicted", "predicted_std")}
_FIELDS |= {"host": "$worker.host", "losses": "$losses", "versions": "$versions"}
_QUANTITIES = {"energy": "Energy", "conductance": "Conductance", "ewald": "Electrostatic energy"}
_SPECTRUM = ("frequencies", "transmission", "lead_transmission")
_TREE_NODES = 600


def gather(store: Store) -> Document:
    """The template's variables. `figures` and `scenes` go on to the page's script."""
    definition = Definition.from_store(store)
    problem = definition.problem
    ranking, status = store.ranking(sites.MOST_TRIALS), Status.of(store)
    columns = fetch_columns(store, [{"$match": store.where()}], _FIELDS)
    versions = methods.versions_used(columns.pop("versions"))
    trials = frame_of(columns)
    noun = _QUANTITIES.get(definition.objective.kind, "Value")
    if getattr(definition.objective, "references", None):
        noun = "Formation energy"
    crystal = problem.layout.crystal
    labels = [*problem.species, *(crystal.labels if crystal else ())]
    page: Document = {
        "status": status,
        "written": now(),
        "noun": noun,
        "quantity": f"{noun} ({status.unit})" if status.unit else noun,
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
    if ranking:
        _add_progress(page, trials)
        _add_structures(page, problem, definition.symmetry, ranking)
        _add_spectra(page, store, ranking[0])
        _add_tree(page, store, problem)
        page["strategy"] = definition.search.strategy_name
    return page


def _add_progress(page: Document, trials: pd.DataFrame) -> None:
    figures, quantity = page["figures"], page["quantity"]
    trace = trace_of(trials, page["status"].goal)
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


def _add_structures(page: Document, problem: Problem, symmetry: str, ranking: list[Trial]) -> None:
    layout, colours, status = problem.layout, page["colours"], page["status"]
    page["gallery"] = gallery(layout, ranking, status.unit, colours)
    page["scenes"]["best"] = [entry["scene"] for entry in page["gallery"]]
    page["preference"] = found = sites.preference(problem, symmetry, ranking, status.done)
    page["figures"]["sites"] = plots.sites_plot(
        found.shares,
        sites.position_names(problem),
        {label: colours[label] for label in problem.species},
        "Site" if layout.crystal else "Position",
    )
    if layout.crystal:
        page["scenes"]["sites"] = [preference_scene(layout, found.shares, colours)]


def _add_spectra(page: Document, store: Store, best: Trial) -> None:
    """Imported results have no spectrum, and a user's function may give these names to anything."""
    if best.properties and not _has_spectrum(best):
        return
    computed = store.where(state="done", imported=False)
    sign = 1 if page["status"].goal == "min" else -1
    found = [store.trials.find_one(computed, sort=[("value", way)]) for way in (sign, -sign)]
    extremes = [Trial.from_document(trial) for trial in found if trial]
    if extremes and all(map(_has_spectrum, extremes)):
        page["figures"]["spectra"] = plots.spectra_plot(
            extremes[0] if best.imported else best, extremes[1]
        )


def _has_spectrum(trial: Trial) -> bool:
    curves = [trial.properties.get(key) for key in _SPECTRUM]
    return all(isinstance(c, list) and all(isinstance(y, Real) for y in c) for c in curves)


def _add_tree(page: Document, store: Store, problem: Problem) -> None:
    page["tree"] = tree = Planner(store).as_stored().tree(_TREE_NODES)
    if tree["depth"]:
        names, word = (
            sites.position_names(problem),
            "site" if problem.layout.crystal else "position",
        )
        levels = [f"{word} {names[position]}" for position in tree["order"]]
        page["figures"]["tree"] = plots.tree_plot(tree, levels, page["status"].goal)
