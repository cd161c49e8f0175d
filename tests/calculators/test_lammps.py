import numpy as np
import pytest
from ase.build import bulk, fcc111, molecule
from ase.calculators.fd import calculate_numerical_stress
from ase.calculators.lj import LennardJones
from ase.calculators.tersoff import Tersoff

from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.calculators.core.workspace import Workspace
from mdts_workflows.calculators.lammps.calculator import Lammps
from mdts_workflows.errors import InputError, WorkerError

TERSOFF = {"pair_style": "tersoff", "pair_coeff": "* * SiCGe.tersoff Si(D) Ge"}
LIBRARY, TWO_RANKS = {}, {"lammps_command": "mpiexec -n 2 lmp"}


@pytest.fixture
def create(tmp_path, program):
    program("lmp")

    def create(settings, env=LIBRARY):
        stored = Lammps.parse(settings, folder=tmp_path).model_dump(mode="json")
        return Lammps.parse(stored).create(Workspace(path=tmp_path / "trial", env=env))

    return create


def patterns():
    """Mixed, then each species absent, then with a vacancy in a turned and sheared cell."""
    rng = np.random.default_rng(0)
    for germanium in (8, 0, 16, 5):
        atoms = bulk("Si", a=5.43, cubic=True).repeat((1, 1, 2))
        atoms.symbols[rng.permutation(16)[:germanium]] = "Ge"
        atoms.rattle(0.05, rng=rng)
        if germanium == 5:
            del atoms[3]
            atoms.set_cell(atoms.cell[[1, 0, 2]] + rng.uniform(-0.2, 0.2, (3, 3)))
            atoms.rotate(40, (1, 2, 3), rotate_cell=True)
        yield atoms


def independent_tersoff(path):
    """ASE's implementation, with the parameters of the same file."""
    text = Lammps(**TERSOFF).files[0].read().decode().replace("Si(D)", "Si")
    words = [word for line in text.splitlines() for word in line.partition("#")[0].split()]
    rows = [words[start : start + 17] for start in range(0, len(words), 17)]
    path.write_text("\n".join(" ".join(row) for row in rows if set(row[:3]) <= {"Si", "Ge"}))
    return Tersoff.from_lammps(path)


@pytest.mark.parametrize("env", [LIBRARY, {"lammps_command": "lmp"}, TWO_RANKS])
def test_tersoff_agrees_with_ase(create, tmp_path, env):
    calculator = create(TERSOFF, env)
    for atoms in patterns():
        reference = independent_tersoff(tmp_path / "ase.tersoff")
        difference = calculator.get_potential_energy(atoms) - reference.get_potential_energy(atoms)
        print(abs(difference) / len(atoms))
        assert abs(difference) / len(atoms) < 1e-6
        assert calculator.get_forces(atoms) == pytest.approx(reference.get_forces(atoms), abs=1e-6)
    if env == TWO_RANKS:
        assert "2 MPI tasks" in (tmp_path / "trial" / "lammps.out").read_text()
    assert (tmp_path / "trial").exists() == bool(env)


@pytest.mark.parametrize("env", [LIBRARY, TWO_RANKS])
def test_the_stress_is_the_slope_of_the_energy(create, env):
    *_, atoms = patterns()
    atoms.calc = create(TERSOFF)
    expected = calculate_numerical_stress(atoms, 1e-6)
    assert create(TERSOFF, env).get_stress(atoms) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(("units", "depth"), [("metal", 0.1), ("real", 2.306054783)])
def test_a_slab_is_open_along_its_normal_in_either_units(create, units, depth):
    slab = fcc111("Cu", (2, 2, 3), vacuum=0.5)
    settings = {"pair_style": "lj/cut 6", "pair_coeff": f"1 1 {depth} 2.3", "species": "cu"}
    calculator = create({**settings, "units": units, "commands": "pair_modify shift yes"})
    reference = LennardJones(epsilon=0.1, sigma=2.3, rc=6)
    for _ in range(2):
        slab.rattle(0.1)
        for name in ("energy", "forces", "stress"):
            expected = reference.get_property(name, slab)
            assert calculator.get_property(name, slab) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("env", [LIBRARY, TWO_RANKS])
def test_charges_reach_lammps(create, env):
    settings = {"pair_style": "coul/long 9", "pair_coeff": "* *", "species": ["Cl", "K", "Na"]}
    calculator = create({**settings, "commands": ["kspace_style ewald 1e-8"]}, env)
    salt = bulk("NaCl", "rocksalt", a=5.6, cubic=True)
    with pytest.raises(InputError, match="needs charges"):
        calculator.get_potential_energy(salt)
    salt.set_initial_charges([1, -1] * 4)
    assert calculator.get_potential_energy(salt) == pytest.approx(
        -4 * 1.747565 * 14.39965 / 2.8, 1e-5
    )


