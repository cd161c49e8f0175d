"""Why trials failed."""

from dataclasses import dataclass

from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.campaign.storage.trial import Document

NUMBERS_KEPT = 10


@dataclass(frozen=True)
class FailureGroup:
    """The trials that failed of one cause: the first few numbers, and the first one's error."""

    cause: str
    count: int
    numbers: list[int]
    message: str
    directory: str | None


def failures_by_cause(store: Store) -> list[FailureGroup]:
    """The commonest cause first."""
    first = {"$top": {"sortBy": {"number": 1}, "output": "$failure"}}
    numbers = {"$minN": {"input": "$number", "n": NUMBERS_KEPT}}
    pipeline: list[Document] = [
        {"$match": store.where(state="failed")},
        {"$group": {"_id": "$failure.cause", "n": {"$sum": 1}, "numbers": numbers, "first": first}},
        {"$sort": {"n": -1, "_id": 1}},
    ]
    return [
        FailureGroup(g["_id"], g["n"], g["numbers"], g["first"]["message"], g["first"]["directory"])
        for g in store.trials.aggregate(pipeline)
    ]
