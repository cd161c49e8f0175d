"""A hull along one composition, over two, or seen from each element."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from mdts_workflows.results.report.charts import (
    Axis,
    Chart,
    Dots,
    Labels,
    Layer,
    Line,
    Scale,
    dot_size,
    numbers,
)
from mdts_workflows.results.report.colours import ACCENT, INK, MUTED, shade
from mdts_workflows.results.report.compositions import Range

FORMATION, ABOVE = "Formation energy (meV/atom)", "Above the hull (meV/atom)"
_PREDICTED = "#d9822b"


def edge_on(points: pd.DataFrame, within: Range, column: int) -> Chart:
    """Formation energy against one element's share.

    `points` has the diagram's `row`, `kind`, `fractions`, `formula`, `formation`, `above`, `note`
    and `entry` in the gallery.
    """
    points = points.assign(x=[row[column] for row in points["fractions"]], y=points["formation"])
    layers = _marks(points)
    if within.dimensions == 1:
        known = points[points["kind"] != "predicted"].drop_duplicates("x").sort_values("x")
        level = Line(
            numbers(known["x"]), numbers(known["y"] - known["above"]), "", ACCENT, width=1.6
        )
        layers.insert(0, level)
    element = within.diagram.elements[column]
    return Chart(layers, Axis(f"{element}'s share of the atoms"), Axis(FORMATION))


def from_above(points: pd.DataFrame, within: Range) -> Chart:
    """The lowest result at each composition, and the tie lines between the stable ones."""
    places = within.in_plane(np.stack(points["fractions"].tolist()))
    points = points.assign(x=places[:, 0], y=places[:, 1], is_known=points["kind"] != "predicted")
    points = points.sort_values("above").drop_duplicates(["formula", "is_known"])
    # A prediction is only worth its ink where it would change what the picture says.
    lowest = points[points["is_known"]].groupby("formula")["above"].min()
    points = points[points["is_known"] | ~(points["above"] > points["formula"].map(lowest))]
    diagram = within.diagram
    inside = within.holds(diagram.fractions)
    ties = {
        pair for facet in diagram.facets for pair in combinations(sorted(facet[inside[facet]]), 2)
    }
    ends = within.in_plane(diagram.fractions)[np.array(sorted(ties), int).reshape(-1, 2)]
    strokes = np.concatenate([ends, np.full((len(ends), 1, 2), np.nan)], axis=1).reshape(-1, 2)
    corners = within.in_plane(within.corners)
    around = corners[np.argsort(np.arctan2(*(corners - corners.mean(axis=0)).T))]
    outline = np.vstack([around, around[:1]])
    worst = points.loc[points["kind"] == "computed", "above"].max()
    layers = [
        Line(numbers(outline[:, 0]), numbers(outline[:, 1]), colour=MUTED),
        Line(numbers(strokes[:, 0]), numbers(strokes[:, 1]), "tie lines", ACCENT),
        *_marks(points, worst),
    ]
    margin = 0.09 * np.ptp(corners, axis=0).max()
    (left, bottom), (right, top) = corners.min(axis=0) - margin, corners.max(axis=0) + margin
    return Chart(
        layers,
        Axis(range=(left, right), hidden=True),
        Axis(range=(bottom, top), hidden=True),
        Scale(ABOVE, f"{worst:.3g}", "0") if worst > 0 else None,
        equal=True,
    )


def _marks(points: pd.DataFrame, palest: float = 0) -> list[Layer]:
    def dots(rows: pd.DataFrame, name: str, colour: str) -> Dots:
        opens = [None if pd.isna(entry) else int(entry) for entry in rows["entry"]]
        x, y = numbers(rows["x"]), numbers(rows["y"])
        return Dots(
            x, y, name, colour, rows["note"].tolist(), opens=opens, size=dot_size(len(rows))
        )

    computed, predicted, outside, stable = (
        points[points["kind"] == kind] for kind in ("computed", "predicted", "outside", "stable")
    )
    shades = [shade(round(0.8 - 0.8 * above / palest, 2)) for above in computed["above"] if palest]
    named = pd.concat([points[points["is_end"]], stable, outside]).drop_duplicates("formula")
    return [
        replace(
            dots(predicted, "predicted", _PREDICTED), shape="diamond", size=12 if palest else 8
        ),
        replace(dots(computed, "computed", MUTED), colours=shades or None),
        replace(dots(outside, "outside phase", INK), shape="square", size=9),
        replace(dots(stable, "ground state", shade(1)), size=10, is_marked=True),
        Labels(numbers(named["x"]), numbers(named["y"]), texts=named["formula"].tolist()),
    ]
