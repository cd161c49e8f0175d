"""The report's figures, as the JSON that plotly.js draws."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from mdts_workflows.arrays import Floats
from mdts_workflows.campaign.storage.trial import Document, Trial
from mdts_workflows.results.report.colours import ACCENT, FAULT, INK, MUTED, paler, shade
from mdts_workflows.results.wording import time_unit

MOST_POINTS = 3000  # of one scatter; lines and stated figures use every trial
TREE_LEVELS = 8
_TRIAL_HOVER = "trial %{customdata}<br>%{y:.7g}<extra></extra>"


def trace_plot(trace: pd.DataFrame, quantity: str, against_time: bool) -> Document:
    unit, length = time_unit(trace["elapsed"].max())
    trace = trace.assign(x=trace["elapsed"] / length if against_time else trace["evaluation"])
    done, failed = trace[trace["value"].notna()], _thinned(trace[trace["value"].isna()], 150)
    records = done[done["best"] != done["best"].shift()]
    steps = pd.concat([records, trace.tail(1)])
    size = 7 if len(done) < 300 else 4
    data = [
        _dots(_thinned(done), "each result", {"color": MUTED, "size": size, "opacity": 0.7}),
        _line(steps["x"], steps["best"], "best so far", color=ACCENT, width=2.5, shape="hv"),
        _dots(_thinned(records), "", {"color": ACCENT, "size": 8}) | {"showlegend": False},
    ]
    if len(failed):
        marker = {"color": FAULT, "symbol": "line-ns-open", "size": 9, "opacity": 0.7}
        rug = {"yaxis": "y2", "hovertemplate": "trial %{customdata} failed<extra></extra>"}
        data.append(_dots(failed.assign(value=0.98), "failed", marker) | rug)
    across = f"Time since the first calculation began ({unit})" if against_time else "Evaluations"
    figure = _figure(data, across, quantity)
    figure["layout"]["xaxis"]["rangemode"] = "tozero"
    figure["layout"]["yaxis2"] = {"overlaying": "y", "range": [0, 1], "visible": False}
    return figure


def parity_plot(predicted: pd.DataFrame, quantity: str) -> Document:
    shown = _thinned(predicted, MOST_POINTS // 2)
    ends = [predicted["value"].min(), predicted["value"].max()]
    scale = {"title": {"text": "Trial"}, "thickness": 10, "outlinewidth": 0}
    dots = {
        "x": _numbers(shown["value"]),
        "y": _numbers(shown["predicted"]),
        "mode": "markers",
        "showlegend": False,
        "marker": {
            "color": shown["number"].tolist(),
            "colorscale": [[0, "#c3d3e6"], [1, "#0d3b75"]],
            "colorbar": scale,
            "size": 7 if len(shown) < 300 else 4,
        },
        "hovertemplate": "trial %{marker.color}<br>predicted %{y:.6g}<br>computed %{x:.6g}"
        "<extra></extra>",
    }
    if len(shown) < 300:
        deviations = _numbers(shown["predicted_std"])
        dots["error_y"] = {"array": deviations, "color": "#ccd5de", "thickness": 1, "width": 0}
    agreement = _line(ends, ends, "exact agreement", color=INK, width=1, dash="dash")
    return _figure(
        [agreement, dots], f"Computed {quantity[0].lower()}{quantity[1:]}", "Predicted beforehand"
    )


def spectra_plot(best: Trial, worst: Trial) -> Document:
    def curve(trial: Trial, key: str, name: str, **line: Any) -> Document:
        return _line(trial.properties["frequencies"], trial.properties[key], name, **line)

    lead = curve(best, "lead_transmission", "pure lead", color=MUTED, width=1.2)
    data = [lead | {"fill": "tozeroy", "fillcolor": "#edf0f3"}]
    if worst.number != best.number:
        data.append(curve(worst, "transmission", f"worst (trial {worst.number})", color="#d9822b"))
    data.append(curve(best, "transmission", f"best (trial {best.number})", color=ACCENT, width=2.5))
    figure = _figure(
        [{**each, "hoverinfo": "x+y"} for each in data], "Frequency (THz)", "Transmission"
    )
    figure["layout"]["hovermode"] = "x"
    return figure


def sites_plot(
    shares: Floats, names: Sequence[str], colours: Mapping[str, str], across: str
) -> Document:
    """`colours` has the labels in the order of the columns of `shares`."""
    data = [
        {
            "type": "bar",
            "x": list(names),
            "y": column.round(3).tolist(),
            "name": _text(label),
            "marker": {"color": colour, "line": {"width": 0}},
            "hoverinfo": "x+y+name",
        }
        for (label, colour), column in zip(colours.items(), shares.T, strict=True)
    ]
    figure = _figure(data, across, "Share of the best")
    figure["layout"] |= {"barmode": "stack", "bargap": 0.12 if len(names) < 100 else 0}
    figure["layout"]["xaxis"] |= {"type": "category", "tickangle": 0, "nticks": 20}
    figure["layout"]["yaxis"] |= {"tickformat": ".0%", "range": [0, 1]}
    return figure


def tree_plot(tree: Document, levels: Sequence[str], sign: float) -> Document:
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
    colours, colour_bar = _shades([node["best"] for node in nodes], sign)
    bars = {
        "type": "bar",
        "orientation": "h",
        "base": starts,
        "x": [node["visits"] for node in nodes],
        "y": [len(node["path"]) for node in nodes],
        "text": [_text(node["path"][-1]) for node in nodes],
        "textposition": "inside",
        "insidetextanchor": "middle",
        "textangle": 0,
        "textfont": {"color": "white"},
        "hovertext": [_node_note(node) for node in nodes],
        "hoverinfo": "text",
        "marker": {"color": colours, "line": {"color": "white", "width": 1}},
    }
    figure = _figure([bars, colour_bar], "Visits", "")
    rows = list(range(1, max(len(node["path"]) for node in nodes) + 1))
    figure["layout"] |= {"bargap": 0.04, "uniformtext": {"minsize": 10, "mode": "hide"}}
    figure["layout"] |= {"barmode": "overlay", "showlegend": False}
    figure["layout"]["yaxis"] |= {"tickvals": rows, "ticktext": list(levels[: len(rows)])}
    figure["layout"]["yaxis"] |= {"autorange": "reversed", "showgrid": False, "showline": False}
    return figure


def workers_plot(edges: Floats, busy: Floats, parallel: int) -> Document:
    """`busy` is the mean number of calculations between each two of `edges`, in seconds."""
    unit, length = time_unit(edges[-1])
    heights = np.append(busy, busy[-1]).round(3)
    line = _line(edges / length, heights, "calculating", color=ACCENT, width=1, shape="hv")
    data = [line | {"fill": "tozeroy", "fillcolor": "#bcd2ec", "hoverinfo": "x+y"}]
    ends = [0, edges[-1] / length]
    data.append(_line(ends, [parallel] * 2, "allowed at once", color=INK, width=1, dash="dash"))
    return _figure(data, f"Time since the first calculation began ({unit})", "Calculations")


def _figure(data: list[Document], across: str, up: str) -> Document:
    axes = {"xaxis": {"title": {"text": _text(across)}}, "yaxis": {"title": {"text": _text(up)}}}
    return {"data": data, "layout": axes}


def _line(x: Any, y: Any, name: str, **line: Any) -> Document:
    points = {"x": _numbers(x), "y": _numbers(y)}
    return {**points, "name": name, "mode": "lines", "line": line, "hoverinfo": "skip"}


def _dots(rows: pd.DataFrame, name: str, marker: Document) -> Document:
    return {
        "x": _numbers(rows["x"]),
        "y": _numbers(rows["value"]),
        "customdata": rows["number"].tolist(),
        "name": name,
        "mode": "markers",
        "marker": marker,
        "hovertemplate": _TRIAL_HOVER,
    }


def _shades(values: Sequence[float | None], sign: float) -> tuple[list[str], Document]:
    """Darker is better. Plotly's own scales flood the console when the bars have text."""
    known = [value for value in values if value is not None] or [0.0]
    low, high = min(known), max(known)

    def colour(share: float) -> str:
        return shade(0.5 + sign * (share - 0.5))

    marker = {
        "color": [low, high],
        "colorscale": [[step / 20, colour(step / 20)] for step in range(21)],
        "colorbar": {"title": {"text": "Best below"}, "thickness": 10, "outlinewidth": 0},
    }
    bar = {"x": [None, None], "y": [None, None], "mode": "markers", "marker": marker}
    return [
        paler(FAULT) if v is None else colour((v - low) / (high - low or 1)) for v in values
    ], bar


def _node_note(node: Document) -> str:
    values = "" if node["best"] is None else f"<br>best {node['best']:.6g}, mean {node['mean']:.6g}"
    return f"{_text(' '.join(node['path']))}<br>{node['visits']:,} visits{values}"


def _thinned(rows: pd.DataFrame, most: int = MOST_POINTS) -> pd.DataFrame:
    return rows if len(rows) <= most else rows.iloc[np.linspace(0, len(rows) - 1, most, dtype=int)]


def _numbers(values: Any) -> list[float | None]:
    return [value if np.isfinite(value) else None for value in np.asarray(values, float).tolist()]


def _text(text: str) -> str:
    """Plotly reads tags and links in its labels."""
    return escape(text, quote=False)
