"""A campaign of format 1 goes on only if its calculations are still the same."""

import pytest
from ase.build import bulk

from mdts_workflows import Problem
from mdts_workflows.campaign.storage.migrations.changed_physics import refusal_of
from mdts_workflows.campaign.storage.migrations.from_1 import upgraded_physics
from mdts_workflows.objectives.kinds import parse_objective

PW = {"kind": "espresso", "pseudopotentials": {}, "parameters": {"ecutwfc": 8}, "kspacing": 1}
SPINS = {"composition": ["Fe_up", "Fe_down"], "moments": {"Fe_up": 4, "Fe_down": -4}}


def migrated(calculator, composition=("Fe", "Ti"), moments=None, sign=1, pbc=True, **objective):
    host = bulk("FeO", "rocksalt", a=4.3).repeat((2, 1, 1))
    if "Cu" in composition:
        host.symbols[1::2] = "Au"
    sublattice = {"sites": [0, 2], "composition": list(composition)}
    problem = Problem(host, [sublattice], moments=moments).to_dict()
    crystal = problem["crystal"]
    crystal["lattice"][0] = [sign * x for x in crystal["lattice"][0]]
    crystal["periodic"][2] = pbc
    stated = parse_objective({"kind": "energy", "calculator": calculator, **objective})
    old = {"problem": problem, "objective": stated.model_dump(mode="json"), "symmetry": "crystal"}
    return upgraded_physics(old)


def vasp(**incar):
    return {"kind": "vasp", "incar": incar}


@pytest.mark.parametrize(
    ("calculator", "others", "words"),
    [
        ({**PW, "parameters": {"ecutwfc": 8, "press": 5}}, {}, "enthalpy"),
        ({**PW, "cards": "HUBBARD (atomic)\nU Fe-3d 5"}, {}, "Hubbard U"),
        (PW, {"relax": "cell", "pbc": False}, "vacuum"),
        (vasp(), {"relax": "cell", "pbc": False}, "vacuum"),
        (vasp(), {"kind": "conductance", "sign": -1}, "left-handed"),
        (vasp(MAGMOM={"Fe": 5}), SPINS, "moments"),
        (vasp(ISPIN=1), SPINS, "moments"),
        (vasp(LDAUU={"Ti": 3}), {}, "Hubbard U"),
        ({"kind": "vasp", "potcar_functional": "PBE_54"}, {"composition": ["Fe", "W"]}, "W_sv"),
        (PW, {"relax": "cell"}, None),
        (vasp(), {"sign": -1, "relax": "cell"}, None),
        (vasp(MAGMOM={"Fe": 5}, LDAUU={"Fe": 4}), {}, None),
        (vasp(), SPINS, None),
    ],
)
def test_only_a_changed_calculation_is_refused(calculator, others, words):
    refusal = refusal_of(migrated(calculator, **others))
    assert words in refusal if words else refusal is None


def test_a_metal_keeps_the_tetrahedra_that_it_was_relaxed_with():
    def incar(**others):
        return migrated("vasp", **others)["objectives"]["value"]["calculator"]["incar"]

    assert incar(composition=["Cu", "Ag"], relax="positions") == {"ISMEAR": -5}
    assert incar(composition=["Cu", "Ag"]) == incar(relax="positions") == {}
