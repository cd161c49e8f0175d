import numpy as np
import pytest
from ase.build import bulk

from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.errors import InputError
from mdts_workflows.objectives.kinds import parse_objective
from mdts_workflows.problem.problem import Problem
from tests.objectives.cases import alloy, compute

START = """units metal
read_data ${structure}
pair_style tersoff
pair_coeff * * SiCGe.tersoff Si(D) Ge
"""
ENERGY = START + "run 0\nvariable value equal pe\n"
PATTERN = "Ge Si Si Ge Si Vac Si Si"


@pytest.fixture
def run(tmp_path, program):
    program("lmp")
    problem = alloy({"Si": 5, "Ge": 2, "Vac": 1}, host="Si", a=5.43)

    def run(script, env=None, **keys):
        (tmp_path / "mine.in").write_bytes(script.encode())
        objective = {"kind": "lammps", "script": "mine.in", "species": ["Si", "Ge"], **keys}
        return compute(problem, objective, PATTERN, tmp_path / "trial", tmp_path, env=env or {})

    run.problem = problem
    return run


def test_the_value_its_error_and_properties_are_read_back(run, tmp_path):
    script = (
        ENERGY
        + "variable uncertainty equal ${scale}*2\ngroup ge type 2\nvariable n equal count(ge)"
    )
    keys = {"variables": {"scale": 0.125}, "properties": "n", "species": []}
    outcome = run(
        "\ufeff" + script.replace("\n", "\r\n"), {"lammps_command": "mpiexec -n 2 lmp"}, **keys
    )
    direct = {"kind": "energy", "calculator": "tersoff-sige"}
    assert outcome.value == pytest.approx(
        compute(run.problem, direct, PATTERN, tmp_path).value, abs=1e-3
    )
    assert (outcome.uncertainty, outcome.properties) == (0.25, {"n": 2})


@pytest.mark.parametrize(
    ("ending", "cause", "words"),
    [
        ("fix 1 all nvx", "crash", "Unrecognized fix style"),
        ("quit", "truncated", "before the end"),
        ("minimize 0 1e-12 1 10", "unconverged", "max iterations"),
        (
            "change_box all boundary f f f\nvelocity all set 900 0 0\nfix 1 all nve\nrun 50",
            "fell apart",
            "Lost atoms",
        ),
    ],
)
def test_failures_have_their_cause(run, ending, cause, words):
    with pytest.raises(Failure, match=words) as failure:
        run(ENERGY + ending)
    assert failure.value.cause == cause


@pytest.mark.parametrize(
    ("script", "keys", "message"),
    [
        (ENERGY.replace("${structure}", "old.data"), {}, "never reads the candidate"),
        (ENERGY, {"value": "valeu"}, "did you mean 'value'"),
        (ENERGY, {"species": ["Ge", "Si"]}, "use one order"),
        (
            ENERGY.replace("Si(D) Ge", "Ge NULL"),
            {"species": []},
            "list the element of each atom type",
        ),
        (ENERGY, {"variables": {"structur": 1}}, "never uses 'structur'"),
        (ENERGY + "variable T equal 3\nprint ${T}", {"variables": {"T": 1}}, "overwrites 'T'"),
        (ENERGY, {"variables": {"T": '1"\nshell date'}}, "may not hold"),
        (ENERGY.replace("SiCGe", "none"), {}, "cannot read .*none.tersoff"),
    ],
)
def test_faults_are_found_before_anything_runs(run, tmp_path, script, keys, message):
    with pytest.raises(InputError, match=message):
        run(script, **keys)
    assert not (tmp_path / "trial").exists()


def test_comments_are_no_change_of_physics(tmp_path, program):
    program("lmp")

    def digest(script):
        (tmp_path / "mine.in").write_text(script)
        return parse_objective(
            {"kind": "lammps", "script": "mine.in"}, folder=tmp_path
        ).script.digest

    assert digest(ENERGY) == digest("# Mine\n\n" + ENERGY.replace("run 0", "run   0  # one step"))
    assert digest(ENERGY) != digest(ENERGY.replace("run 0", "run 1"))


