"""Trials as flat rows, which the database filters and sorts."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pymongo.errors import OperationFailure

from mdts_workflows.campaign.store import Store
from mdts_workflows.campaign.trial import STATES, Document
from mdts_workflows.errors import InputError, suggest

# Column: field of the trial's document. Counts of labels and properties are columns too.
FIELDS = {
    **{name: name for name in ("number", "state", "value", "uncertainty", "labels")},
    "predicted": "prediction.mean",
    "predicted_std": "prediction.std",
    **{name: name for name in ("imported", "seconds", "started_at", "finished_at", "fw_id")},
    "cause": "failure.cause",
    "error": "failure.message",
}
_GROUPS = ("composition", "properties")
_SCALAR_PROPERTIES = {
    "$filter": {
        "input": {"$objectToArray": "$properties"},
        "cond": {"$not": {"$in": [{"$type": "$$this.v"}, ["array", "object"]]}},
    }
}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def in_state(store: Store, state: str | None) -> Document:
    if state is not None and state not in STATES:
        raise InputError(f"there is no state '{state}'; {suggest(state, STATES)}")
    return store.where(state=state) if state else store.where()


def read_columns(
    store: Store,
    state: str | None = None,
    where: Mapping[str, Any] | None = None,
    sort: str | Sequence[str] = "number",
    limit: int | None = None,
) -> dict[str, list[Any]]:
    """Labels are joined by spaces. A property that is a list or a mapping is left out."""
    if limit is not None and limit < 1:
        raise InputError(f"limit: must be 1 or more, not {limit}")
    order = _order([sort] if isinstance(sort, str) else sort)
    pipeline: list[Document] = [
        {"$match": {"$and": [in_state(store, state), _conditions(where or {})]}},
        *([] if order == {"number": 1} else [{"$set": {"gap": _lacks(next(iter(order)))}}]),
        {"$sort": order if order == {"number": 1} else {"gap": 1, **order}},
        *([{"$limit": int(limit)}] if limit else []),
        {
            "$project": {
                "_id": False,
                # An array travels and decodes faster than a document with the names in it.
                "row": [f"${field}" for field in FIELDS.values()],
                "composition": True,
                "properties": {"$arrayToObject": _SCALAR_PROPERTIES},
            }
        },
    ]
    rows, groups = [], []
    labels = list(FIELDS).index("labels")
    try:
        for trial in store.trials.aggregate(pipeline, allowDiskUse=True, batchSize=5000):
            trial["row"][labels] = " ".join(trial["row"][labels])
            rows.append(trial.pop("row"))
            groups.append(trial)
    except OperationFailure as error:
        if not where:
            raise
        raise InputError(f"where: {(error.details or {}).get('errmsg', error)}") from None
    columns = {name: [row[index] for row in rows] for index, name in enumerate(FIELDS)}
    for group, absent in zip(_GROUPS, (0, None), strict=True):
        for key in sorted({key for trial in groups for key in trial[group]}):
            columns[f"{group}.{key}"] = [trial[group].get(key, absent) for trial in groups]
    return columns


def write_csv(path: Path, columns: Mapping[str, Iterable[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*map(_inert, columns.values()), strict=True))


def _inert(cells: Iterable[Any]) -> list[Any]:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe leads."""
    return [
        f"'{cell}"
        if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
        else cell
        for cell in cells
    ]


def _field(column: str) -> str:
    """A column's name, or any field of the document, so that a typing error matches nothing."""
    from mdts_workflows.campaign.trial import new_trial

    known = [*FIELDS, *new_trial("", 0, [], "")]
    if column.partition(".")[0] not in known:
        raise InputError(f"there is no column '{column}'; {suggest(column, known)}")
    return FIELDS.get(column, column)


def _conditions(where: Mapping[str, Any]) -> Document:
    conditions: Document = {}
    for key, condition in where.items():
        if key in ("$and", "$or", "$nor"):
            conditions[key] = [_conditions(part) for part in condition]
        else:
            conditions[key if key.startswith("$") else _field(key)] = condition
    return conditions


def _order(columns: Sequence[str]) -> dict[str, int]:
    order = {_field(name.removeprefix("-")): -1 if name[:1] == "-" else 1 for name in columns}
    return order if "number" in order else {**order, "number": 1}


def _lacks(field: str) -> Document:
    """MongoDB sorts null first, but a trial with no value is not the lowest."""
    return {"$eq": [{"$ifNull": [f"${field}", None]}, None]}
