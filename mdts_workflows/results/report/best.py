"""The answer of a goal with one best result."""

import numpy as np

from mdts_workflows.results.report.charts import MOST_POINTS
from mdts_workflows.results.report.findings import Answer, Findings, Panel, note_of
from mdts_workflows.results.report.front import add_the_rest, front_panels
from mdts_workflows.results.report.gallery import Gallery
from mdts_workflows.results.report.plots import trace_plot
from mdts_workflows.results.wording import extreme

_MOST_TRIALS = 10
_NOISY = (
    "The values are noisy. The line follows the luckiest measurement; the ranking follows the "
    "model's estimates."
)


def best_answer(found: Findings, gallery: Gallery) -> Answer:
    quantity, best = found.quantities[0], found.leaders[0]
    for rank, trial in enumerate(found.leaders[:_MOST_TRIALS], 1):
        gallery.add_trial(trial, "Best" if rank == 1 else f"Rank {rank}", found.stated(trial))
    if len(found.quantities) > 1:
        add_the_rest(found, gallery)
    rows = found.leaders[:_MOST_TRIALS]
    columns = {"Rank": [str(rank) for rank in range(1, len(rows) + 1)]}
    columns["Trial"] = [str(trial.number) for trial in rows]
    if found.is_noisy:
        columns["Estimate"] = [f"{trial.estimate:#.7g}" for trial in rows]
    columns |= {each.title: [each.figure(t, "#.7g") for t in rows] for each in found.quantities}
    if not found.is_noisy:
        gaps = (quantity.measured(trial) - quantity.measured(best) for trial in rows[1:])
        columns["From the best"] = ["", *(f"{gap:+.3g}" for gap in gaps)]
    sample = f"The dots are an even sample of {MOST_POINTS:,} results. The line uses all."
    note = note_of(
        {
            sample: len(found.done) > MOST_POINTS,
            _NOISY: found.is_noisy,
            "The line follows only results within the limits.": found.goal.limits,
        }
    )
    heading = f"{extreme(found.goal).capitalize()} {quantity.noun}"
    by_count, by_time = (
        trace_plot(found.trace, quantity.title, gallery.of_trial, against_time)
        for against_time in (False, True)
    )
    median = np.nanmedian(found.table.column(quantity.output))
    return Answer(
        heading + " within the limits" * bool(found.goal.limits) + ", estimated" * found.is_noisy,
        quantity.figure(best) if best.estimate is None else f"{best.estimate:.7g}",
        quantity.unit,
        f"trial {best.number}, {found.found_after([best])}; the median is {median:.5g}",
        [
            Panel("trace", f"{heading} against evaluations", by_count, note),
            *front_panels(found, gallery.of_trial),
        ],
        [Panel("time", f"{heading} against time", by_time)],
        f"The best {len(rows)}" if len(rows) > 1 else "The best",
        rows,
        columns,
    )
