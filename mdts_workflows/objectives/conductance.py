"""Phonon conductance between two leads, by the atomistic Green's function method."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat

from mdts_workflows.calculators.kinds import CalculatorSettings
from mdts_workflows.errors import InputError
from mdts_workflows.inputs.settings import AnyCase
from mdts_workflows.objectives.base import Objective, Outcome, TrialContext
from mdts_workflows.objectives.checks import check_calculator, elements_of
from mdts_workflows.objectives.relaxation import RelaxSetting
from mdts_workflows.problem.host.labels import VACANCY

if TYPE_CHECKING:
    from pymatgen.core.structure import Structure

    from mdts_workflows.phonons.force_constants import ForceConstants
    from mdts_workflows.phonons.grid import Sampling
    from mdts_workflows.phonons.junction import Junction
    from mdts_workflows.phonons.transport import Model, Spectrum, Transport
    from mdts_workflows.problem.problem import Problem

_PER_UNIT = 1e14  # MW/m²/K in one W/Å²/K
_FINER = 1.5
_STRAIN = 0.1  # by which a relaxation is expected to lengthen springs
_Count = Annotated[int, Field(ge=1, le=128)]
_BothWays = BeforeValidator(lambda given: (given, given) if isinstance(given, int) else given)


class Conductance(Objective):
    """The fixed atoms at each end of the cell continue as the leads. Lengths are in Å."""

    kind: Literal["conductance"] = "conductance"
    calculator: CalculatorSettings
    temperature: float = Field(300.0, ge=1, le=10_000)
    axis: Annotated[Literal["x", "y", "z"], AnyCase] = "z"
    relax: RelaxSetting = None
    thickness: PositiveFloat | None = None
    area: PositiveFloat | None = None
    kpoints: Annotated[tuple[_Count, _Count], _BothWays] | None = None
    frequencies: int | None = Field(None, ge=4, le=10_000)
    cutoff: float | None = Field(None, ge=1, le=15)
    displacement: float = Field(0.01, ge=1e-5, le=0.1)

    @property
    def unit(self) -> str:
        return "MW/m²/K"

    @property
    def declared_symmetry(self) -> str:
        return self.axis if self.calculator.keeps_symmetry else "none"

    def summary(self) -> str:
        sheet = f", for a sheet {self.thickness:g} Å thick" if self.thickness else ""
        relaxed = f", {self.relax.summary()}" if self.relax else ""
        wire = f", for a wire of {self.area:g} Å²" if self.area else ""
        return (
            f"Phonon conductances along {self.axis} at {self.temperature:g} K were computed by the "
            f"atomistic Green's function method{sheet}{wire}, from each structure's own harmonic "
            f"force constants with {self.calculator.summary()}{relaxed}."
        )

    def citations(self) -> list[str]:
        return [
            "W. Zhang, T. S. Fisher and N. Mingo, Numer. Heat Transfer B 51, 333 (2007)",
            "M. P. López Sancho, J. M. López Sancho and J. Rubio, J. Phys. F 15, 851 (1985)",
            *self.calculator.citations(),
        ]

    def check(self, problem: Problem) -> None:
        self._host(problem)
        check_calculator(self.calculator, problem)
        if not self.calculator.suits_any_cell:
            raise InputError(
                "force constants are computed in supercells of several sizes, so the calculator "
                "needs a k-point spacing, not a fixed grid"
            )

    def prepare(self) -> None:
        import mdts_workflows.phonons.transport  # noqa: F401

    def compute(self, structure: Any, context: TrialContext) -> Outcome:
        transport, model, relaxed = self.model(structure, context)
        spectrum = transport.spectrum(model, self.sampling)
        weights = spectrum.grid.weights
        properties = {
            "frequencies": spectrum.grid.bins.round(6),
            "transmission": (weights @ spectrum.transmission).round(8),
            "lead_transmission": (weights @ spectrum.channels).round(8),
        }
        return Outcome(self._value(spectrum, transport), properties=properties, structure=relaxed)

    def diagnose(self, structure: Any, context: TrialContext) -> list[tuple[str, str]]:
        transport, model, _ = self.model(structure, context)
        usual = transport.spectrum(model, self.sampling)
        finer = transport.spectrum(model, replace(self.sampling, fineness=_FINER))
        value, check = self._value(usual, transport), self._value(finer, transport)
        limit = self._value(usual._replace(transmission=usual.channels.astype(float)), transport)
        change = abs(check - value) / max(check, value, 1e-6 * limit)
        advice = "; raise `kpoints` and `frequencies`" if change > 0.02 else ""
        reuse = "nothing lies beyond" if model.reach.exact else "weaker ones beyond are dropped"
        return [
            ("Left lead", str(transport.host.left)),
            ("Right lead", str(transport.host.right)),
            ("Force constants", f"reach {model.reach.radius:.2f} Å; {reuse}"),
            ("Device", f"{len(model.device.first)} atoms"),
            ("Without scattering", f"{limit:.4g} {self.unit}"),
            ("Grid", str(usual.grid)),
            (
                "Grid convergence",
                f"{change:.2%}: {value:.5g} becomes {check:.5g} {self.unit} on a grid "
                f"{_FINER:g} times finer{advice}",
            ),
        ]

    def _value(self, spectrum: Spectrum, transport: Transport) -> float:
        per_cell = spectrum.grid.conductance(spectrum.transmission, self.temperature)
        return _PER_UNIT * per_cell / transport.host.frame.area(self.thickness, self.area)

    @property
    def sampling(self) -> Sampling:
        from mdts_workflows.phonons.grid import Sampling

        return Sampling(self.temperature, self.kpoints, self.frequencies)

    def _host(self, problem: Problem) -> Junction:
        from mdts_workflows.calculators.core.atoms import to_atoms
        from mdts_workflows.phonons.junction import Junction

        if problem.host is None:
            raise InputError("a conductance needs a problem with a structure")
        # Built as a pattern is, since only then do the leads have their charges and moments.
        is_atom = np.array(problem.species) != VACANCY
        labels = problem.decode((problem.space.allowed * (1 + is_atom)).argmax(axis=1))
        geometry = problem.geometry("none")
        positions = geometry.position_of_site
        occupants = np.array(geometry.fixed_labels, dtype=object)
        occupants[positions >= 0] = np.array(labels)[positions[positions >= 0]]
        variable = positions[occupants != VACANCY] >= 0
        host = Junction.of(to_atoms(problem.build(labels)), variable, "xyz".index(self.axis))
        host.frame.area(self.thickness, self.area)
        return host

    @cached_property
    def _latest(self) -> dict[str, Any]:
        """What the trials of one campaign share, kept for as long as the process lives."""
        return {}

    def _transport(self, context: TrialContext) -> tuple[Transport, ForceConstants]:
        from mdts_workflows.calculators.core.atoms import to_atoms
        from mdts_workflows.phonons.force_constants import ForceConstants
        from mdts_workflows.phonons.transport import Transport

        problem, latest = context.problem, self._latest
        identity = self.calculator.identity(context, elements_of(problem))
        create = cache(lambda: self.calculator.create(context))
        owner = problem, identity, self.axis, self.cutoff, self.displacement
        if latest.get("owner") != owner:
            host = self._host(problem)
            extremes = [to_atoms(problem.build(labels)) for labels in _extremes(problem)]
            source = ForceConstants(create, identity, self.displacement)
            if self.calculator.is_opaque:
                source = source.fingerprinted([host.frame.place(atoms) for atoms in extremes])
            transport = Transport(host, extremes, source, self.cutoff)
            latest.update(owner=owner, transport=transport, source=source)
        return latest["transport"], replace(latest["source"], calculator=create)

    def model(
        self, structure: Any, context: TrialContext
    ) -> tuple[Transport, Model, Structure | None]:
        """What patterns share, this one's dynamical matrix, and its structure if relaxed."""
        from mdts_workflows.calculators.core.atoms import to_atoms, to_structure

        transport, source = self._transport(context)
        atoms = to_atoms(structure)
        junction = transport.host.holding(atoms)
        if self.relax is None:
            return transport, transport.model(junction, source), None

        from mdts_workflows.phonons.relaxed import Relaxer, displaced

        in_place = self.relax.model_copy(update={"cell": False})
        radius = (1 + _STRAIN) * transport.reach.radius
        relaxer = Relaxer(
            lambda cell, turn: in_place.run(cell, self.calculator, context.below(f"relax-{turn}")),
            source,
            transport.layers(junction, radius),
            radius,
        )
        start = relaxer.freed(junction)
        end = (
            relaxer.length(start, in_place.max_force)
            if self.relax.cell
            else relaxer.positions(start)
        )
        relaxed = to_structure(displaced(atoms, start, end), structure)
        return transport, transport.model(end, source, _STRAIN), relaxed


def _extremes(problem: Problem) -> Iterator[tuple[str, ...]]:
    """Each species wherever it is allowed, whatever the counts."""
    allowed = problem.space.allowed
    for number, label in enumerate(problem.species):
        if label != VACANCY:
            yield problem.decode(np.where(allowed[:, number], number, allowed.argmax(axis=1)))
