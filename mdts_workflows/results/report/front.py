"""The answer of several outputs: each against another, with the front and the limits."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from mdts_workflows.campaign.storage.leaders import LEADERS_KEPT
from mdts_workflows.campaign.storage.trial import Trial
from mdts_workflows.goals.base import Goal
from mdts_workflows.goals.limits import superlative
from mdts_workflows.goals.table import Table
from mdts_workflows.results.report.charts import (
    MOST_POINTS,
    Axis,
    Boxes,
    Chart,
    Layer,
    Line,
    numbers,
    thinned,
)
from mdts_workflows.results.report.colours import ACCENT, FAULT
from mdts_workflows.results.report.findings import Answer, Findings, Panel, note_of
from mdts_workflows.results.report.gallery import Gallery
from mdts_workflows.results.report.plots import Entries, approach_plot, trial_dots
from mdts_workflows.results.report.quantities import Quantity, counted

_RULED_OUT = "#fbefec"
NOISY = "The values are noisy: the dots are measurements, and the model's estimates chose the best."


def front_answer(found: Findings, gallery: Gallery) -> Answer:
    status, rows = found.status, found.front
    for trial in rows:
        gallery.add_trial(trial, "On the front", found.stated(trial))
    add_the_rest(found, gallery)
    behind = pd.Series(100 * found.goal.shortfall(found.table), found.numbers)
    approach = approach_plot(found.trace, behind, "Behind the front (%)", gallery.of_trial)
    note = "What a result would have to gain in every output, as a share of that output's range."
    columns = {"Trial": [str(trial.number) for trial in rows]}
    columns |= {each.title: [each.figure(t, "#.7g") for t in rows] for each in found.quantities}
    return Answer(
        "On the Pareto front",
        f"{len(status.front):,}",
        f"of {counted(status.done, 'result')}",
        found.found_after(status.front),
        front_panels(found, gallery.of_trial),
        [Panel("approach", "When the front was found", approach, note)],
        found.front_title("The front"),
        rows,
        columns,
    )


def add_the_rest(found: Findings, gallery: Gallery) -> None:
    """The other points of a front's plot: the best first, then those outside the limits."""
    on_front = {trial.number for trial in found.status.front}
    for trial in found.leaders:
        name = "On the front" if trial.number in on_front else "Beaten"
        gallery.add_trial(trial, name, found.stated(trial))
    outside = found.numbers[np.isinf(found.goal.shortfall(found.table))]
    for stored in found.store.numbered(
        outside[: LEADERS_KEPT - len(found.leaders)].tolist()
    ).values():
        trial = Trial.from_document(stored)
        gallery.add_trial(trial, "Outside the limits", found.stated(trial))


def front_panels(found: Findings, entries: Entries) -> list[Panel]:
    """One for each two sought outputs, and for the first against each that is only limited."""
    goal, named = found.goal, {quantity.output: quantity for quantity in found.quantities}
    limited = [(name, goal.outputs[0]) for name in goal.outputs if name not in goal.signs]
    count, is_partial = len(goal.signs), 0 < len(entries) < goal.complete(found.table).sum()
    note = note_of(
        {
            **dict.fromkeys(_extremes(found), True),
            f"The front is in {count} outputs, so a member may look beaten in two.": count > 2,
            f"The best {len(entries)} open; `mdts export` writes any.": is_partial,
            f"The other dots are a sample of {MOST_POINTS:,}.": len(found.done) > MOST_POINTS,
            NOISY: found.is_noisy,
        }
    )
    return [
        Panel(
            f"front-{number}",
            f"{named[up].heading} against {named[across].noun}",
            _front_plot(found, named[across], named[up], entries),
            "" if number else note,
        )
        for number, (across, up) in enumerate([*combinations(goal.signs, 2), *limited])
    ]


def _extremes(found: Findings) -> Iterator[str]:
    if found.status.front and not found.goal.is_single:
        for quantity, sign in zip(found.quantities, found.goal.signs.values(), strict=False):
            trial = (max if sign > 0 else min)(found.status.front, key=quantity.measured)
            word = superlative(sign).capitalize()
            yield f"{word} {quantity.stated(trial)}, in trial {trial.number}."


def _front_plot(found: Findings, x: Quantity, y: Quantity, entries: Entries) -> Chart:
    goal, table, across, up = found.goal, found.table, x.output, y.output
    is_front = np.isin(found.numbers, [trial.number for trial in found.status.front])
    is_feasible = goal.feasible(table)
    rows = pd.DataFrame({"x": table.column(across), "y": table.column(up), "number": found.numbers})
    outside = trial_dots(rows[goal.complete(table) & ~is_feasible], "outside the limits", entries)
    layers = [
        *_limits(goal, table, across, up),
        replace(outside, shape="ring", size=0.8 * outside.size),
        trial_dots(rows[is_feasible & ~is_front], "beaten", entries),
    ]
    if list(goal.signs) == [across, up]:
        # From the best of the first output: the steps bound all that the front beats.
        steps = thinned(rows[is_front].sort_values("x", ascending=goal.signs[across] < 0))
        layers.append(Line(numbers(steps["x"]), numbers(steps["y"]), "", ACCENT, steps=True))
    name = "the best" if goal.is_single else "the front"
    layers.append(trial_dots(rows[is_front], name, entries, is_marked=True))
    return Chart(layers, Axis(x.title), Axis(y.title))


def _limits(goal: Goal, table: Table, across: str, up: str) -> Iterator[Layer]:
    """Shades what is ruled out. The axes reach a limit that lies near the results, or cuts them."""
    name = "limit"
    for limit in (limit for limit in goal.limits if limit.output in (across, up)):
        values, is_across = table.column(limit.output), limit.output == across
        if np.isnan(values).all():
            continue
        least, most = np.nanmin(values), np.nanmax(values)
        low, high = limit.bounds(values)
        for bound, start, end in ((low, None, low), (high, high, None)):
            is_far = not 2 * least - most <= bound <= 2 * most - least
            if is_far and (bound < least if start is None else bound > most):
                continue
            shaded = Boxes(
                [None], [None], "", _RULED_OUT, is_backdrop=True, x_end=[None], y_end=[None]
            )
            if is_across:
                yield replace(shaded, x=[start], x_end=[end])
                yield Line([bound], [None], name, FAULT, dashed=True, spans="y")
            else:
                yield replace(shaded, y=[start], y_end=[end])
                yield Line([None], [bound], name, FAULT, dashed=True, spans="x")
            name = ""
