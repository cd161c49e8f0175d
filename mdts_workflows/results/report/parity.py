"""What the model expected, against what was then computed."""

import pandas as pd

from mdts_workflows.results.report.charts import (
    MOST_POINTS,
    Axis,
    Chart,
    Dots,
    Line,
    Scale,
    dot_size,
    numbers,
    thinned,
)
from mdts_workflows.results.report.colours import shade
from mdts_workflows.results.report.findings import Panel
from mdts_workflows.results.report.quantities import Quantity

_MOST_BARS = 300


def parity_panels(rows: pd.DataFrame, quantity: Quantity) -> list[Panel]:
    """From `value`, `predicted` and `predicted_std`, by rising `number`."""
    rows = rows.dropna(subset=["value", "predicted"])
    if not len(rows):
        return []
    errors = (rows["predicted"] - rows["value"]).abs()
    mean = f"{errors.mean():.3g} {quantity.unit}".strip()
    note = (
        f"Over {len(rows):,} predictions the mean absolute error is {mean}, and "
        f"{(errors <= 2 * rows['predicted_std']).mean():.0%} of the results lie within two "
        f"predicted standard deviations.{' Bars show one.' * (len(rows) < _MOST_BARS)}"
    )
    title = "Predictions against what was then computed"
    return [Panel("parity", title, _plot(rows, quantity.title), note)]


def _plot(predicted: pd.DataFrame, title: str) -> Chart:
    shown = thinned(predicted, MOST_POINTS // 2)
    ends = numbers([predicted["value"].min(), predicted["value"].max()])
    trials = shown["number"].tolist()
    dots = Dots(
        numbers(shown["value"]),
        numbers(shown["predicted"]),
        size=dot_size(len(shown)),
        colours=[shade(round((n - trials[0]) / (trials[-1] - trials[0] or 1), 2)) for n in trials],
        errors=numbers(shown["predicted_std"]) if len(shown) < _MOST_BARS else None,
        trials=trials,
    )
    return Chart(
        [Line(ends, ends, "exact agreement", dashed=True), dots],
        Axis(f"{title}, computed"),
        Axis("Predicted beforehand"),
        Scale("Trial", str(trials[0]), f"{trials[-1]:,}"),
    )
