import os

import numpy as np
import pytest
from ase.build import bulk
from ase.calculators.calculator import Calculator
from matscipy.neighbours import neighbour_list

from mdts_workflows.calculators.ase.tersoff import TersoffSiGe
from mdts_workflows.errors import CalculationError, InputError
from tests.phonons.systems import (
    COARSE,
    LEAST,
    Bonds,
    ForcesOnly,
    black_box,
    chain,
    conductance,
    model,
    problem_on,
    silicon,
    silicon_111,
    spectrum,
    value,
)


class Fading(Calculator):
    """Springs along a chain that weaken with distance, up to `reach` if both atoms are Ge."""

    implemented_properties = ("energy", "forces")

    def __init__(self, decay, reach, germanium_reach=0, spacing=2.5):
        super().__init__()
        self.spacing = spacing
        self.decay, self.reaches = decay, (reach, germanium_reach or reach)

    def calculate(self, atoms=None, properties=None, system_changes=None):
        super().calculate(atoms)
        first, second, vectors = neighbour_list("ijD", atoms, float(max(self.reaches)))
        rest = self.spacing * np.rint(vectors / self.spacing)
        both = (atoms.numbers[first] == 32) & (atoms.numbers[second] == 32)
        lengths = np.linalg.norm(rest, axis=1)
        bonded = (lengths < np.take(self.reaches, both)) & ~rest[:, :2].any(axis=1)
        stiffness = 3 * self.decay ** (lengths / self.spacing - 1) * bonded
        forces = np.zeros((len(atoms), 3))
        np.add.at(forces, first, stiffness[:, None] * (vectors - rest))
        self.results = {"energy": 0.0, "forces": forces}


def wire(**arguments):
    settings = {key: arguments.pop(key) for key in ("cutoff",) if key in arguments}
    return conductance(black_box(Fading, **arguments), area=10, frequencies=32, **settings)


def reach_of(objective, problem, pattern):
    return model(objective, problem, pattern)[1].reach


@pytest.mark.parametrize(
    ("atoms", "sites", "pattern"),
    [
        (silicon(), range(8, 24), "1_11000011000011"),
        (silicon_111(12), range(6, 18), "110100100111"),
    ],
    ids=["vacancy", "oblique cell"],
)
def test_any_calculator_agrees_with_the_preset(atoms, sites, pattern):
    problem = problem_on(atoms, sites, ("Si", "Ge", "Vac"))
    black = spectrum(
        conductance(black_box(ForcesOnly), displacement=1e-4, **COARSE), problem, pattern
    )
    preset = spectrum(conductance(**COARSE), problem, pattern)
    assert black.transmission == pytest.approx(preset.transmission, abs=1e-4)


def test_blocks_are_reused_where_surroundings_recur(interface, tmp_path, monkeypatch):
    monkeypatch.setenv("MDTS_CACHE", str(tmp_path / "cache"))

    calls, calculate = [], TersoffSiGe.calculate
    monkeypatch.setattr(TersoffSiGe, "calculate", lambda *given: calls.append(calculate(*given)))

    def calls_for(objective, pattern):
        calls.clear()
        found = value(objective, interface, pattern)
        assert found == pytest.approx(value(conductance(**COARSE), interface, pattern), rel=1e-3)
        return len(calls)

    objective = conductance(black_box(ForcesOnly), **COARSE)
    assert calls_for(objective, "0000111111110000") > 0
    assert calls_for(objective, "0000111111110000") == 0
    assert calls_for(objective, "0000000011111111") < calls_for(objective, "1001011000101101")
    assert calls_for(conductance(black_box(ForcesOnly), **COARSE), "1001011000101101") == 2


def test_a_calculator_that_changes_behind_its_name_gets_no_stale_blocks(monkeypatch):
    problem = problem_on(chain(9), [4])

    def hot_conductance():
        objective = conductance(black_box(Tunable), area=10, frequencies=32, temperature=1e4)
        return value(objective, problem, "1")

    monkeypatch.setenv("STIFFNESS", "1")
    soft = hot_conductance()
    monkeypatch.setenv("STIFFNESS", "4")
    assert hot_conductance() == pytest.approx(2 * soft, rel=1e-3)


class Tunable(Bonds):
    def __init__(self):
        super().__init__(stiffness=float(os.environ["STIFFNESS"]))


def test_range_is_found_and_widened_for_a_species_that_reaches_further():
    problem = problem_on(chain(12), range(4, 8))
    assert reach_of(wire(decay=0.5, reach=3), problem, "1010") == pytest.approx((2.52, True))
    objective = wire(decay=0.5, reach=3, germanium_reach=5.5)
    assert reach_of(objective, problem, "0000") == pytest.approx((5.02, True))
    assert value(objective, problem, "1010") != pytest.approx(
        value(wire(decay=0.5, reach=3), problem, "1010"), rel=0.01
    )


def test_a_fading_tail_is_cut_where_it_is_negligible_and_nothing_is_reused():
    problem = problem_on(chain(12), range(4, 8))
    objective = wire(decay=0.01, reach=14)
    assert reach_of(objective, problem, "1010") == pytest.approx((5.02, False))
    further = value(wire(decay=0.01, reach=14, cutoff=11), problem, "1010")
    assert value(objective, problem, "1010") == pytest.approx(further, rel=1e-3)


def test_force_constants_that_never_fade_need_a_cutoff():
    problem = problem_on(chain(12), range(4, 8))
    with pytest.raises(InputError, match="set `cutoff`"):
        value(wire(decay=0.9, reach=40), problem, "1010")
    assert value(wire(decay=0.9, reach=40, cutoff=8), problem, "1010") > 0


def test_a_small_supercell_is_no_proof_that_the_range_has_ended():
    sparse = chain(12)
    sparse.set_cell([9, 9, 12 * 4.7], scale_atoms=True)
    objective = wire(decay=0.5, reach=10, spacing=4.7)
    assert reach_of(objective, problem_on(sparse, range(4, 8)), "1010").radius > 9.4


def test_forces_that_are_not_finite_fail_the_trial(monkeypatch):
    monkeypatch.setenv("STIFFNESS", "nan")
    with pytest.raises(CalculationError, match="NaN or infinite"):
        value(conductance(black_box(Tunable), area=10), problem_on(chain(9), [4]), "1")


def test_metal_with_a_soft_cutoff_transmits_whole_channels():
    problem = problem_on(bulk("Cu", a=3.59).repeat((1, 1, 7)), [3], ("Cu", "Au"))
    found = spectrum(conductance("emt", **COARSE), problem, ["Cu"])
    assert np.abs(found.transmission - found.channels).mean() < 1e-3


def test_lammps_agrees_with_the_preset(interface):
    potential = {"pair_style": "tersoff", "pair_coeff": "* * SiCGe.tersoff Si(D) Ge"}
    lammps = conductance({"kind": "lammps", "species": ["Si", "Ge"], **potential}, **COARSE)
    expected = value(conductance(**COARSE), interface, LEAST)
    assert value(lammps, interface, LEAST) == pytest.approx(expected, rel=0.005)
