"""What a surrogate may know of where the positions are."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from mdts_workflows.arrays import Floats, Ints
from mdts_workflows.problem.host.leads import Leads
from mdts_workflows.problem.statement.layout import Layout


@dataclass(frozen=True, eq=False)
class Geometry:
    """All sites of the host, in Å. A problem that is no crystal is a chain along z."""

    lattice: Floats | None
    periodic: tuple[bool, bool, bool]
    coordinates: Floats
    position_of_site: Ints
    fixed_labels: tuple[str | None, ...]

    @classmethod
    def of(cls, layout: Layout, kind: str) -> Geometry:
        crystal, position = layout.crystal, layout.position_of_site
        if crystal is None:
            chain = np.outer(np.arange(len(position), dtype=float), [0.0, 0.0, 1.0])
            return cls(None, (False, False, False), chain, position, (None,) * len(position))
        periodic, fractions = list(crystal.periodic), crystal.fractions.copy()
        if leads := Leads.find(crystal, position >= 0, kind, layout.tolerance):
            periodic[leads.axis] = False
            fractions[:, leads.axis] = leads.heights / crystal.heights[leads.axis]
        fixed = tuple(
            label if number < 0 else None
            for label, number in zip(crystal.labels, position, strict=True)
        )
        along_a, along_b, along_c = periodic
        coordinates = fractions @ crystal.lattice
        return cls(crystal.lattice, (along_a, along_b, along_c), coordinates, position, fixed)