def test_the_nemd_template_agrees_with_the_baths_own_tallies(tmp_path, program):
    program("lmp")
    host = bulk("Ar", "fcc", a=5.3, cubic=True).repeat((2, 2, 5))
    problem = Problem(host, [{"sites": [8], "composition": {"Ar": 1}}])
    variables = {
        "pair_style": "lj/cut 6.0",
        "pair_coeff": "* * 0.0104 3.4",
        "wall": 5.3,
        "bath": 5.3,
        "temperature": 20,
        "difference": 20,
        "timestep": 0.02,
        "settle": 40,
        "block": 40,
    }
    objective = {"kind": "lammps", "script": "nemd_conductance.in", "variables": variables}
    outcome = compute(problem, {**objective, "properties": "temperature_drop"}, "Ar", tmp_path)

    rows = [line.split() for line in (tmp_path / "lammps.out").read_text().splitlines()]
    table = np.array([row for row in rows if len(row) == 7 and row[0].isdigit()], float)
    ends = table[1:][np.diff(table[:, 0]) > 0][1:]  # of each block, and not of the settling
    power = (ends[:, 4] - ends[:, 3]).mean() / 2 / 40 * 1.602e-7  # W
    expected = power / outcome.properties["temperature_drop"] / (10.6e-10) ** 2 / 1e6
    assert len(ends) == 10
    assert outcome.value == pytest.approx(expected, rel=0.03)
    assert 0.005 < outcome.uncertainty / outcome.value < 0.15


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("minimize 0 1e-12 1 10\nrun 0", "unconverged"),
        ("timer timeout 1\nfix 1 all nve\nrun 1000000000", "truncated"),
    ],
)
def test_a_run_cut_short_is_not_hidden_by_a_tidy_ending(run, ending, cause):
    with pytest.raises(Failure) as failure:
        run(ENERGY + ending)
    assert failure.value.cause == cause


def test_a_script_keeps_its_own_list_of_seeds_and_its_own_files(run):
    script = "variable seed index 1 2 3\nvariable value equal 0\nlabel again\n"
    script += "variable value equal $(v_value+v_seed)\nnext seed\njump SELF again\n"
    assert run(START + script + "print 'the sum is ${value}' file result.txt").value == 6


def test_a_scripts_own_order_of_elements_holds(run):
    script = 'variable elements index "Si Ge"\nunits metal\nread_data ${structure}\n'
    script += "print '${elements}'\ngroup germanium type 2\nvariable value equal count(germanium)"
    assert run(script, species=[]).value == 2


def test_each_atom_has_its_own_mass_whatever_the_potential_says(tmp_path, program):
    program("lmp")
    script = [
        "units metal\natom_modify map array\nread_data &\n  ${structure}  # the pattern",
        "pair_style eam\npair_coeff 1 1 Cu_u3.eam\nmass 1 60",
        "variable value equal mass(all)\nvariable first equal mass[1]",
    ]
    (tmp_path / "mine.in").write_text("\n".join(script))
    problem = alloy({"Cu_63": 3, "Cu_65": 1}, masses={"Cu_63": 63, "Cu_65": 65})
    objective = {"kind": "lammps", "script": "mine.in", "properties": "first"}
    outcome = compute(problem, objective, "Cu_65 Cu_63 Cu_63 Cu_63", tmp_path / "trial", tmp_path)
    assert (outcome.value, outcome.properties["first"]) == (254, 65)


def test_the_nemd_template_moves_atoms_by_their_own_masses(tmp_path, program):
    """With four times the mass, the same trajectory takes twice as long."""
    program("lmp")
    host = bulk("Ar", "fcc", a=5.3, cubic=True).repeat((2, 2, 4))

    def conductance(slower):
        masses = {"Ar": 40 * slower**2, "Ar_heavy": 80 * slower**2}
        problem = Problem(host, [{"sites": [8], "composition": {"Ar_heavy": 1}}], masses=masses)
        times = {"timestep": 0.02, "settle": 1, "block": 2, "damping": 1}
        variables = {
            "pair_style": "lj/cut 6.0",
            "pair_coeff": "* * 0.0104 3.4",
            "blocks": 2,
            "wall": 5.3,
            "bath": 5.3,
            "temperature": 20,
            "difference": 20,
            **{name: time * slower for name, time in times.items()},
        }
        objective = {"kind": "lammps", "script": "nemd_conductance.in", "variables": variables}
        return compute(problem, objective, "Ar_heavy", tmp_path / str(slower)).value

    assert conductance(1) == pytest.approx(2 * conductance(2), rel=1e-4)


def test_a_flux_that_has_not_settled_is_no_result(run):
    def blocks(*powers):
        lines = [f'print "block {n}: {power} eV/ps across 60 K"' for n, power in enumerate(powers)]
        return "\n".join([ENERGY, *lines])

    with pytest.raises(Failure, match=r"not steady: it went from 2 to 1\.05") as failure:
        run(blocks(2.0, 1.6, 1.4, 1.2, 1.15, 1.05))
    assert failure.value.cause == "unconverged"
    assert run(blocks(1.6, 1.05, 2.0, 1.2, 1.4, 1.15)).value < 0
