import re

import numpy as np
import pytest
from ase import units
from ase.build import bulk
from ase.constraints import FixAtoms
from ase.io import read

from mdts_workflows.calculators.core.convergence import Convergence
from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.calculators.core.workspace import Workspace
from mdts_workflows.calculators.espresso.calculator import Espresso
from mdts_workflows.calculators.espresso.input_file import PwInput
from mdts_workflows.errors import InputError, WorkerError

PSEUDOPOTENTIALS = {"Si": "Si.pz-vbc.UPF", "Al": "Al.pz-vbc.UPF", "Ge": "absent.UPF"}


def espresso(**parameters):
    parameters = {"system": {"ecutwfc": 8}, **parameters}
    return Espresso(pseudopotentials=PSEUDOPOTENTIALS, parameters=parameters, kpoints=(2, 2, 2))


@pytest.fixture
def workspace(tmp_path, espresso_env):
    return Workspace(path=tmp_path / "trial", env=espresso_env)


@pytest.fixture
def silicon():
    atoms = bulk("Si", a=5.43)
    atoms.positions[1] += [0.1, 0.1, 0.1]
    return atoms


def test_results_agree_with_ases_reading_of_the_text_output(workspace, silicon):
    silicon.symbols[1] = "Al"
    silicon.set_initial_magnetic_moments([0, 1.0])
    calculator = espresso().create(workspace)
    calculator.get_potential_energy(silicon)
    expected = read(workspace.path / "pw.out", format="espresso-out").calc.results
    for name in ("energy", "forces", "stress"):
        assert calculator.results[name] == pytest.approx(expected[name], rel=1e-6, abs=1e-5)
    text = (workspace.path / "pw.in").read_text()
    assert re.search(r"nspin += 2.*starting_magnetization\(2\) += 0.1\b", text, re.DOTALL)
    assert set(workspace.worker_files) == {"Si.pz-vbc.UPF", "Al.pz-vbc.UPF"}
    assert not (workspace.path / "scratch").exists()


def test_an_unconverged_scf_gets_a_remedy(workspace, silicon):
    energy = espresso(electron_maxstep=2).create(workspace).get_potential_energy(silicon)
    assert "convergence NOT achieved" in (workspace.path / "pw.attempt1.out").read_text()
    assert energy == pytest.approx(
        espresso().create(workspace).get_potential_energy(silicon), abs=1e-5
    )


def test_remedies_are_bounded(workspace, silicon, monkeypatch):
    monkeypatch.setattr("mdts_workflows.calculators.espresso.run.REMEDIES", ({"mixing_beta": 0.3},))
    with pytest.raises(Failure, match="after 1 remedies") as failure:
        espresso(electron_maxstep=2).create(workspace).get_potential_energy(silicon)
    assert failure.value.cause == "unconverged"


def test_a_relaxation_stops_at_its_limit_and_continues_after_a_kill(workspace, silicon, tmp_path):
    silicon.set_constraint(FixAtoms([0]))
    with pytest.raises(Failure, match="did not relax"):
        espresso().relax(silicon, workspace, Convergence(cell=True, max_force=0.01, max_steps=2))
    output = workspace.path / "pw.out"
    text = output.read_text()
    output.write_text(text[: text.rindex("ATOMIC_POSITIONS") + 60])  # killed in mid-line
    again = Workspace(path=tmp_path / "again", env=workspace.env, previous_directory=workspace.path)
    relaxed = espresso().relax(silicon, again, Convergence(cell=True, max_force=0.01, max_steps=50))
    began = read(again.path / "pw.in", format="espresso-in")
    assert 1e-3 < np.abs(began.positions - silicon.positions).max() < 0.3
    assert 1e-3 < np.abs(began.cell - silicon.cell).max() < 0.3
    assert np.abs(relaxed.positions[0]).max() < 1e-9
    assert np.abs(relaxed.get_forces()).max() < 0.02
    energies = re.findall(r"^!.*= +(\S+) Ry", (again.path / "pw.out").read_text(), re.MULTILINE)
    assert relaxed.get_potential_energy() == pytest.approx(float(energies[-1]) * units.Ry, abs=1e-5)


@pytest.mark.parametrize(
    ("parameters", "command", "cause"),
    [
        ({"smearing": "none such"}, "pw.x", "crash"),
        ({"max_seconds": 0.001}, "pw.x", "truncated"),
        ({}, "sh -c 'pw.x -in pw.in | head -n 40'", "truncated"),
    ],
)
def test_a_run_that_ends_badly_is_never_scored(workspace, silicon, parameters, command, cause):
    workspace.env["espresso_command"] = command
    with pytest.raises(Failure) as failure:
        espresso(**parameters).create(workspace).get_potential_energy(silicon)
    assert failure.value.cause == cause


def test_a_missing_or_different_pseudopotential_is_the_machines_fault(workspace, silicon):
    with pytest.raises(WorkerError, match=r"absent\.UPF"):
        espresso().create(workspace).get_potential_energy(bulk("Ge"))
    workspace.known_files = {"Si.pz-vbc.UPF": "0" * 64}
    with pytest.raises(WorkerError, match="differs"):
        espresso().create(workspace).get_potential_energy(silicon)
    assert not workspace.path.exists()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"ecutroh": 40}, "did you mean 'ecutrho'"),
        ({"control": {"Pseudo_Dir": "/a"}}, "espresso_pseudo_dir"),
        ({"scf_must_converge": False}, "never scored"),
        ({"starting_magnetization(1)": 0.5}, "`moments`"),
        ({"ecutwfc": "40 Ry"}, "as a number"),
        ({"starting_charge(1)": 0.5}, "numbered anew"),
        ({"space_group": 225}, "the structure sets it"),
        ({"nspin": 2}, "`moments`"),
        ({"title": "a'\"\n/"}, "may not hold quotes"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(InputError, match=message):
        espresso(**parameters).check(["Si"])


def test_a_spacing_gives_each_cell_its_grid():
    settings = Espresso(pseudopotentials={}, parameters={"ecutwfc": 8}, kspacing=0.3)
    atoms = bulk("Al", a=4.0, cubic=True).repeat((1, 2, 1))
    assert settings.grid(atoms) == (6, 3, 6)
    atoms.pbc = [True, True, False]
    assert settings.grid(atoms) == (6, 3, 1)


def test_values_may_be_written_as_in_fortran():
    parameters = espresso(conv_thr="1.0D-9", nosym=".TRUE.", smearing="mv").parameters
    assert parameters == {"ecutwfc": 8, "conv_thr": 1e-9, "nosym": True, "smearing": "mv"}


def test_a_hubbard_term_reaches_every_species_of_its_element(tmp_path):
    keys = {"pseudopotentials": dict.fromkeys(("Fe", "Ni", "O"), "x"), "kspacing": 1}
    keys["parameters"] = {"ecutwfc": 8}
    settings = Espresso(**keys, cards="HUBBARD (atomic)\nU Fe-3d 5.0\nU Ni-3d 6.0")

    def written(atoms):
        return PwInput(settings, atoms, {}).text(tmp_path)

    oxide = bulk("FeO", "rocksalt", a=4.3).repeat((2, 1, 1))
    oxide.set_initial_magnetic_moments([4, 0, -4, 0])
    assert "\nFe1 " in written(oxide)
    assert written(oxide).strip().endswith("HUBBARD (atomic)\nU Fe-3d 5.0\nU Fe1-3d 5.0")
    assert "HUBBARD" not in written(oxide[[1, 3]])
    with pytest.raises(InputError, match="by element"):
        Espresso(**keys, cards="HUBBARD (atomic)\nU Fe1-3d 5.0")
