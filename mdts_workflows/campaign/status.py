"""How far a campaign has come."""

from dataclasses import dataclass, field
from typing import Any, Self

from mdts_workflows.campaign.control.ranking import front
from mdts_workflows.campaign.control.refinement import being_refined, notes_on_grid
from mdts_workflows.campaign.storage.documents import CampaignDocument
from mdts_workflows.campaign.storage.failures import failures_by_cause
from mdts_workflows.campaign.storage.leaders import goal_of
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.campaign.storage.trial import Document, Trial
from mdts_workflows.campaign.storage.unjudged import notes_on
from mdts_workflows.goals.base import Goal
from mdts_workflows.search.record import SPENDING

RATE_WINDOW = 50  # the latest results, from which the rate is taken


@dataclass(frozen=True)
class Status:
    """`state` is "running", "finished", "paused", "halted" or "waiting", and `reason` says why.

    `done` includes the `imported` results, which `spent` of the budget does not. `front` has the
    trials that no other is better than, and `best` is its one member, or None for a goal that has
    no single best. `notes` say why some results do not count. `units` are by output.
    `refining` has the numbers of leaders that are being computed again on a finer grid.
    """

    name: str
    state: str
    reason: str | None
    goal: str | dict[str, Any]
    unit: str
    budget: int | None
    spent: int
    done: int
    pending: int
    failed: int
    cancelled: int
    imported: int
    running_jobs: int
    best: Trial | None
    failures: dict[str, int]
    trials_per_hour: float | None
    seconds_left: float | None
    notes: list[str]
    refining: list[int]
    front: list[Trial] = field(repr=False)
    units: dict[str, str] = field(repr=False)
    judge: Goal = field(repr=False, compare=False)

    @classmethod
    def of(cls, store: Store) -> Self:
        campaign, counts = store.campaign(), store.counts()
        spent = sum(counts[state] for state in SPENDING) - counts["imported"]
        budget, rate = campaign["search"]["budget"], _trials_per_second(store)
        state, reason = _state(campaign, counts["pending"], spent)
        to_go = None if budget is None else max(budget - spent, 0) + counts["pending"]
        failures = failures_by_cause(store) if counts["failed"] else []
        goal, leaders = goal_of(campaign), front(store)
        refining = being_refined(store) if counts["pending"] else []
        of_grid = notes_on_grid(store, goal, [] if counts["pending"] else leaders, refining)
        return cls(
            name=store.name,
            state=state,
            reason=reason,
            goal=campaign["search"]["goal"],
            unit=campaign["unit"],
            budget=budget,
            spent=spent,
            running_jobs=campaign["progress"].get("running", 0),
            best=leaders[0] if leaders and goal.is_single else None,
            front=leaders,
            notes=notes_on(store, goal, bool(leaders)) + of_grid,
            refining=refining,
            units=campaign["units"],
            judge=goal,
            failures={group.cause: group.count for group in failures},
            trials_per_hour=rate and 3600 * rate,
            seconds_left=to_go / rate if rate and to_go and state == "running" else None,
            **counts,
        )

    def as_dict(self) -> Document:
        """In plain JSON types."""
        plain = {key: value for key, value in vars(self).items() if key != "judge"}
        best, leaders = self.best and self.best.in_brief(), [t.in_brief() for t in self.front]
        return {**plain, "best": best, "front": leaders}


def _state(campaign: CampaignDocument, pending: int, spent: int) -> tuple[str, str | None]:
    progress, budget = campaign["progress"], campaign["search"]["budget"]
    reason = progress.get("stop_reason")
    if not reason and budget is not None and spent >= budget:
        reason = "the budget is spent"
    if campaign["deleting"]:
        return "halted", "it is being loaded or deleted; if that was cut short, use `mdts delete`"
    if campaign["refusal"] and (pending or not reason):
        return "halted", campaign["refusal"]
    if campaign["paused"]:
        return "paused", "`mdts resume` continues it"
    if progress.get("halted"):
        return "halted", progress["halted"]
    if reason and not pending:
        return "finished", reason
    if progress.get("error"):
        return "halted", f"the controller's step failed with {progress['error']}"
    if not pending or (progress.get("unsent") and not progress["queued"] + progress["running"]):
        return "waiting", "nothing is queued; `mdts run` or `mdts step` continues it"
    if progress.get("paused") and not progress["queued"] + progress["running"]:
        return "waiting", "its last Fireworks are paused; `lpad resume_fws` continues it"
    return "running", None


def _trials_per_second(store: Store) -> float | None:
    times = store.recent_times(RATE_WINDOW)
    if len(times) < 2:
        return None
    span = (max(end for _, end in times) - min(start for start, _ in times)).total_seconds()
    return len(times) / span if span > 0 else None
