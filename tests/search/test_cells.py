"""A search over many cells, and a crystal as one trial in a single supercell."""

from dataclasses import replace

import pytest
from ase.build import bulk

from mdts_workflows import Problem, Search, Sublattice
from mdts_workflows.errors import InputError
from mdts_workflows.search.record import Known, Record

ALLOY = Problem(bulk("Ag", a=4.09), Sublattice(composition=["Ag", "Pd"]), cells=4)
HALF = Sublattice(composition={"Ag": "50%", "Pd": "50%"})
CUBES = Problem(bulk("Ag", cubic=True), HALF, supercell=(2, 1, 1))


def total(labels):
    """Per site it is least at a quarter of Pd; as a total, in the largest cells of any kind."""
    return len(labels) * ((labels.count("Pd") / len(labels) - 0.25) ** 2 + 1)


def finished(search):
    while batch := search.ask():
        search.tell(batch[0], total(batch[0].labels))
    return search


@pytest.mark.parametrize("strategy", ["random", "exhaustive"])
def test_every_crystal_is_tried_once_in_its_smallest_cell(strategy):
    search = finished(Search(ALLOY, strategy=strategy, extensive=True))
    assert search.stop_reason == "every distinct pattern has been tried"
    assert sorted(search.history.sites) == [1] * 2 + [2] * 2 + [3] * 6 + [4] * 19
    assert search.best.structure.formula == "Ag3 Pd1"
    assert (search.best.value, search.best.estimate) == (4, 1)
    palladium = [record.labels.count("Pd") for record in search.records()]
    assert search.history.atoms["Pd"].tolist() == palladium


def test_a_value_that_does_not_grow_is_ranked_as_told():
    assert finished(Search(ALLOY, strategy="random", extensive=False)).best.labels == ("Ag",)
    with pytest.raises(InputError, match="say whether the value grows with the cell"):
        Search(ALLOY, strategy="random")


@pytest.mark.parametrize("strategy", ["random", "exhaustive"])
def test_a_resumed_search_goes_on_as_it_would_have(strategy):
    whole = finished(Search(ALLOY, strategy=strategy, extensive=True)).records()
    resumed = Search(ALLOY, strategy=strategy, extensive=True)
    resumed.restore(whole[:11])
    assert [r.key for r in finished(resumed).records()] == [r.key for r in whole]


def test_a_known_total_is_brought_to_the_crystals_smallest_cell():
    search = Search(ALLOY, strategy="exhaustive", extensive=True)
    large = ALLOY.cells.of([[2, 0, 0], [0, 2, 0], [0, 0, 2]]).number
    rows = [Known(["Pd"] * 8, -40.0, 0.8, large), Known(["Pd"] + ["Ag"] * 7, -9.0, cell=large)]
    pure, dilute = search.add_known(rows)
    assert (pure.labels, pure.cell, pure.value, pure.uncertainty) == (("Pd",), 0, -5, 0.1)
    assert (len(dilute.labels), dilute.value) == (8, -9)
    assert len(search.ask(100)) == 28


@pytest.mark.parametrize("strategy", ["mdts", "bayes"])
def test_a_strategy_for_one_cell_says_so(strategy):
    with pytest.raises(InputError, match=f"'{strategy}' searches one cell"):
        Search(ALLOY, strategy=strategy, extensive=True)


@pytest.mark.parametrize("strategy", ["random", "exhaustive", "mdts", "bayes", "guided"])
def test_a_crystal_is_one_trial_in_a_single_supercell(strategy):
    search = finished(Search(CUBES, strategy=strategy, symmetry="crystal"))
    assert (CUBES.count("crystal"), len(search.history)) == (8, 7)
    assert search.stop_reason == "every distinct pattern has been tried"


def test_stored_trials_keep_their_keys_even_if_two_are_one_crystal():
    symmetry = CUBES.symmetry("crystal")
    patterns = {symmetry.key(row): row for row in CUBES.space.all_patterns(100)}
    stored = [Record(0, CUBES.decode(row), key, {}, "done", 1.0) for key, row in patterns.items()]
    asked = []
    for left_out in stored:
        search = Search(CUBES, strategy="exhaustive", symmetry="crystal")
        others = [record for record in stored if record is not left_out]
        search.restore(replace(record, number=n) for n, record in enumerate(others))
        asked.append([candidate.key for candidate in search.ask(9)] == [left_out.key])
    assert asked.count(True) == 6
    search = Search(CUBES, strategy="random", symmetry="crystal")
    assert len(search.add_known((record.labels, 1.0) for record in stored)) == 7
