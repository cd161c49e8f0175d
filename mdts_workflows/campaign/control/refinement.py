"""Once a search has ended, its leaders are computed again on finer grids.

Only those whose order the grid leaves open are, and each stays the trial that it was. If a finer
grid fails, the coarser value stands.
"""

from collections.abc import Sequence

from mdts_workflows.campaign.control.ranking import ranking
from mdts_workflows.campaign.storage.documents import CampaignDocument, TrialDocument
from mdts_workflows.campaign.storage.jobs import Jobs
from mdts_workflows.campaign.storage.leaders import goal_of
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.campaign.storage.trial import Document, Trial
from mdts_workflows.evaluation.physics import objectives_of
from mdts_workflows.goals.base import Goal
from mdts_workflows.goals.figures import are_tied, grid_error

CONTENDERS = 8
FINE_ENOUGH = 1e-3  # of the value


def to_refine(store: Store, campaign: CampaignDocument, best: list[int]) -> list[TrialDocument]:
    """Of the trials with these numbers, best first; each with the `refinement` that it is due."""
    goal, first = goal_of(campaign), store.numbered(best[:1])
    if not (first and goal.is_single and grid_error(first[best[0]]["properties"], goal.outputs[0])):
        return []
    most = max(each.get("refinements", 0) for each in objectives_of(store.physics()).values())
    leaders = store.numbered(best[:CONTENDERS])
    due = [
        trial["number"]
        for trial in _tied([leaders[number] for number in best[:CONTENDERS]], goal)
        if trial.get("refinement", 0) < most
        and (figure := _figure(trial, goal))[1] > FINE_ENOUGH * abs(figure[0])
    ]
    trials = store.select(["done"], due) if due else []
    return [{**trial, "refinement": trial.get("refinement", 0) + 1} for trial in trials]


def being_refined(store: Store) -> list[int]:
    return sorted(trial["number"] for trial in Jobs(store).refining())


def notes_on_grid(store: Store, goal: Goal, front: Sequence[Trial], away: list[int]) -> list[str]:
    """Which leaders are away being refined, or else which tie with the best."""
    if away:
        return [f"{_named(away)} being refined on a finer grid, and not ranked."]
    if not (front and goal.is_single and grid_error(front[0].properties, goal.outputs[0])):
        return []
    tied = _tied([trial.document for trial in ranking(store, CONTENDERS)], goal)
    numbers = [trial["number"] for trial in tied]
    return [f"{_named(numbers)} a tie: they differ by less than their grid errors."] if tied else []


def _tied(leaders: Sequence[Document], goal: Goal) -> list[Document]:
    """The best and those that it is not told apart from; none if it stands alone."""
    best = _figure(leaders[0], goal)
    tied = [trial for trial in leaders if are_tied(best, _figure(trial, goal))]
    return tied if len(tied) > 1 else []


def _figure(trial: Document, goal: Goal) -> tuple[float, float]:
    output = goal.outputs[0]
    return trial["outputs"][output], grid_error(trial["properties"], output) or 0.0


def _named(numbers: Sequence[int]) -> str:
    *others, last = map(str, numbers)
    return f"Trials {', '.join(others)} and {last} are" if others else f"Trial {last} is"
