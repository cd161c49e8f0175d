"""`known` follows its sources, and never mixes in values of other physics."""

import numpy as np
import pytest
from ase.build import bulk

from mdts_workflows import Campaign, Energy, Problem, Sublattice
from mdts_workflows.errors import InputError
from mdts_workflows.search.known.contradiction import offset_between
from tests.lab import true_value

SMALL = {"positions": 4, "strategy": "random", "parallel": 1}


def write(lab, **rows):
    lines = [f"{' '.join(labels)},{value}" for labels, value in rows.items()]
    (lab.folder / "known.csv").write_text("\n".join(["labels,value", *lines]))


def values(campaign):
    return {"".join(trial.labels): trial.value for trial in campaign.trials("done")}


def test_the_campaign_follows_the_file(lab, caplog):
    write(lab, abba=-5, bbaa=-99, abab=-1, aaab=-500)
    campaign = lab.submit(known="known.csv", budget=0, **SMALL)
    assert "took 3 of 4\n  left out line 5: " in caplog.text
    assert campaign.best.document["known"]["place"] == "line 3"
    reader = Campaign.open("demo", lab.launchpad)
    assert reader.tree()["visits"] == 3

    write(lab, bbaa=12, abab=5)
    lab.submit(known="known.csv", budget=0, **SMALL)
    assert (values(campaign), campaign.best.value) == ({"bbaa": 12, "abab": 5}, 5)
    assert reader.tree()["visits"] == 2
    reader.submit()  # with no file at hand, nothing is dropped
    assert len(values(campaign)) == 2

    write(lab, abab=5)
    lab.submit(known="known.csv", budget=2, **SMALL)
    lab.drain()
    lab.submit(budget=6, **SMALL)
    lab.drain()
    lab.assert_sound(campaign, 6)
    assert campaign.status().imported == 0


def test_a_trial_that_was_mended_by_hand_fails_again_without_its_row(lab):
    lab.set("fail")
    campaign = lab.submit(budget=1, **SMALL)
    lab.drain()
    write(lab, **{"".join(campaign.trials()[0].labels): 1})
    assert lab.submit(known="known.csv", budget=1, **SMALL).best.value == 1
    assert lab.submit(budget=1, **SMALL).best is None
    assert campaign.trials("failed")[0].failure["cause"] == "exception"


def test_values_that_the_first_own_results_contradict_halt_the_campaign(lab):
    far = {labels: true_value(labels) - 10**6 for labels in ("aaabbb", "ababab")}
    write(lab, **far)
    settings = {**SMALL, "positions": 6, "budget": 5}
    campaign = lab.submit(known="known.csv", **settings)
    lab.drain()
    status = lab.submit(known="known.csv", **settings).status()
    assert (status.state, status.spent) == ("halted", 3)
    assert "known.csv lie 1e+06 below" in status.reason
    lab.submit(known={"path": "known.csv", "trusted": True}, **settings)
    lab.drain()
    assert campaign.status().state == "finished"


def test_one_own_result_shows_another_codes_zero_even_at_the_end_of_the_budget(lab):
    (lab.folder / "known.csv").write_text("labels,value\nAu Cu Cu Cu,-82.0")
    problem = Problem(bulk("Cu", a=3.7, cubic=True), Sublattice(composition={"Cu": 3, "Au": 1}))
    objective = Energy(calculator="emt", references={"Cu": 4, "Au": 4}, per_atom=True)
    settings = {"budget": 1, "strategy": "random", "symmetry": "none", "known": "known.csv"}
    campaign = Campaign("a", problem, objective, launchpad=lab.launchpad, **settings)
    campaign.submit()
    lab.drain()
    status = campaign.status()
    assert status.state == "halted"
    assert "78 eV/atom below" in status.reason


def test_honest_values_are_not_taken_for_a_contradiction():
    rng = np.random.default_rng(0)
    alarms = found = 0
    for _ in range(300):
        own, count = rng.integers(3, 21), rng.choice([1, 3, 10, 100])
        x = rng.integers(0, 9, own + count) if rng.random() < 0.5 else np.full(own + count, 4)
        shares = np.stack([x, 8 - x], axis=1).astype(float)
        energies = shares @ [-3.7, -3.2] + 0.3 * rng.normal(size=len(x))
        energies[own:] -= 1.2  # the best of a long search
        alarms += bool(offset_between(energies[:own], shares[:own], energies[own:], shares[own:]))
        other = energies[own:] + shares[own:] @ [-10.0, -8.0]
        found += bool(offset_between(energies[:own], shares[:own], other, shares[own:]))
    assert alarms == 0
    assert found > 270


