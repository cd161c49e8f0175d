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


def edge_on(points: pd.DataFrame, within: Range, column: int, cell: str) -> Chart:
    """Formation energy against one element's share, or against its number in the host's `cell`.

    `points` has `kind`, `fractions`, `formula`, `formation`, `above`, `is_end`, `note` and the
    `entry` in the gallery.
    """
    element, fractions = within.diagram.elements[column], np.stack(points["fractions"].tolist())
    across, up, atoms = f"{element}'s share of the atoms", FORMATION, np.ones(len(points))
    if within.fills_sites:  # so that the axis is the x of LiₓCoO₂, or a coverage
        across, up = f"{element} atoms in a {cell}", f"Formation energy (meV/{cell})"
        atoms = within.atoms_in_a_cell(fractions)
    points = points.assign(x=fractions[:, column] * atoms, y=points["formation"] * atoms)
    if within.fills_sites:
        points["note"] += [f"; {energy:.1f} meV/{cell}" for energy in points["y"]]
    points["level"] = points["y"] - points["above"] * atoms
    low, high = points["y"].min(), points["y"].max()
    span = high - low or 1
    if within.dimensions > 1:  # those without the element lie in a heap
        points.loc[points["x"] < 1e-9, "formula"] = None
    layers = _marks(points, (points["x"].mean(), high + span))
    if within.dimensions == 1:
        known = points[points["kind"] != "predicted"].drop_duplicates("x").sort_values("x")
        layers.insert(0, Line(numbers(known["x"]), numbers(known["level"]), "", ACCENT, width=1.6))
        low = min(low, known["level"].min())
    # With room under the lowest for its formula.
    return Chart(
        layers, Axis(across), Axis(up, (low - 0.16 * (high - low or 1), high + 0.06 * span))
    )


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
    worst = max(points.loc[points["kind"] == "computed", "above"], default=0)
    layers = [
        Line(numbers(outline[:, 0]), numbers(outline[:, 1]), colour=MUTED),
        Line(numbers(strokes[:, 0]), numbers(strokes[:, 1]), "tie lines", ACCENT),
        *_marks(points, tuple(corners.mean(axis=0)), worst),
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


def _marks(points: pd.DataFrame, centre: tuple[float, float], palest: float = 0) -> list[Layer]:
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
    named = named.dropna(subset="formula")
    return [
        replace(
            dots(predicted, "predicted", _PREDICTED), shape="diamond", size=12 if palest else 8
        ),
        replace(dots(computed, "computed", MUTED), colours=shades or None),
        replace(dots(outside, "outside phase", INK), shape="square", size=9),
        replace(dots(stable, "ground state", shade(1)), size=10, is_marked=True),
        Labels(
            numbers(named["x"]), numbers(named["y"]), texts=named["formula"].tolist(), centre=centre
        ),
    ]
