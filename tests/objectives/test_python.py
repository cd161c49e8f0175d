import subprocess
import sys

import pytest

from mdts_workflows.errors import CalculationError, InputError
from mdts_workflows.objectives.kinds import parse_objective
from tests.objectives.cases import alloy, compute


@pytest.fixture
def run(tmp_path):
    def run(expression, parameters="s", **keys):
        source = f"import numpy as np\ndef f({parameters}):\n return {expression}"
        (tmp_path / "user.py").write_text(source)
        objective = {"kind": "python", "function": "user:f", **keys}
        return compute(alloy({"Cu": 3, "Au": 1}), objective, "Au Cu Cu Cu", tmp_path, tmp_path)

    return run


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("s[0].specie.Z", (79.0, None, {})),
        ("np.float32(0.5)", (0.5, None, {})),
        ("np.array([2])", (2.0, None, {})),
        ("np.int64(1), np.array(0.25)", (1.0, 0.25, {})),
        ("{'value': 1, 'error': 2}", (1, None, {"error": 2})),
        ("{'value': 1, 'error': ''}", (1, None, {"error": ""})),
        ("{'value': 1, 'uncertainty': 0, 'properties': {'ok': np.True_}}", (1, 0, {"ok": True})),
    ],
)
def test_what_a_function_may_return(run, expression, expected):
    outcome = run(expression)
    assert (outcome.value, outcome.uncertainty, outcome.properties) == expected


@pytest.mark.parametrize(
    "expression",
    [
        "None",
        "False",
        "np.True_",
        "'1.5'",
        "1j",
        "np.ones(2)",
        "{'phase': 'bcc', 'energy': 1}",
        "{}",
        "{'value': 1, 'uncertainty': {'gap': 0.1}}",
    ],
)
def test_what_is_no_value(run, expression):
    with pytest.raises(CalculationError):
        run(expression)


def test_arguments_and_stored_files(run, tmp_path):
    (tmp_path / "table.txt").write_text("21")
    keys = {"arguments": {"scale": 2}, "files": {"table": "table.txt"}}
    assert run("scale * np.loadtxt(table)", "s, scale, table", **keys).value == 42
    with pytest.raises(InputError, match="missing a required argument: 'scale'"):
        run("scale", "s, scale")


def test_a_plain_function_is_an_objective_with_no_symmetry():
    assert parse_objective(alloy).declared_symmetry == "none"
    stated = {
        "Kind": "Python",
        "function": alloy,
        "unit": "eV",
        "symmetry": "Z",
        "time_limit": "2 h",
    }
    objective = parse_objective(stated)
    assert (objective.unit, objective.declared_symmetry, objective.time_limit) == ("eV", "z", 7200)


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        ({"kind": "enrgy"}, "objective: unknown kind 'enrgy'; did you mean 'energy'"),
        ({"calculator": "emt"}, "objective: the key 'kind' is required"),
        ({"kind": "energy", "calculator": "lamps"}, "objective.calculator: .* 'lammps'"),
        ({"kind": "energy", "calculator": "emt", "relax": "cel"}, "objective.relax: .* 'cell'"),
        (
            {"kind": "energy", "calculator": "emt", "references": {"Cu": "x.cif"}},
            r"objective.references.Cu: .*x.cif",
        ),
        ({"kind": "python", "function": "none:f"}, "objective.function: no module 'none'"),
    ],
)
def test_errors_name_the_file_and_the_key(objective, message):
    with pytest.raises(InputError, match=f"^c.yaml: {message}"):
        parse_objective(objective, "c.yaml")


def test_settings_are_read_without_heavy_imports():
    code = """
import sys
from mdts_workflows.evaluation import evaluator
from mdts_workflows.objectives import kinds
lammps = {"kind": "lammps", "pair_style": "zero 3", "pair_coeff": "* *", "species": "Si"}
espresso = {"kind": "espresso", "pseudopotentials": {}, "parameters": {"ecutwfc": 9}, "kspacing": 1}
imported = {"kind": "ase", "class": "ase.calculators.emt:EMT"}
for calculator in ("emt", "vasp", lammps, espresso, imported):
    kinds.parse_objective({"kind": "energy", "calculator": calculator, "relax": "cell"})
kinds.parse_objective("ewald")
print(sorted({"ase", "numba", "numpy", "pymatgen", "scipy"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
