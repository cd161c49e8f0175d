import pytest

from mdts_workflows.errors import InputError
from mdts_workflows.problem.problem import Problem
from mdts_workflows.search.known import read_known
from mdts_workflows.search.search import Search
from mdts_workflows.testing.examples import alloy, row

EXPECTED = [(("a", "a", "b", "b"), -1.5, None), (("b", "a", "b", "a"), 2.25, 0.5)]


def read(tmp_path, text):
    path = tmp_path / "known.csv"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return read_known(path, row(4))


@pytest.mark.parametrize(
    "text",
    [
        "labels,value,uncertainty\na a b b,-1.5,\nb a b a,2.25,0.5",
        "\ufeffLabels;Value;Uncertainty\r\na a b b;-1,5;\r\n;;\r\n\r\nb a b a;2,25;0,5\r\n",
        'Old runs\n\nvalue\tnote\tlabels\tuncertainty\n−1.5\tx\t"a,a,b,b"\n2.25\t\tb a b a\t5e-1\n',
        "number,state,value,uncertainty,labels\n0,done,-1.5,,a a b b\n1,failed,0,,a b a b\n"
        "2,pending,,,b b a a\n3,done,nan,,a b b a\n4,done,2.25,0.5,b a b a\n",
    ],
    ids=["clean", "european", "typed", "export"],
)
def test_a_file_is_read_as_users_save_it(tmp_path, text):
    assert [row[:3] for row in read(tmp_path, text)] == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs a header"),
        ("pattern,energy\na a b b,1", "starts with 'pattern,energy'"),
        ("labels,value\na a b b,1\na a b,2", "line 3: 3 labels were given for 4"),
        ("labels,value\na a b b,1,5", "line 2: the row has 3 columns"),
        ("labels;value\na a b b;1,234", "ambiguous"),
        ("labels,value\na a b b,3 eV", "'3 eV' is not a plain number"),
        ("labels,value,uncertainty\na a b b,3,-1", "negative"),
        ("labels,value,value\na a b b,1,2", "two columns"),
        ("labels,value".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_fault_names_the_file_and_the_line(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"known.csv.*{cause}"):
        read(tmp_path, text)


def test_a_symmetric_copy_of_a_known_result_is_not_taken_twice():
    search = Search(alloy(gold=1), strategy="random", symmetry="crystal")
    rows = [(["Au"] + ["Cu"] * 7, 1.0, None), (["Cu"] * 7 + ["Au"], 1.1, None)]
    assert [(record.value, record.imported) for record in search.add_known(rows)] == [(1.0, True)]
    assert search.add_known(rows) == []
    assert search.ask() == []


def test_punctuation_in_a_label_is_kept(tmp_path):
    (path := tmp_path / "known.csv").write_text("labels,value\nA A' A' A,1\n\"[A', A, A, A']\",2")
    rows = read_known(path, Problem.from_positions(4, ["A", "A'"]))
    assert [" ".join(labels) for labels, _, _ in rows] == ["A A' A' A", "A' A A A'"]


def test_another_unit_is_refused(tmp_path):
    (path := tmp_path / "known.csv").write_text("labels,value,unit\na a b b,-99,eV / atom")
    assert len(read_known(path, row(4), "eV/atom")) == 1
    with pytest.raises(InputError, match=r"line 2: the value is in eV / atom, .* are in eV;"):
        read_known(path, row(4), "eV")


def test_a_known_result_fills_in_a_trial_that_has_none():
    search = Search(row(4), strategy="random", budget=2)
    failed, pending = search.ask(2)
    search.fail(failed)
    taken = search.add_known([(failed.labels, 1.0, None), (pending.labels, 2.0, None)])
    assert [(record.number, record.state) for record in taken] == [(0, "done"), (1, "done")]
    assert (search.best.labels, search.failures, search.ask()) == (failed.labels, {}, [])


def test_a_pattern_outside_the_constraints_does_not_lose_the_rest(tmp_path):
    with pytest.warns(UserWarning, match="took 1 of 2\n  left out line 2: "):
        assert read(tmp_path, "labels,value\na a a b,1\na a b b,-1.5") == EXPECTED[:1]


@pytest.mark.parametrize(
    "cell", ["-1,234.5", "-1.234,5", "-1\u00a0234,5", "\uff0d\uff11234.5", "-1234.5"]
)
def test_numbers_are_read_as_spreadsheets_write_them(tmp_path, cell):
    text = f"```\nlabels;value;unit\na a b b;{cell};EV\na b a b;#DIV/0!;eV\n```"
    (path := tmp_path / "known.csv").write_text(text, encoding="utf-8")
    assert read_known(path, row(4), "eV") == [(("a", "a", "b", "b"), -1234.5, None)]


def test_a_rows_value_is_never_taken_for_another_output(tmp_path):
    search = Search(row(4), goal={"gap": "max"}, strategy="random")
    with pytest.raises(InputError, match="gap"):
        search.add_known(read(tmp_path, "labels,value\na a b b,-1.5"))
    search.add_known(read(tmp_path, "labels,value,outputs.gap,errors.gap\na a b b,-1.5,2,0.1"))
    [record] = search.records()
    assert (record.value, record.outputs, record.errors) == (-1.5, {"gap": 2}, {"gap": 0.1})
