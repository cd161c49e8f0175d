"""Charts of how the search went."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from mdts_workflows.arrays import Floats
from mdts_workflows.campaign.storage.trial import Document, Trial
from mdts_workflows.results.report.charts import (
    MOST_POINTS,
    Axis,
    Boxes,
    Chart,
    Dots,
    Layer,
    Line,
    Scale,
    dot_size,
    numbers,
    thinned,
)
from mdts_workflows.results.report.colours import ACCENT, FAULT, MUTED, paler, shade
from mdts_workflows.results.wording import time_unit

TREE_LEVELS = 8
Entries = Mapping[int, int]  # by trial: its place in the gallery


def trial_dots(rows: pd.DataFrame, name: str, entries: Entries, is_marked: bool = False) -> Dots:
    """Of the columns `x`, `y` and `number`. Thinning spares the trials that open a structure."""
    opens = rows["number"].isin(list(entries))
    rows = pd.concat([thinned(rows[~opens], MOST_POINTS - opens.sum()), rows[opens]])
    trials = rows["number"].tolist()
    return Dots(
        *(numbers(rows["x"]), numbers(rows["y"]), name, ACCENT if is_marked else MUTED),
        size=9 if is_marked and len(rows) < 300 else dot_size(len(rows)),
        trials=trials,
        opens=[entries.get(number) for number in trials],
        is_marked=is_marked,
    )


def trace_plot(trace: pd.DataFrame, title: str, entries: Entries, against_time: bool) -> Chart:
    unit, length = time_unit(trace["elapsed"].max())
    across = trace["elapsed"] / length if against_time else trace["evaluation"]
    trace = trace.assign(x=across, y=trace["value"])
    done = trace[trace["value"].notna()]
    is_record = done["best"].notna() & (done["best"] != done["best"].shift())
    steps = pd.concat([done[is_record], trace.tail(1)])
    best = Line(
        numbers(steps["x"]), numbers(steps["best"]), "best so far", ACCENT, width=2.5, steps=True
    )
    layers = [
        trial_dots(done[~is_record], "each result", entries),
        best,
        trial_dots(done[is_record], "", entries, is_marked=True),
        _failures(trace),
    ]
    x = Axis(
        _since(unit) if against_time else "Evaluations", from_zero=True, whole=not against_time
    )
    return Chart(layers, x, Axis(title))


def approach_plot(trace: pd.DataFrame, behind: pd.Series, title: str, entries: Entries) -> Chart:
    """When the members of a front were found. `behind` is by trial, and 0 for those."""
    trace = trace.assign(x=trace["evaluation"], y=trace["number"].map(behind[np.isfinite(behind)]))
    layers = [
        trial_dots(trace[trace["y"] > 0], "beaten", entries),
        trial_dots(trace[trace["y"] == 0], "unbeaten", entries, is_marked=True),
        _failures(trace),
    ]
    return Chart(layers, Axis("Evaluations", from_zero=True, whole=True), Axis(title))


def spectra_plot(best: Trial, worst: Trial) -> Chart:
    def curve(trial: Trial, key: str, name: str, colour: str, fill: str | None = None) -> Line:
        points = (numbers(trial.properties[each]) for each in ("frequencies", key))
        return Line(next(points), next(points), name, colour, width=1.8, fill=fill, is_read=True)

    layers = [curve(best, "lead_transmission", "pure lead", MUTED, "#edf0f3")]
    if worst.number != best.number:
        layers.append(curve(worst, "transmission", f"worst (trial {worst.number})", "#d9822b"))
    layers.append(curve(best, "transmission", f"best (trial {best.number})", ACCENT))
    return Chart(
        layers, Axis("Frequency (THz)", from_zero=True), Axis("Transmission", from_zero=True)
    )


def tree_plot(tree: Document, levels: Sequence[str], sign: float) -> Chart:
    """Each node lies under its parent, as wide as its visits. `levels` names the rows.

    `sign` is the goal's, for the nodes' values.
    """
    nodes = [node for node in tree["top"] if 0 < len(node["path"]) <= TREE_LEVELS]
    nodes.sort(key=lambda node: node["path"])
    starts: list[int] = []
    next_free: dict[tuple[str, ...], int] = {(): 0}
    for node in nodes:
        path = tuple(node["path"])
        starts.append(start := next_free[path[:-1]])
        next_free |= {path: start, path[:-1]: start + node["visits"]}
    known = [node["best"] for node in nodes if node["best"] is not None] or [0.0]
    worst, best = (end(known, key=lambda value: sign * value) for end in (min, max))
    depths = np.array([len(node["path"]) for node in nodes])
    boxes = Boxes(
        starts,
        numbers(depths - 0.5),
        x_end=[start + node["visits"] for start, node in zip(starts, nodes, strict=True)],
        y_end=numbers(depths + 0.5),
        colours=[
            paler(FAULT) if n["best"] is None else shade((n["best"] - worst) / (best - worst or 1))
            for n in nodes
        ],
        texts=[node["path"][-1] for node in nodes],
        notes=[_node_note(node) for node in nodes],
    )
    rows = list(enumerate(levels[: depths.max()], 1))
    return Chart(
        [boxes],
        Axis("Visits", (0, next_free[()]), whole=True),
        Axis("", (len(rows) + 0.5, 0.5), rows),
        Scale("Best below", f"{worst:.5g}", f"{best:.5g}"),
    )


def workers_plot(edges: Floats, busy: Floats, parallel: int) -> Chart:
    """`busy` is the mean number of calculations between each two of `edges`, in seconds."""
    unit, length = time_unit(edges[-1])
    times, heights = numbers(edges / length), numbers(np.append(busy, busy[-1]).round(3))
    layers = [
        Line(times, heights, "calculating", ACCENT, steps=True, fill="#bcd2ec", is_read=True),
        Line([0, times[-1]], [parallel] * 2, "allowed at once", dashed=True),
    ]
    return Chart(layers, Axis(_since(unit), from_zero=True), Axis("Calculations", from_zero=True))


def _since(unit: str) -> str:
    return f"Time since the first calculation began ({unit})"


def _failures(trace: pd.DataFrame) -> Layer:
    failed = thinned(trace[trace["value"].isna()], 150)
    return Dots(
        *(numbers(failed["x"]), [None] * len(failed), "failed", FAULT),
        shape="tick",
        trials=failed["number"].tolist(),
        at_top=True,
    )


def _node_note(node: Document) -> str:
    values = "" if node["best"] is None else f"; best {node['best']:.6g}, mean {node['mean']:.6g}"
    return f"{' '.join(node['path'])}: {node['visits']:,} visits{values}"