@pytest.mark.parametrize("name", ["all.csv", "all.extxyz", "all.db"])
def test_an_export_is_taken_only_by_the_same_physics(lab, name):
    def campaign(title, objective, composition, **settings):
        host = bulk("Cu", a=3.7, cubic=True)
        problem = Problem(host, Sublattice(composition=composition))
        settings |= {"launchpad": lab.launchpad, "budget": 0, "strategy": "random"}
        (made := Campaign(title, problem, objective, **settings)).submit()
        return made

    (lab.folder / "known.csv").write_text("labels,value\nAu Cu Cu Cu,-82")
    emt = Energy(calculator="emt", references={"Cu": 0, "Au": 0})
    campaign("first", emt, {"Cu": 3, "Au": 1}, known="known.csv").export(name)
    assert campaign("wider", emt, ["Cu", "Au"], known=name).best.value == -82
    relaxed = Energy(calculator="emt", references={"Cu": 0, "Au": 0}, relax="cell")
    with pytest.raises(InputError, match=rf"{name}.*another objective.*`screen`"):
        campaign("relaxed", relaxed, ["Cu", "Au"], known=name)
    assert lab.db.mdts_campaigns.count_documents({"name": "relaxed"}) == 0


def test_results_from_other_data_files_are_not_taken(lab):
    lab.set_objective(
        "from pathlib import Path\n"
        "def value(labels):\n return float(Path(__file__).with_name('T.json').read_text())"
    )
    (lab.folder / "T.json").write_text("300")
    cold = lab.submit("cold", budget=1, **SMALL)
    lab.drain()
    cold.export("cold.csv")
    (lab.folder / "T.json").write_text("900")
    with pytest.raises(InputError, match=r"T\.json has changed"):
        lab.submit("hot", known={"campaign": "cold"}, **SMALL)
    hot = lab.submit("hot", known="cold.csv", **SMALL)
    lab.drain()
    assert "cold.csv were computed with another ./T.json" in hot.status().reason


def test_best_is_the_best_computed_unless_the_user_says_noisy(lab):
    lab.set_objective(
        "import random\ndef value(labels):\n"
        " return labels[:6].count('a') + random.Random(''.join(labels)).gauss(0, 1)"
    )
    campaign = lab.submit(strategy="random", budget=40, pack=20)
    lab.drain()
    computed = sorted(trial.value for trial in campaign.trials())
    campaign = lab.submit(strategy="guided", budget=40)
    assert [(t.value, t.estimate) for t in campaign.ranking(40)] == [(v, None) for v in computed]
    ranked = lab.submit(strategy="guided", budget=40, noisy=True).ranking(40)
    assert [t.estimate for t in ranked] == sorted(t.estimate for t in ranked)
    assert [t.value for t in ranked] != computed


def test_a_known_crystal_that_is_a_trial_turned_is_that_trial(lab):
    host = bulk("Cu", a=3.7, cubic=True).repeat((1, 1, 2))
    problem = Problem(host, Sublattice(composition={"Cu": 4, "Au": 4}))
    along_x, along_z = (
        ["Au" if round(x / 1.85) % 2 else "Cu" for x in host.positions[:, axis]] for axis in (0, 2)
    )
    settings = {"launchpad": lab.launchpad, "strategy": "random", "budget": 1}
    campaign = Campaign("a", problem, Energy(calculator="emt"), **settings)
    campaign.submit(patterns=[along_x])
    lab.drain()
    (lab.folder / "known.csv").write_text(f"labels,value\n{' '.join(along_z)},-1")
    again = Campaign("a", problem, Energy(calculator="emt"), known="known.csv", **settings)
    again.submit()
    assert [(trial.state, trial.imported) for trial in again.trials()] == [("done", False)]
    assert again.best.value != -1


def test_a_table_keeps_its_cells_when_the_first_known_result_goes(lab):
    problem = Problem(bulk("Cu", a=3.7), Sublattice(composition=["Cu", "Au"]), cells=2)
    settings = {"launchpad": lab.launchpad, "goal": "hull", "budget": 0, "known": "known.csv"}
    for rows in ("Cu,0,0\nAu,0,1", "Au,0,1"):
        (lab.folder / "known.csv").write_text(f"labels,cell,value\n{rows}")
        campaign = Campaign("a", problem, Energy(calculator="emt"), **settings)
        campaign.submit()
    assert list(campaign.dataframe()["cell"]) == [0]
