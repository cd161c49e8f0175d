"""Structures with energies as known results."""

import ase.io
import pytest
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.calculators.singlepoint import SinglePointCalculator
from ase.filters import FrechetCellFilter
from ase.optimize import BFGS

from mdts_workflows import Campaign, Energy, Problem, Search, Sublattice
from mdts_workflows.campaign.definition.known import gather_known
from mdts_workflows.search.known import read_known

CUBE = bulk("Cu", a=3.75, cubic=True)
FORMATION = {"calculator": "emt", "references": {"Cu": "bulk", "Au": "bulk"}}


def calculated(symbols, repeat=1, relax=True, rattle=0.0):
    atoms = CUBE.copy()
    atoms.symbols = symbols
    atoms = atoms.repeat((1, repeat, 1))[::-1]
    atoms.rotate(31, (1, 2, 3), rotate_cell=True)
    atoms.rattle(rattle, seed=1)
    atoms.calc = EMT()
    if relax:
        BFGS(FrechetCellFilter(atoms), logfile=None).run(0.005)
    results = {"forces": atoms.get_forces(), "stress": atoms.get_stress()}
    atoms.calc = SinglePointCalculator(atoms, energy=atoms.get_potential_energy(), **results)
    return atoms


@pytest.fixture(scope="module")
def frames():
    unconverged, lost = calculated("Au3Cu"), calculated("Au4")
    unconverged.info["converged"] = False
    lost.calc.results["energy"] = float("nan")
    unrelaxed = calculated("Cu3Au", relax=False, rattle=0.1)
    good = [calculated("Cu3Au"), calculated("Cu2Au2", 2), calculated("AuCu3", 2)]
    return [unrelaxed, *good, unconverged, lost, calculated("Ag4")]


@pytest.mark.parametrize(("name", "per_atom"), [("old.extxyz", False), ("old.db", True)])
def test_energies_are_brought_to_the_campaigns_footing(lab, frames, name, per_atom, caplog):
    if name == "old.db":
        with ase.db.connect(name) as database:
            for atoms in frames:
                database.write(atoms, **atoms.info)
    else:
        ase.io.write(name, frames)
    problem = Problem(CUBE.repeat((2, 1, 1)), Sublattice(composition=["Cu", "Au"]))
    objective = Energy(**FORMATION, relax="cell", per_atom=per_atom)
    settings = {"budget": 0, "strategy": "random", "launchpad": lab.launchpad}
    campaign = Campaign("a", problem, objective, known=name, **settings)
    campaign.submit()
    trials = campaign.trials("done")
    assert sorted(trial.atoms["Au"] for trial in trials) == [2, 4]
    own = campaign.evaluate([trial.labels for trial in trials])
    assert [t.value for t in trials] == pytest.approx([r["value"] for r in own], abs=5e-4)
    volumes = [8 * t.relaxed_structure.volume / len(t.relaxed_structure) for t in trials]
    assert volumes == pytest.approx([r["outputs"]["volume"] for r in own], rel=2e-3)
    for words in ("took 2 of 7", "not relaxed", "not converged", "taken already", "Ag"):
        assert words in caplog.text


def test_a_relaxed_energy_is_not_taken_for_an_unrelaxed_one(tmp_path, frames):
    ase.io.write(path := tmp_path / "old.xyz", [frames[1], calculated("Cu2Au2", relax=False)])
    problem = Problem(CUBE, Sublattice(composition=["Cu", "Au"]))
    campaign = Campaign("a", problem, Energy(**FORMATION), known=path)
    [reading] = gather_known(campaign.definition, None).readings
    assert [row.place for row in reading.rows] == ["frame 2"]
    assert "strained" in reading.left_out[0][1]


def test_a_bare_search_takes_structures_in_many_cells(tmp_path, frames):
    ase.io.write(path := tmp_path / "old.extxyz", frames[1:3])
    text = path.read_text()
    path.write_text("\ufeff" + text.replace("\n8\n", "\n\n8\n") + text[:400], newline="\r\n")
    problem = Problem(bulk("Cu", a=3.75), [Sublattice(composition=["Cu", "Au"])], cells=4)
    with pytest.warns(UserWarning, match="frame 3: it is cut short"):
        rows = read_known(path, problem)
    records = Search(problem, extensive=True, symmetry="crystal", strategy="random").add_known(rows)
    by_size = {len(record.labels): record.value for record in records}
    energies = [atoms.get_potential_energy() for atoms in frames[1:3]]
    assert by_size == pytest.approx({4: energies[0], 2: energies[1] / 4})


def test_a_campaign_of_many_cells_takes_structures_and_then_its_own_exports(lab, frames):
    ase.io.write("old.extxyz", frames[1:3])
    problem = Problem(bulk("Cu", a=3.75), [Sublattice(composition=["Cu", "Au"])], cells=4)
    objective = Energy(**FORMATION, relax="cell", per_atom=True)

    def told(name):
        settings = {"budget": 0, "strategy": "random", "launchpad": lab.launchpad}
        (campaign := Campaign(name, problem, objective, known=name, **settings)).submit()
        return campaign, {(t.cell, t.labels, str(t.atoms)): t.value for t in campaign.trials()}

    first, values = told("old.extxyz")
    assert sorted(atoms for *_, atoms in values) == ["{'Au': 1, 'Cu': 1}", "{'Au': 1, 'Cu': 3}"]
    assert first.best.value == pytest.approx(-0.0155 + 0.75 * 0.0070, abs=2e-4)  # less Cu
    for name in ("all.csv", "all.extxyz"):
        first.export(name)
        assert told(name)[1] == values


def test_a_structures_total_does_not_stand_for_an_objective_named_energy(lab, frames):
    ase.io.write("old.extxyz", frames[1:2])
    objectives = {"formation": Energy(**FORMATION, relax="cell")}
    objectives["energy"] = Energy(**FORMATION, per_atom=True)
    problem = Problem(CUBE, Sublattice(composition=["Cu", "Au"]))
    settings = {"budget": 0, "strategy": "random", "launchpad": lab.launchpad}
    campaign = Campaign("a", problem, objectives=objectives, known="old.extxyz", **settings)
    campaign.submit()
    assert set(campaign.best.outputs) == {"value", "formation", "volume"}
