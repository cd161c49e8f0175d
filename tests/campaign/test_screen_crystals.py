"""What a screen gives a campaign on a crystal: values across cells, and geometries."""

import numpy as np
import pytest
from ase.build import bulk, fcc111
from ase.constraints import FixAtoms

from mdts_workflows import Campaign, Energy, Problem, Sublattice
from mdts_workflows.calculators.core.atoms import to_atoms
from mdts_workflows.calculators.core.workspace import Workspace
from mdts_workflows.campaign.control.planner import Planner
from mdts_workflows.objectives.base import TrialContext
from mdts_workflows.objectives.head_start import displaced_like
from mdts_workflows.objectives.plain import structure_document
from tests.lab import lab as lab

RELAXED = Energy(calculator="emt", relax="positions")
HOST = bulk("Cu", a=3.75, cubic=True).repeat((2, 1, 1))
PROBLEM = Problem(HOST, Sublattice(composition={"Cu": 5, "Au": 3}))
LABELS = ("Au", "Au", "Cu", "Cu", "Cu", "Cu", "Au", "Cu")


def finished(lab, name, problem, objective, **keywords):
    campaign = Campaign(name, problem, objective, launchpad=lab.launchpad, **keywords)
    campaign.submit()
    lab.drain()
    assert campaign.status().state == "finished"
    return campaign


def relax(tmp_path, labels, head_start=None):
    context = TrialContext(problem=PROBLEM, labels=labels, path=tmp_path, head_start=head_start)
    return RELAXED.compute(PROBLEM.build(labels), context)


def largest_force(atoms, tmp_path):
    atoms.calc = RELAXED.calculator.create(Workspace(path=tmp_path))
    return np.linalg.norm(atoms.get_forces(), axis=1).max()


def test_a_head_start_is_turned_to_fit_a_symmetric_copy(tmp_path):
    relaxed = relax(tmp_path, LABELS).structure
    ideal = PROBLEM.build(LABELS)
    mirrored = (ideal.frac_coords[:, [0, 2, 1]] * [-1, 1, 1] + [0.25, 0.5, 0]) % 1
    order = ideal.lattice.get_all_distances(ideal.frac_coords, mirrored).argmin(axis=1)
    copy = tuple(LABELS[site] for site in order)
    assert copy != LABELS
    relaxed.scale_lattice(1.1 * relaxed.volume)
    start = displaced_like(atoms := to_atoms(PROBLEM.build(copy)), structure_document(relaxed))
    assert np.array_equal(start.cell, atoms.cell)
    assert largest_force(start, tmp_path) < 0.01 < 0.1 < largest_force(atoms, tmp_path)


def test_a_head_start_leaves_frozen_atoms_alone():
    slab = fcc111("Cu", (2, 2, 3), vacuum=6, periodic=True)
    slab.symbols[[8, 5]] = "Au"
    relaxed = slab.copy()
    relaxed.rattle(0.03, seed=1)
    slab.set_constraint(FixAtoms(range(4)))
    moves = displaced_like(slab, structure_document(relaxed)).positions - slab.positions
    assert not moves[:4].any()
    assert 0 < np.abs(moves[4:]).max() < 0.2


def test_a_bad_head_start_gives_no_wrong_number(tmp_path, monkeypatch):
    expected = relax(tmp_path, LABELS).value
    other = PROBLEM.build(("Au", "Au", "Au", "Cu", "Cu", "Cu", "Cu", "Cu"))
    assert relax(tmp_path, LABELS, structure_document(other)).value == expected

    def swapped(ideal, stored):
        start = ideal.copy()
        start.positions[[1, 2]] = ideal.positions[[2, 1]]
        return start

    monkeypatch.setattr("mdts_workflows.objectives.head_start.displaced_like", swapped)
    assert relax(tmp_path, LABELS, structure_document(other)).value == expected


def test_given_patterns_start_from_the_screen_only_if_asked(lab):
    cheap = finished(lab, "cheap", PROBLEM, RELAXED, budget=1, patterns=[LABELS])
    one_step = Energy(calculator="emt", relax={"max_steps": 1})
    # Its sites are in another order, so the structure tells which pattern it is.
    problem = Problem(HOST[::-1], Sublattice(composition={"Cu": 5, "Au": 3}))
    given = {"patterns": {"campaign": "cheap"}}
    screen = {"campaign": "cheap", "head_start": True}
    helped = finished(lab, "helped", problem, one_step, screen=screen, **given)
    assert helped.best.value == pytest.approx(cheap.best.value, abs=1e-4)
    (alone,) = finished(lab, "alone", problem, one_step, **given).trials()
    assert alone.failure["cause"] == "unconverged"


def test_values_an_atom_screen_totals_across_cells(lab):
    problem = Problem(
        bulk("Cu", a=3.9), Sublattice(composition={"Cu": "50%", "Au": "50%"}), cells=4
    )
    total, each = Energy(calculator="emt"), Energy(calculator="emt", per_atom=True)
    computed = finished(lab, "computed", problem, total, screen=each, screen_budget=4, budget=1)
    expected = {(t.cell, t.labels): t.outputs["energy"] for t in computed.screen.trials()}
    assert len({len(labels) for _, labels in expected}) > 1
    copied = finished(
        lab, "copied", problem, total, screen={"campaign": "computed:screen"}, budget=1
    )
    for campaign in (computed, copied):
        records = Planner(campaign.store).as_stored().screen.records()
        assert {(r.cell, r.labels): r.value for r in records} == pytest.approx(expected)


def test_a_hull_has_a_screen_and_an_outlook(lab):
    problem = Problem(bulk("Cu", a=3.9), Sublattice(composition=["Cu", "Au"]), cells=4)
    screen = {"objective": Energy(calculator="emt"), "budget": 8, "pack": 4}
    costly = Energy(calculator="emt", relax="cell")
    campaign = finished(lab, "hull", problem, costly, screen=screen, goal="hull", budget=8, pack=4)
    status = campaign.status()
    assert (status.done, status.screen.done) == (8, 8)
    assert status.outlook == Planner(campaign.store).as_stored().outlook(unit="eV/atom")
