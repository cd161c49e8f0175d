"""A trial that relaxes into another ordering counts for that one."""

import numpy as np
import pytest
from ase import Atoms
from ase.build import fcc111

from mdts_workflows import Campaign, Energy, Problem
from mdts_workflows.campaign.control.planner import Planner
from mdts_workflows.errors import InputError
from mdts_workflows.objectives.base import TrialContext
from mdts_workflows.objectives.reordering import Reordered
from tests.lab import lab as lab


def adatom(order):
    """An atom on the upper of two sites falls to the lower."""
    slab = fcc111("Cu", (2, 2, 2), vacuum=6)
    hollow = slab.positions[[4, 5, 6]].mean(axis=0) + np.array([0, 0, 1.9])
    slab += Atoms("Cu2", [hollow, hollow + np.array([0, 0, 1.0])])
    return Problem(slab, [{"sites": order, "composition": {"Cu": 1, "Vac": 1}}])


@pytest.mark.parametrize(
    ("order", "budget", "states", "imported"),
    [([9, 8], 1, ["failed", "done"], True), ([8, 9], 2, ["done", "failed"], False)],
    ids=["a new ordering is free", "one with a result keeps it"],
)
def test_the_energy_goes_to_the_ordering_that_it_became(lab, order, budget, states, imported):
    campaign = Campaign(
        "demo",
        adatom(order),
        Energy(calculator="emt", relax="positions"),
        strategy="exhaustive",
        budget=budget,
        launchpad=lab.launchpad_file,
    )
    lab._campaigns.append(campaign)
    campaign.submit()
    lab.drain()
    campaign.step()
    trials = list(campaign.trials())
    assert [trial.state for trial in trials] == states
    fallen, lower = (trials[states.index(state)] for state in ("failed", "done"))
    assert (fallen.failure["cause"], fallen.value) == ("hop", None)
    assert lower.labels == tuple(fallen.failure["became"]["labels"]) == fallen.labels[::-1]
    assert lower.value == pytest.approx(fallen.failure["became"]["result"]["value"], abs=1e-3)
    assert (lower.imported, campaign.best.number) == (imported, lower.number)
    assert len(lower.relaxed_structure) == 9
    assert campaign.status().spent == budget
    planner = Planner(campaign.store)
    assert planner.as_stored().best.number == lower.number
    assert planner.take_in_reordered() == []


def test_a_total_shrinks_with_the_new_orderings_cell(tmp_path):
    slab = fcc111("Cu", (1, 1, 2), vacuum=6)
    hollow = slab.positions[1] + (slab.cell[0] + slab.cell[1]) / 3 + np.array([0, 0, 2.0])
    slab += Atoms("Cu2", [hollow, hollow + np.array([0, 0, 0.8])])
    layer = {"sites": [2, 3], "composition": {"Cu": "50%", "Vac": "50%"}}
    problem, objective = Problem(slab, layer, cells=2), Energy(calculator="emt", relax="positions")

    def compute(labels, cell):
        context = TrialContext(problem=problem.in_cell(cell), labels=labels, path=tmp_path)
        return objective.compute(problem.build(labels, cell), context)

    with pytest.raises(Reordered) as raised:
        compute(("Cu", "Vac", "Vac", "Cu"), problem.cells.by_size[2][0].number)
    found, outcome = raised.value.found, raised.value.outcome
    assert (found.labels, found.cell, found.scale) == (("Cu", "Vac"), 0, 0.5)
    wanted = compute(found.labels, 0).value
    assert outcome.value == outcome.properties["energy"] == pytest.approx(wanted, abs=1e-3)


HEIGHT = """
from pathlib import Path


def top(structure):
    return structure.cart_coords[:, 2].max() + float((Path(__file__).parent / "shift").read_text())
"""


@pytest.mark.parametrize("names", [("energy", "top"), ("top", "energy")])
def test_the_other_objectives_are_computed_for_the_new_ordering(lab, names):
    (lab.folder / "height.py").write_text(HEIGHT)
    (lab.folder / "shift").write_text("0")
    stated = {
        "energy": Energy(calculator="emt", relax="positions"),
        "top": {"kind": "python", "function": "height:top"},
    }
    settings = {"strategy": "exhaustive", "budget": 1, "launchpad": lab.launchpad}
    settings |= {"objectives": {name: stated[name] for name in names}, "goal": {"energy": "min"}}
    campaign = Campaign("demo", adatom([9, 8]), **settings)
    campaign.submit()
    lab.drain()
    fallen, lower = campaign.trials()
    assert (fallen.state, lower.state, lower.imported) == ("failed", "done", True)
    assert lower.outputs["top"] == lower.structure.cart_coords[:, 2].max()
    assert lower.outputs["top"] == pytest.approx(fallen.structure.cart_coords[:, 2].max() - 1)
    assert lower.value == lower.outputs[names[0]]
    assert len(lower.relaxed_structure) == len(lower.properties["forces"]) == 9
    assert campaign.run(workers=0).state == "finished"  # though its own trial has failed

    (lab.folder / "shift").write_text("1")
    with pytest.raises(InputError, match="shift has changed"):
        Campaign("demo", adatom([9, 8]), **settings).submit()
