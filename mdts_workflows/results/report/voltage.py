"""The voltage of a host that takes up a working ion, against that element's own phase."""

import numpy as np

from mdts_workflows.goals.hull import Hull
from mdts_workflows.results.report.charts import Axis, Chart, Dots, Line, numbers
from mdts_workflows.results.report.colours import ACCENT
from mdts_workflows.results.report.compositions import Range
from mdts_workflows.results.report.findings import Panel


def voltage_panels(goal: Hull, within: Range, cell: str) -> list[Panel]:
    """None unless the results differ in the working ion alone."""
    from pymatgen.core.periodic_table import Element

    ion, own = goal.working_ion, within.own
    if ion is None or ion not in own.elements or within.dimensions != 1 or not within.fills_sites:
        return []
    rows, column = np.unique(own.facets), own.elements.index(ion)
    rows = rows[np.argsort(own.fractions[rows, column])]
    fractions = within.diagram.fractions[rows]
    atoms = within.atoms_in_a_cell(fractions)
    counts = own.fractions[rows] * atoms[:, None]
    if np.flatnonzero(np.ptp(counts, axis=0) > 1e-9).tolist() != [column]:
        return []
    anode = min(energy / held[ion] for held, energy in goal.phases.values() if list(held) == [ion])
    x, states = counts[:, column], Element(ion).common_oxidation_states
    charge = min(states, key=lambda state: (state < 0, abs(state)), default=1)
    volts = (anode - np.diff(own.energies[rows] * atoms) / np.diff(x)) / charge
    steps = zip(x, x[1:], volts, strict=False)
    notes = [f"{volt:.3f} V from {start:.3g} to {end:.3g} {ion}" for start, end, volt in steps]
    layers = [
        Line(numbers(x), numbers([*volts, volts[-1]]), colour=ACCENT, width=2.5, steps=True),
        Dots(numbers((x[1:] + x[:-1]) / 2), numbers(volts), "", ACCENT, notes, size=5),
    ]
    chart = Chart(layers, Axis(f"{ion} atoms in a {cell}"), Axis(f"Voltage against {ion} (V)"))
    note = (
        f"At 0 K, between the orderings of this lattice, with an ion's charge of {charge:+}. "
        f"The mean is {np.average(volts, weights=np.diff(x)):.3f} V."
    )
    return [Panel("voltage", "The voltage curve", chart, note)]
