"""Stopping a campaign that would only spend its budget on failures."""

import math
from itertools import groupby

from mdts_workflows.campaign.storage.documents import CampaignDocument, TrialDocument
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.evaluation.calculation import FailureDocument

FAILURES_IN_A_ROW = 5
LONGEST_RUN = 100  # of failures of any kind
BY_CHANCE = 1e-4  # a run that is less likely than this has a common cause
# The calculation worked, and found fault with its pattern.
FAULTS_OF_THE_PATTERN = ["hop", "unstable", "fell apart", "unconverged", "calculation"]

_ADVICE = "Mend the cause and run it again, or go on without these trials by `mdts resume`."


def reason_to_halt(store: Store, campaign: CampaignDocument) -> str | None:
    """Worked out afresh each step, so the success of a later trial lifts it."""
    success = _last_success(store)
    failed = _failed_after(store, campaign, success)
    if len(failed) < FAILURES_IN_A_ROW:
        return None
    if success < 0 and (error := first_error(store)):
        return f"{error}. {_ADVICE}"
    run = _longest_run(failed)
    if len(run) < LONGEST_RUN:
        run = _longest_run([trial for trial in failed if _may_be_outage(trial)])
        if len(run) < FAILURES_IN_A_ROW or len(run) < _unlikely_run(store, success):
            return None
    return f"{len(run)} trials in a row have failed. {_describe_trial(run[0])}. {_ADVICE}"


def lost_to_outage(store: Store, campaign: CampaignDocument) -> list[int]:
    """The numbers of the trials that halted the campaign, where their patterns are not to blame."""
    if not campaign["progress"].get("halted"):
        return []
    failed = _failed_after(store, campaign, _last_success(store))
    return [trial["number"] for trial in failed if _may_be_outage(trial)]


def ended_outage(store: Store, campaign: CampaignDocument) -> list[TrialDocument]:
    """The trials that halted the campaign, if a later one has just succeeded. Each gets one try."""
    if not campaign["progress"].get("halted") or reason_to_halt(store, campaign):
        return []
    runs = _runs([trial for trial in _failed_after(store, campaign, -1) if _may_be_outage(trial)])
    numbers = [trial["number"] for run in runs if len(run) >= FAILURES_IN_A_ROW for trial in run]
    trials = store.select(["failed"], numbers) if numbers else []
    return [t for t in trials if all(attempt["state"] != "failed" for attempt in t["attempts"])]


def first_error(store: Store) -> str | None:
    """What went wrong first, if calculations have failed and none has ever succeeded."""
    reordered = store.where(state="failed", **{"failure.became": {"$exists": True}})
    if _last_success(store) >= 0 or store.trials.find_one(reordered, ["_id"]):
        return None
    first = next(
        store.find_trials(store.where(state="failed"), sort=[("number", 1)], limit=1), None
    )
    return first and f"every calculation so far has failed. {_describe_trial(first)}"


def describe(failure: FailureDocument) -> str:
    kept = f" (files in {failure['directory']})" if failure["directory"] else ""
    return f"{failure['message']}{kept}"


def _describe_trial(trial: TrialDocument) -> str:
    assert trial["failure"]
    return f"Trial {trial['number']}: {describe(trial['failure'])}"


def _last_success(store: Store) -> int:
    """By number, not by time: a long job that began before an outage says nothing of its end."""
    done = store.trials.find(store.where(state="done", imported=False), ["number"])
    latest = done.sort("number", -1).hint([("campaign", 1), ("number", 1)]).limit(1)
    return max((trial["number"] for trial in latest), default=-1)


def _failed_after(store: Store, campaign: CampaignDocument, number: int) -> list[TrialDocument]:
    query = store.where(
        state="failed", number={"$gt": number}, revision={"$gt": campaign["resumed_revision"]}
    )
    return sorted(store.find_trials(query, ["number", "failure"]), key=lambda t: t["number"])


def _may_be_outage(trial: TrialDocument) -> bool:
    return bool(trial["failure"] and trial["failure"]["cause"] not in FAULTS_OF_THE_PATTERN)


def _runs(failed: list[TrialDocument]) -> list[list[TrialDocument]]:
    """A trial that is still pending breaks a run, since failures tend to come back sooner."""
    runs = groupby(enumerate(failed), lambda entry: entry[1]["number"] - entry[0])
    return [[trial for _, trial in run] for _, run in runs]


def _longest_run(failed: list[TrialDocument]) -> list[TrialDocument]:
    return max(_runs(failed), key=len, default=[])


def _unlikely_run(store: Store, success: int) -> float:
    """An objective that has often failed between its successes may fail many times in a row."""
    earlier = store.where(state="failed", number={"$lt": success})
    earlier["failure.cause"] = {"$nin": FAULTS_OF_THE_PATTERN}
    failed = store.trials.count_documents(earlier)
    done = store.trials.count_documents(store.where(state="done", imported=False))
    return math.log(BY_CHANCE) / math.log(failed / (failed + done)) if failed and done else 0
