"""What the page's script can draw. These go to `chart.js` as JSON, field by field."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from mdts_workflows.results.report.colours import INK, shade

MOST_POINTS = 3000  # of one scatter; lines and stated figures use every trial
Numbers = Sequence[float | None]
Band = Sequence[tuple[float, float, Sequence[str]]]  # from, to, and ever shorter names


@dataclass(frozen=True)
class Axis:
    title: str = ""
    range: tuple[float, float] | None = None
    ticks: Sequence[tuple[float, str]] | None = None
    from_zero: bool = False
    whole: bool = False
    hidden: bool = False


@dataclass(frozen=True)
class Layer:
    """One with a `name` is in the legend. `notes` replace the caption that states x and y."""

    x: Numbers
    y: Numbers
    name: str = ""
    colour: str = INK
    notes: Sequence[str] | None = None
    is_backdrop: bool = False  # it is not pointed at, and the axes need not reach it


@dataclass(frozen=True)
class Dots(Layer):
    shape: Literal["dot", "ring", "square", "diamond", "tick"] = "dot"
    size: float = 7
    colours: Sequence[str] | None = None
    errors: Numbers | None = None
    trials: Sequence[int] | None = None
    opens: Sequence[int | None] | None = None  # entries of the gallery
    is_marked: bool = False  # the left and right keys skip the others
    at_top: bool = False
    kind: str = "dots"


@dataclass(frozen=True)
class Line(Layer):
    """None lifts the pen."""

    width: float = 1.2
    steps: bool = False
    dashed: bool = False
    fill: str | None = None
    is_read: bool = False  # its points can be pointed at
    spans: Literal["x", "y"] | None = None  # it is then a rule across the frame
    kind: str = "line"


@dataclass(frozen=True)
class Boxes(Layer):
    """A side that is None lies at the frame's edge."""

    x_end: Numbers = ()
    y_end: Numbers = ()
    colours: Sequence[str] | None = None
    texts: Sequence[str] | None = None
    positions: Sequence[int] | None = None
    kind: str = "boxes"


@dataclass(frozen=True)
class Labels(Layer):
    texts: Sequence[str] = ()
    centre: tuple[float, float] = (0, 0)  # which they keep away from
    kind: str = "labels"


@dataclass(frozen=True)
class Scale:
    """A colour bar, from pale at `low` to dark at `high`."""

    title: str
    low: str
    high: str
    colours: Sequence[str] = tuple(shade(step / 11) for step in range(12))


@dataclass(frozen=True)
class Chart:
    layers: Sequence[Layer]
    x: Axis
    y: Axis
    scale: Scale | None = None
    bands: Sequence[Band] = ()
    hint: str = ""
    equal: bool = False  # x and y to one scale
    has_sites: bool = False


def numbers(values: Any) -> list[float | None]:
    array = np.asarray(values, float)
    cells: list[float | None] = np.where(np.isfinite(array), array, np.array(None)).tolist()
    return cells


def thinned(rows: pd.DataFrame, most: int = MOST_POINTS) -> pd.DataFrame:
    return rows if len(rows) <= most else rows.iloc[np.linspace(0, len(rows) - 1, most, dtype=int)]


def dot_size(count: int) -> float:
    return 7 if count < 300 else 3.5
