"""What `mdts status` and `mdts best` print."""

import json
import time
from collections.abc import Callable, Sequence

from mdts_workflows.campaign.status import Status
from mdts_workflows.campaign.store import Store
from mdts_workflows.campaign.trial import STATES, Document, Trial
from mdts_workflows.results.failures import failures_by_cause
from mdts_workflows.results.wording import best_value, counts, duration, one_line, rate

WATCH_SECONDS = 2


def status_text(store: Store, status: Status) -> str:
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
    rows.append(("Lowest" if status.goal == "min" else "Highest", best_value(status) + which))
    for index, group in enumerate(failures_by_cause(store) if status.failed else ()):
        example = f"trial {group.numbers[0]}: {one_line(group.message, 200)}"
        rows.append(("" if index else "Failures", f"{group.count:,} × {group.cause} ({example})"))
    return _aligned(rows)


def overview_text(statuses: Sequence[Status]) -> str:
    rows = [
        [
            status.name,
            status.state,
            *(f"{number:,}" for number in (status.done, status.pending, status.failed)),
            "-" if status.budget is None else f"{status.budget:,}",
            best_value(status),
        ]
        for status in statuses
    ]
    header = ["campaign", "state", "done", "pending", "failed", "budget", "best"]
    return _aligned([header, *rows], range(2, 6)) if rows else "There is no campaign yet."


def overview_json(statuses: Sequence[Status]) -> str:
    totals = {state: sum(getattr(status, state) for status in statuses) for state in STATES}
    return json.dumps({**totals, "campaigns": [status.as_dict() for status in statuses]})


def ranking_rows(trials: Sequence[Trial], unit: str) -> list[Document]:
    keys = ("number", "value", "uncertainty", "estimate", "labels")
    return [
        {"rank": rank, **{key: getattr(trial, key) for key in keys}, "unit": unit}
        for rank, trial in enumerate(trials, 1)
    ]


def ranking_text(trials: Sequence[Trial], unit: str) -> str:
    columns = {
        "rank": [str(rank) for rank in range(1, len(trials) + 1)],
        "trial": [str(trial.number) for trial in trials],
        "estimate": ["" if t.estimate is None else f"{t.estimate:.8g}" for t in trials],
        f"value ({unit})" if unit else "value": [f"{trial.value:.8g}" for trial in trials],
        "±": ["" if t.uncertainty is None else f"{t.uncertainty:.2g}" for t in trials],
        "labels": [one_line(" ".join(trial.labels)) for trial in trials],
    }
    shown = [[name, *cells] for name, cells in columns.items() if any(cells)]
    return _aligned(list(zip(*shown, strict=True)), range(len(shown) - 1))


def watch(look: Callable[[], tuple[str, bool]], in_place: bool) -> None:
    """Show what `look` returns until it says that all is over. Only changes are printed."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console, shown = Console(), None
    with Live(console=console, auto_refresh=False, redirect_stdout=False) as live:
        if not (in_place and console.is_terminal):
            live.stop()
        while True:
            text, is_over = look()
            if live.is_started:
                live.update(Text(text), refresh=True)
            elif text != shown:
                print(text, end="\n\n" if in_place else "\n", flush=True)
            shown = text
            if is_over:
                return
            time.sleep(WATCH_SECONDS)


def _aligned(rows: Sequence[Sequence[str]], numeric: Sequence[int] = ()) -> str:
    """Rich would wrap or cut the labels, which people copy from here."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.rjust(widths[index]) if index in numeric else cell.ljust(widths[index])
            for index, cell in enumerate(row)
        ).rstrip()
        for row in rows
    )
