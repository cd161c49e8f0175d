"""A campaign's state and best trials as tables, for the terminal and for notebooks."""

from collections.abc import Sequence
from html import escape

from mdts_workflows.campaign.control.ranking import ranking
from mdts_workflows.campaign.status import Status
from mdts_workflows.campaign.storage.failures import failures_by_cause
from mdts_workflows.campaign.storage.leaders import goal_of
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.campaign.storage.trial import Trial
from mdts_workflows.results.wording import (
    best_value,
    counts,
    duration,
    extreme,
    one_line,
    placement,
    rate,
)


def status_rows(store: Store, status: Status) -> list[tuple[str, str]]:
    budget = "" if status.budget is None else f" of a budget of {status.budget:,}"
    rows = [
        ("Campaign", status.name),
        ("State", status.state + (f": {one_line(status.reason, 300)}" if status.reason else "")),
        ("Progress", f"{status.spent - status.pending:,}{budget} finished"),
        ("Trials", counts(status)),
    ]
    if status.pending:
        rows.append(("Jobs", f"{status.running_jobs:,} running at the last step"))
    if status.trials_per_hour:
        rows.append(("Rate", rate(status.trials_per_hour)))
    if status.seconds_left:
        rows.append(("Time left", f"about {duration(status.seconds_left)}"))
    which = f", trial {status.best.number}" if status.best else ""
    rows.append((extreme(goal_of(store.campaign())).capitalize(), best_value(status) + which))
    for index, group in enumerate(failures_by_cause(store) if status.failed else ()):
        example = f"trial {group.numbers[0]}: {one_line(group.message, 200)}"
        rows.append(("" if index else "Failures", f"{group.count:,} × {group.cause} ({example})"))
    return rows


def ranking_table(store: Store, trials: Sequence[Trial]) -> list[tuple[str, ...]]:
    """A header, then a row for each trial. Columns with nothing in them are left out."""
    unit, problem = store.campaign()["unit"], store.physics()["problem"]
    columns = {
        "rank": [str(rank) for rank in range(1, len(trials) + 1)],
        "trial": [str(trial.number) for trial in trials],
        "estimate": ["" if t.estimate is None else f"{t.estimate:.8g}" for t in trials],
        f"value ({unit})" if unit else "value": [f"{trial.value:.8g}" for trial in trials],
        "±": ["" if t.uncertainty is None else f"{t.uncertainty:.2g}" for t in trials],
        "where": [placement(trial.labels, problem) for trial in trials],
        "labels": [one_line(" ".join(trial.labels)) for trial in trials],
    }
    shown = [[name, *cells] for name, cells in columns.items() if any(cells)]
    return list(zip(*shown, strict=True))


def campaign_html(name: str, store: Store | None) -> str:
    if store is None:
        return _html_table([("Campaign", name), ("State", "not yet run or submitted from here")])
    status = Status.of(store)
    best = _html_table(ranking_table(store, ranking(store, 5))) if status.best else ""
    return _html_table(status_rows(store, status)) + best


def _html_table(rows: Sequence[Sequence[str]]) -> str:
    lines = [
        "".join(f"<{tag} style='text-align:left'>{escape(cell)}</{tag}>" for cell in row)
        for row, tag in zip(rows, ["th", *["td"] * len(rows)], strict=False)
    ]
    return f"<table><tr>{'</tr><tr>'.join(lines)}</tr></table>"
