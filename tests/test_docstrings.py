"""What `help()` shows of the public names: their keywords, and examples that run."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import mdts_workflows
from mdts_workflows import Energy

OBJECTIVES = ["Energy", "Ewald", "LammpsScript", "PythonFunction"]


@pytest.mark.parametrize("name", mdts_workflows.__all__)
def test_the_examples_of_a_class_and_its_methods_are_right(name, tmp_path, monkeypatch):
    (tmp_path / "workflows").symlink_to(Path(__file__).parents[1] / "workflows")
    monkeypatch.chdir(tmp_path)
    public = getattr(mdts_workflows, name)
    examples = doctest.DocTestFinder().find(public, globs={name: public})
    assert examples[0].examples or name == "Conductance", "its docstring has no example"
    runner = doctest.DocTestRunner()
    assert not [each.name for each in examples if runner.run(each).failed]


@pytest.mark.parametrize("name", [*OBJECTIVES, "Campaign", "Proposal"])
def test_the_keywords_shown_are_those_explained(name):
    public = getattr(mdts_workflows, name)
    arguments = inspect.getdoc(public).partition("Args:")[2].partition("Example:")[0]
    explained = re.findall(r"^    \**(\w+):", arguments, re.MULTILINE)
    assert sorted(explained) == sorted(inspect.signature(public).parameters)


def test_the_signature_stays_plain_once_a_class_is_used():
    Energy(calculator="emt")
    assert str(inspect.signature(Energy)).startswith("(*, calculator, per_atom=False,")
