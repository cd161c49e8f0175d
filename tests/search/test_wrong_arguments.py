"""What a user may pass by mistake is named, and changes nothing."""

import numpy as np
import pytest

from mdts_workflows import MdtsError, Search
from mdts_workflows.testing.examples import drive, row

ROW = row(6)
LABELS = ("a", "a", "a", "b", "b", "b")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s, c: Search("alloy.cif"), "give a `Problem` first, not a str"),
        (lambda s, c: Search(ROW, stop_within=True), "stop_within: give a number"),
        (lambda s, c: Search(ROW, patience=True), "patience: give a number"),
        (lambda s, c: Search(ROW, screen="old.csv"), "screen: give rows .* `read_known`"),
        (lambda s, c: Search(ROW, screen=len, screen_budget=-1), "screen_budget must be"),
        (lambda s, c: s.ask("3"), "count: give a whole number"),
        (lambda s, c: s.ranking(None), "count: give a whole number"),
        (lambda s, c: s.tell(c, 1.0, seconds="long"), "seconds must be a number"),
        (lambda s, c: s.add_known((LABELS, 1.0)), "give rows of"),
        (lambda s, c: s.add_known([(LABELS, 1.0), {"labels": LABELS}]), "one row is {"),
        (lambda s, c: s.restore([{"number": 0}]), "takes `Record`s, not a dict"),
        (lambda s, c: s.predict(LABELS), "lists of labels, even for one"),
        (lambda s, c: s.chance_of_better(-1), "margin must be finite and not negative"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_lost(call, message):
    search = Search(ROW, strategy="random")
    drive(search, count=2)
    (candidate,) = search.ask()
    before = search.records()
    with pytest.raises(MdtsError, match=message):
        call(search, candidate)
    assert (search.records(), search.history.pending) == (before, {candidate.number})


def test_numbers_of_any_type_are_taken():
    search = Search(ROW, strategy="random")
    first, _ = search.ask(np.int64(2))
    search.tell(first, 10**400)
    assert search.failures == {0: "the value is inf"}
    assert "too few" in search.outlook(np.float32(0.1))