@pytest.mark.parametrize("env", [LIBRARY, {"lammps_command": "lmp"}])
def test_potentials_travel_or_stay_on_the_worker(create, tmp_path, env):
    (tmp_path / "potentials").mkdir()
    path = (
        Lammps(**TERSOFF)
        .files[0]
        .write(tmp_path / "potentials")
        .rename(tmp_path / "potentials/my.t")
    )
    settings = {"pair_style": "tersoff", "pair_coeff": "pair_coeff * * potentials/my.t Si(D) Ge"}
    atoms = next(patterns())
    expected = create(TERSOFF).get_potential_energy(atoms)
    on_worker = create({**settings, "worker_files": {"my.t": "big"}}, {**env, "big": str(path)})
    assert on_worker.get_potential_energy(atoms) == pytest.approx(expected)
    stored = create(settings, env)
    path.unlink()
    assert stored.get_potential_energy(atoms) == pytest.approx(expected)


def test_an_error_is_a_failure_and_the_library_recovers(create):
    calculator = create({"pair_style": "lj/cut 6", "pair_coeff": "* * 0.1 2", "species": ["Cu"]})
    atoms = bulk("Cu", cubic=True)
    good = calculator.get_potential_energy(atoms)
    clash = atoms.copy()
    clash.positions[1] = clash.positions[0]
    with pytest.raises(Failure) as failure:
        calculator.get_potential_energy(clash)
    assert failure.value.cause == "not finite"
    assert calculator.get_potential_energy(atoms) == pytest.approx(good)
    with pytest.raises(Failure, match="Unrecognized pair style"):
        create({**TERSOFF, "pair_style": "tersof"}).get_potential_energy(next(patterns()))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("no-such-lmp", "no program 'no-such-lmp'.*lammps_command"),
        ("mpiexec -n 1 no-such-lmp", "did not start"),
        ("sh -c 'kill -9 $$'", "killed from outside"),
        ("""sh -c 'lmp "$@"; lmp "$@"' sh""", "2 separate copies"),
    ],
)
def test_a_bad_command_is_the_machines_fault(create, command, message):
    with pytest.raises(WorkerError, match=message):
        create(TERSOFF, {"lammps_command": command}).get_potential_energy(next(patterns()))


def test_lammps_is_found_when_its_environment_is_not_activated(create, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    assert create(TERSOFF, TWO_RANKS).get_potential_energy(next(patterns())) < -60


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({**TERSOFF, "species": ["Ge", "Si"]}, "use one order"),
        ({**TERSOFF, "pair_style": " "}, "pair_style"),
        ({**TERSOFF, "files": "~no-such-user/a.sw"}, "cannot read"),
        ({"pair_style": "lj/cut 2.5", "pair_coeff": "1 1 1.0e-2 1."}, "species: list"),
        ({**TERSOFF, "pair_coeff": "* * none.tersoff Si"}, "cannot read .*none.tersoff"),
    ],
)
def test_bad_settings(create, settings, message):
    with pytest.raises(InputError, match=message):
        create(settings)


@pytest.mark.parametrize(("element", "message"), [("Si", "'Gee' is no element"), ("Ge", "no Ge")])
def test_a_misspelt_species_is_refused(element, message):
    with pytest.raises(InputError, match=message):
        Lammps(pair_style="zero 3", pair_coeff="* *", species="Si Gee").check([element])


def test_two_files_of_one_name_are_not_taken_for_one(create, tmp_path):
    for element in ("Cu", "Au"):
        (tmp_path / element).mkdir()
        (tmp_path / element / "pot.eam").write_text(element)
    lines = ["1 1 Cu/pot.eam", "2 2 Au/pot.eam"]
    with pytest.raises(InputError, match=r"Cu/pot\.eam and Au/pot\.eam"):
        create({"pair_style": "eam", "pair_coeff": lines, "species": ["Cu", "Au"]})


def test_an_included_file_brings_its_potentials_and_its_order_of_types(tmp_path, program):
    program("lmp")
    (tmp_path / "mine.inc").write_text("pair_style tersoff\npair_coeff * * SiCGe.tersoff Si(D) Ge")
    settings = {"pair_style": "zero 3", "pair_coeff": "* *", "commands": "include mine.inc"}
    stored = Lammps.parse({**settings, "species": ["Si", "Ge"]}, folder=tmp_path)
    assert stored.file_names() == ["mine.inc", "SiCGe.tersoff"]
    with pytest.raises(InputError, match="use one order"):
        Lammps.parse({**settings, "species": ["Ge", "Si"]}, folder=tmp_path)


@pytest.mark.parametrize("env", [LIBRARY, {"lammps_command": "lmp"}])
def test_charges_that_did_not_equilibrate_are_never_scored(create, env):
    def energy(steps):
        fix = f"fix q all qeq/reaxff 1 0 10 1e-6 reaxff maxiter {steps}"
        settings = {"pair_style": "reaxff NULL", "pair_coeff": "* * ffield.reax.cho C H O"}
        atoms = molecule("CH3CH2OH", vacuum=6, pbc=True)
        return create({**settings, "units": "real", "commands": fix}, env).get_potential_energy(
            atoms
        )

    assert energy(200) < -20
    with pytest.raises(Failure, match="convergence failed") as failure:
        energy(2)
    assert failure.value.cause == "unconverged"
