"""The voltage curve of each host that takes up the working ion."""

from itertools import pairwise

from mdts_workflows.goals.hull import Hull
from mdts_workflows.goals.voltage import VoltageCurve, voltage_curves
from mdts_workflows.results.report.charts import Axis, Chart, Dots, Line
from mdts_workflows.results.report.colours import ACCENT
from mdts_workflows.results.report.findings import Findings, Panel, note_of
from mdts_workflows.results.report.plots import Entries
from mdts_workflows.results.report.quantities import subscript

_MOST_HOSTS = 6


def voltage_panels(found: Findings, goal: Hull, entries: Entries) -> list[Panel]:
    """Of many hosts, those that are filled the furthest."""
    if not goal.working_ion:
        return []
    curves = voltage_curves(goal, found.table, found.numbers.tolist())
    panels = []
    for count, curve in enumerate(sorted(curves, key=lambda c: -c.capacities[-1])[:_MOST_HOSTS]):
        note = note_of(
            {
                "At 0 K, between the orderings of this lattice.": True,
                f"The mean is {curve.average:.3f} V, over {curve.capacities[-1]:.0f} mAh/g.": True,
                f"{_MOST_HOSTS} of {len(curves)} hosts are shown.": len(curves) > _MOST_HOSTS,
            }
        )
        title = f"The voltage of {curve.ion} in {subscript(curve.host)}"
        panels.append(Panel(f"voltage-{count}", title, _plot(curve, entries), note))
    return panels


def _plot(curve: VoltageCurve, entries: Entries) -> Chart:
    """Each ground state is a dot in the middle of its step."""
    around = list(pairwise([curve.voltages[0], *curve.voltages, curve.voltages[-1]]))
    notes = [
        f"{subscript(formula)}, trial {trial}: x = {x:.3g}, "
        + " to ".join(dict.fromkeys(f"{volts:.3f} V" for volts in step))
        for formula, trial, x, step in zip(
            curve.formulas, curve.trials, curve.x, around, strict=True
        )
    ]
    opens = [entries.get(trial) for trial in curve.trials]
    layers = [
        Line(curve.x, [after for _, after in around], colour=ACCENT, width=2.5, steps=True),
        Dots(curve.x, [sum(step) / 2 for step in around], "", ACCENT, notes, opens=opens),
    ]
    across = f"x in {curve.ion}ₓ{subscript(curve.host)}"
    return Chart(layers, Axis(across), Axis(f"Voltage against {curve.ion} (V)"))
