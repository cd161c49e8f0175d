import json

import ase.io
import pytest
from ase.build import bulk

from mdts_workflows import Campaign
from mdts_workflows.campaign.definition.definition import Definition
from mdts_workflows.errors import InputError
from tests.lab import lab as lab


def write(folder, objective, goal="hull"):
    ase.io.write(folder / "copper.cif", bulk("Cu", a=3.8, cubic=True))
    content = {
        "name": "demo",
        "problem": {"structure": "copper.cif", "cells": 4, "composition": ["Cu", "Pt"]},
        "objective": {"kind": "energy", "calculator": "emt", **objective},
        "search": {"goal": goal, "budget": 6, "pack": 3},
    }
    (path := folder / "campaign.yaml").write_text(json.dumps(content))
    return path


def test_a_campaign_needs_no_references(lab):
    campaign = Campaign.from_file(write(lab.folder, {}), lab.launchpad_file)
    lab._campaigns.append(campaign)
    campaign.submit()
    lab.drain()
    formulas = [trial.structure.composition.reduced_formula for trial in campaign.front]
    assert (formulas[0], formulas[-1]) == ("Cu", "Pt")
    assert len(formulas) > 2


@pytest.mark.parametrize(
    ("objective", "goal", "message"),
    [
        ({}, "min", "`goal: hull`, or add `references"),
        ({"per_atom": True}, "hull", "leave out `per_atom`"),
        ({"references": {"Cu": 0, "Pt": 0}}, {"hull": {"phases": {"O2": -9}}}, "another scale"),
    ],
)
def test_energies_that_would_give_a_wrong_answer_are_refused(tmp_path, objective, goal, message):
    with pytest.raises(InputError, match=message):
        Definition.from_file(write(tmp_path, objective, goal)).check_can_run()
