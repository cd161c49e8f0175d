"""Stopping a campaign that would only spend its budget on failures."""

from mdts_workflows.campaign.storage.documents import CampaignDocument
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.evaluation.calculation import FailureDocument

FAILURES_IN_A_ROW = 5


def reason_to_halt(store: Store, campaign: CampaignDocument) -> str | None:
    """Worked out afresh each step, so a success that was still running lifts it."""
    since_resumed = store.where(revision={"$gt": campaign["resumed_revision"]})
    latest = list(
        store.trials.find({**since_resumed, "state": {"$in": ["done", "failed"]}}, ["failure"])
        .sort("revision", -1)
        .hint([("campaign", 1), ("revision", 1)])
        .limit(FAILURES_IN_A_ROW)
    )
    failures = [trial["failure"] for trial in latest if trial["failure"]]
    if len(failures) < FAILURES_IN_A_ROW:
        return None
    if all(failure["retry"] for failure in failures):
        return f"the workers failed {len(failures)} trials in a row: {describe(failures[0])}"
    return first_error(store)


def first_error(store: Store) -> str | None:
    """What went wrong first, if calculations have failed and none has ever succeeded."""
    if store.trials.find_one(store.where(state="done", imported=False), ["_id"]):
        return None
    first = store.trials.find_one(store.where(state="failed"), sort=[("number", 1)])
    if first is None:
        return None
    cause = describe(first["failure"])
    return f"every calculation so far has failed. Trial {first['number']}: {cause}"


def describe(failure: FailureDocument) -> str:
    kept = f" (files in {failure['directory']})" if failure["directory"] else ""
    return f"{failure['message']}{kept}"
