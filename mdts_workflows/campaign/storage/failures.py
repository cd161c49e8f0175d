"""Why trials failed."""

from collections import defaultdict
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
    first: dict[str, Document] = {}
    numbers: dict[str, list[int]] = defaultdict(list)
    failed = store.trials.find(store.where(state="failed"), ["number", "failure.cause"])
    for trial in failed:
        numbers[trial["failure"]["cause"]].append(trial["number"])
    examples = store.where(number={"$in": [min(each) for each in numbers.values()]})
    for trial in store.trials.find(examples, ["number", "failure"]):
        if trial["failure"]:  # else it has just been retried
            first[trial["failure"]["cause"]] = trial["failure"]
    groups = [
        FailureGroup(
            cause,
            len(each),
            sorted(each)[:NUMBERS_KEPT],
            first[cause]["message"],
            first[cause]["directory"],
        )
        for cause, each in numbers.items()
        if cause in first
    ]
    return sorted(groups, key=lambda group: (-group.count, group.cause))
