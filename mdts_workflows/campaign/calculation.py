"""Computing one job's trials on a worker, each result written to disk first."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path

import bson
from bson.errors import BSONError

from mdts_workflows.campaign.journal import append, read_journal, trial_directory
from mdts_workflows.campaign.physics import MAX_BYTES, Physics
from mdts_workflows.campaign.trial import NO_RESULT, Document
from mdts_workflows.objectives.evaluator import Evaluator

# Forcing a result onto the disk takes milliseconds: not worth it for one that took less than this.
WORTH_SYNCING_SECONDS = 0.5
EVALUATORS_KEPT = 4

# A launcher runs job after job, and starting an evaluator for each would cost seconds.
_evaluators: OrderedDict[str, Evaluator] = OrderedDict()


def evaluator_for(key: str, physics: Callable[[], Physics], env: Document) -> Evaluator:
    key = f"{key} {env}"
    if key not in _evaluators:
        found = physics()
        _evaluators[key] = Evaluator(found["problem"], found["objective"], env)
    _evaluators.move_to_end(key)
    if len(_evaluators) > EVALUATORS_KEPT:
        _evaluators.popitem(last=False)[1].close()
    return _evaluators[key]


def close_evaluators() -> None:
    while _evaluators:
        _evaluators.popitem()[1].close()


def compute_each(
    trials: list[Document], evaluator: Evaluator, journal: Path, known_files: dict[str, str]
) -> Iterator[tuple[Document, Document]]:
    for trial in trials:
        result = _left_by_lost_job(trial) or calculate(trial, evaluator, journal, known_files)
        append(journal, {"trial": trial["_id"], "result": result}, sync=is_costly(result))
        yield trial, result


def is_costly(result: Document) -> bool:
    return bool(result["finished_at"] - result["started_at"] > WORTH_SYNCING_SECONDS)


def calculate(
    trial: Document, evaluator: Evaluator, journal: Path, known_files: dict[str, str]
) -> Document:
    earlier = [Path(attempt["directory"]) for attempt in _cut_short(trial)]
    previous = next((folder for folder in earlier if folder.is_dir()), None)
    started = time.time()
    directory = trial_directory(journal, trial["number"])
    result = evaluator.evaluate(trial["labels"], directory, previous, known_files)
    if fault := _why_unstorable(result):
        failure = {"cause": "unstorable", "message": fault, "directory": None, "retry": False}
        result = {**NO_RESULT, "failure": failure}
    return {**result, "started_at": started, "finished_at": time.time()}


def _why_unstorable(result: Document) -> str | None:
    try:
        size = len(bson.encode(result))
    except (BSONError, OverflowError, ValueError) as error:
        return f"MongoDB cannot store the result: {error}"
    if size > MAX_BYTES / 2:
        return f"the result takes {size / 1e6:.0f} MB; at most {MAX_BYTES / 2e6} MB are stored"
    return None


def _cut_short(trial: Document) -> Iterator[Document]:
    """The trial's attempts that never finished, latest first, back to the last one that did."""
    for attempt in reversed(trial["attempts"]):
        if attempt["state"] == "done" or (attempt["failure"] and not attempt["failure"]["retry"]):
            return
        if "journal" in attempt:
            yield attempt


def _left_by_lost_job(trial: Document) -> Document | None:
    """A result in a directory that this worker sees and the controller did not."""
    for attempt in _cut_short(trial):
        journal = read_journal(attempt["journal"])
        result = journal and journal.results.get(trial["_id"])
        was_refused = attempt["failure"] and attempt["failure"]["cause"] != "lost"
        if result and not result["failure"] and not was_refused:
            return result
    return None
