"""A trial that relaxes into another ordering counts for that one."""

import numpy as np
import pytest
from ase import Atoms
from ase.build import fcc111

from mdts_workflows import Campaign, Energy, Problem
from mdts_workflows.campaign.control.planner import Planner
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
