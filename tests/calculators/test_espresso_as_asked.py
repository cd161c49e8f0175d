"""What was asked for is what pw.x ran, in Debian's version and the current one."""

import re

import pytest
from ase import Atoms, units
from ase.build import bulk

from mdts_workflows.calculators.core.convergence import Convergence
from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.calculators.core.read_back import require_same_spins
from mdts_workflows.calculators.core.workspace import Workspace
from mdts_workflows.calculators.espresso.calculator import Espresso
from mdts_workflows.errors import InputError, WorkerError

FILES = {"Fe": "Fe.pz-nd-rrkjus.UPF", "Si": "Si.pz-vbc.UPF", "H": "H.pz-vbc.UPF"}
ROUGH = {"ecutwfc": 16, "ecutrho": 80, "degauss": 0.05, "conv_thr": 1e-4}
IRON = bulk("Fe", a=2.8, cubic=True)
IRON.set_initial_magnetic_moments([4, -4])
HYDROGEN = Atoms("H2", [[0, 0, 0], [1.6, 1.6, 1.6]], cell=[3.2] * 3, pbc=True, magmoms=[1, 1])


def espresso(cards="", kpoints=(1, 1, 1), **parameters):
    parameters = {**ROUGH, **parameters}
    return Espresso(pseudopotentials=FILES, parameters=parameters, kpoints=kpoints, cards=cards)


@pytest.fixture
def energy(tmp_path):
    def energy(settings, atoms, env):
        return settings.create(Workspace(path=tmp_path, env=env)).get_potential_energy(atoms)

    return energy


def test_u_survives_comments_and_reaches_both_spins(energy, current_espresso_env, tmp_path):
    plain = energy(espresso(), IRON, current_espresso_env)
    cards = "HUBBARD (atomic)\n# from linear response\n\nu fe-3d 5.0 ! eV"
    assert energy(espresso(cards), IRON, current_espresso_env) > plain + 1
    printed = (tmp_path / "pw.out").read_text()
    assert set(re.findall(r"U\((\w+)-3d\) = +5.0000", printed)) == {"Fe", "Fe1"}


def test_an_old_version_may_not_drop_u(energy, espresso_env):
    with pytest.raises(WorkerError, match="ignores the HUBBARD card"):
        energy(espresso("HUBBARD (atomic)\nU H-1s 2"), HYDROGEN, espresso_env)


@pytest.mark.parametrize(
    "cards", ["HUBBARD (norm-atomic)\nU Fe-3d 5", "HUBBARD (atomic)\nU Fe-3d 5\nJ Fe-3d 1"]
)
def test_forms_of_u_that_have_no_forces_give_an_energy(energy, current_espresso_env, cards):
    assert -1600 < energy(espresso(cards, conv_thr=0.01), IRON, current_espresso_env) < -1400


def test_fixed_occupations_isotopes_and_no_disk(energy, each_espresso_env, tmp_path):
    atoms = HYDROGEN.copy()
    atoms.set_masses([1.008, 2.014])
    settings = espresso(occupations="fixed", disk_io="none", input_dft="pbe")
    assert -30 < energy(settings, atoms, each_espresso_env) < -15
    printed = (tmp_path / "pw.out").read_text()
    assert re.search(r"total magnetization += +2.00", printed)
    assert re.findall(r"^ +H1? +1.00 +(\S+)", printed, re.MULTILINE) == ["1.00800", "2.01400"]


def test_under_pressure_the_value_is_the_enthalpy(each_espresso_env, tmp_path):
    settings = espresso(kpoints=(2, 2, 2), ecutwfc=8, ecutrho=32, conv_thr=1e-8, press=100)
    workspace = Workspace(path=tmp_path, env=each_espresso_env)
    relaxed = settings.relax(bulk("Si", a=5.3), workspace, Convergence(True, 0.05, 30))
    printed = (tmp_path / "pw.out").read_text()
    energy = float(re.findall(r"^!.*= +(\S+) Ry", printed, re.MULTILINE)[-1]) * units.Ry
    enthalpy = energy + 10 * units.GPa * relaxed.cell.volume
    assert relaxed.get_potential_energy() == pytest.approx(enthalpy, abs=1e-4)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ("s/^1 1 1 0/2 1 1 0/", "k-point grid"),
        ("/nspin/d", "spin False"),
        ("s/^3.2/3.3/", "the cell"),
        ("s/pz-vbc/blyp-vbc/", "pseudopotentials"),
        ("s/'pz'/'pw'/", "functional"),
        ("s/H-1s 2/H-1s 3/", r"U\(H-1s\) \[3.0\], not \[2.0\]"),
        ("s/^ATOMIC_SPECIES/SOLVENT\\\\n&/", "ignored 'SOLVENT"),
    ],
)
def test_a_run_of_something_else_is_never_scored(energy, current_espresso_env, edit, words):
    program = current_espresso_env["espresso_command"]
    command = ["sh", "-c", f'sed -i "{edit}" pw.in && {program} -in pw.in']
    settings = espresso("HUBBARD (atomic)\nU H-1s 2", ecutwfc=8, ecutrho=32, input_dft="pz")
    with pytest.raises(Failure, match=words) as failure:
        energy(settings, HYDROGEN, {**current_espresso_env, "espresso_command": command})
    assert failure.value.cause == "mismatch"


@pytest.mark.parametrize(
    ("cards", "words"),
    [
        ("U Fe-3d 5", "would ignore"),
        ("HUBBARD (atomic)\nU Fe 5", "has no term"),
        ("HUBBARD (atomic)\nU Fr-3d 5", "did you mean 'Fe'"),
        ("K_POINTS gamma", "leave out K_POINTS"),
    ],
)
def test_bad_cards(cards, words):
    with pytest.raises(InputError, match=words):
        espresso(cards).check(["Fe"])


def test_one_total_moment_may_not_override_the_patterns():
    aligned = IRON.copy()
    aligned.set_initial_magnetic_moments([4, 4])
    espresso(tot_magnetization=0).check_structures(lambda: [IRON])
    with pytest.raises(InputError, match="from 0 to 8"):
        espresso(tot_magnetization=0).check_structures(lambda: [IRON, aligned])


def test_a_spin_that_turns_over_makes_another_pattern():
    for final in ([3, -3], [-3, 3], [0.1, 0.1]):
        require_same_spins(IRON, final)
    with pytest.raises(Failure, match="turned over"):
        require_same_spins(IRON, [3, 3])
