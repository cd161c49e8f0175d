"""Against a stand-in executable: these tests never run VASP itself."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from ase import Atoms, units
from ase.constraints import FixAtoms
from pymatgen.io.vasp import Incar, Kpoints, Poscar

from mdts_workflows.calculators.core.convergence import Convergence
from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.calculators.core.workspace import Workspace
from mdts_workflows.calculators.vasp.calculator import Vasp
from mdts_workflows.errors import InputError, WorkerError

POTCAR = """ PAW_PBE {0} 01Jan2000
 6.0
 parameters from PSCTR are:
   VRHFIN ={1}: made up
   LEXCH  = PE
   TITEL  = PAW_PBE {0} 01Jan2000
   POMASS = 1.0; ZVAL = 6.0
   ENMAX  = 300.0; ENMIN = 200.0 eV
 END of PSCTR-controll parameters
 1.0 2.0
 End of Dataset
"""
pytestmark = pytest.mark.filterwarnings("ignore:Overriding POTCARs")
RELAX = Convergence(cell=False, max_force=0.02, max_steps=40)


@pytest.fixture
def workspace(tmp_path):
    for symbol in ("Fe_pv", "Fe", "O"):
        (tmp_path / symbol).mkdir()
        (tmp_path / symbol / "POTCAR").write_text(POTCAR.format(symbol, symbol.split("_")[0]))

    def workspace(mode="well", **env):
        env["vasp_command"] = [sys.executable, Path(__file__).with_name("vasp_stand_in.py"), mode]
        return Workspace(path=tmp_path / mode, env={"vasp_potcar_dir": tmp_path, **env})

    return workspace


@pytest.fixture
def oxide():
    places = [[0.1, 0, 0], [0.5, 0.1, 0], [0.5, 0.5, 0.2], [0.1, 0.5, 0.5]]
    atoms = Atoms(
        "FeOFeO", scaled_positions=places, cell=[4, 4, 5], pbc=True, magmoms=[4, 0, -4, 0]
    )
    atoms.set_constraint(FixAtoms([2]))
    return atoms


def calls(workspace):
    return [line.split() for line in (workspace.path / "calls").read_text().splitlines()]


def test_inputs_are_grouped_by_element_and_results_are_not(workspace, oxide):
    work = workspace(vasp_incar={"ncore": 4})
    calculator = Vasp(incar={"encut": 450}, kpoints=(3, 3, 2)).create(work)
    assert calculator.get_potential_energy(oxide) == -4
    expected = oxide.get_scaled_positions() * [[2], [1], [2], [1]]
    assert calculator.get_forces(oxide) == pytest.approx(expected)
    assert calculator.get_stress(oxide) / units.GPa == pytest.approx([-1, 0, 0, -2, 0, 0])

    incar, poscar = Incar.from_file(work.path / "INCAR"), Poscar.from_file(work.path / "POSCAR")
    assert (poscar.site_symbols, poscar.natoms) == (["O", "Fe"], [2, 2])
    assert [all(row) for row in poscar.selective_dynamics] == [True, True, True, False]
    assert (incar["MAGMOM"], incar["LDAUU"]) == ([0, 0, 4, -4], [0, 5.3])
    assert [incar[tag] for tag in ("ENCUT", "NSW", "IBRION", "NCORE")] == [450, 0, -1, 4]
    assert Kpoints.from_file(work.path / "KPOINTS").kpts == [(3, 3, 2)]
    assert set(work.worker_files) == {"POTCAR.Fe_pv", "POTCAR.O"}
    assert work.versions == {"vasp": "6.4.2"}


@pytest.mark.parametrize("input_set", ["MPRelaxSet", "MatPESStaticSet", "MPScanRelaxSet"])
def test_other_sets_with_a_species_absent(workspace, oxide, input_set):
    work, settings = workspace(), Vasp(input_set=input_set, potcars={"Fe": "Fe"})
    settings.check(["Fe", "O"])
    assert settings.create(work).get_potential_energy(oxide[[0, 2]]) == -2
    assert list(work.worker_files) == ["POTCAR.Fe"]
    assert calls(work)[0][0] == "0"


def test_a_cell_is_relaxed_twice_and_then_computed_afresh(workspace, oxide):
    work = workspace()
    relaxed = Vasp().relax(oxide, work, replace(RELAX, cell=True))
    assert [call[:2] for call in calls(work)] == [["40", "3"], ["40", "3"], ["0", "2"]]
    assert (relaxed.positions - oxide.positions)[:, 0] == pytest.approx([0.08, 0.08, 0, 0.08])


def test_a_killed_relaxation_continues_from_contcar(workspace, oxide):
    killed = workspace("killed")
    with pytest.raises(WorkerError, match="killed from outside"):
        Vasp().relax(oxide, killed, RELAX)
    relaxed = Vasp().relax(oxide, replace(workspace(), previous_directory=killed.path), RELAX)
    assert np.abs(relaxed.positions - oxide.positions).max() == pytest.approx(0.08)


def test_custodian_mends_an_unconverged_scf(workspace, oxide):
    work = workspace("needs-normal")
    assert Vasp().create(work).get_potential_energy(oxide) == -4
    assert [call[2] for call in calls(work)] == ["Fast", "Normal"]


@pytest.mark.parametrize(
    ("mode", "cause", "words"),
    [
        ("stalls", "unconverged", "SCF cycle"),
        ("truncated", "truncated", "vasprun.xml"),
        ("crash", "crash", "SIGSEGV"),
        ("tetrahedra", "unconverged", "not comparable"),
    ],
)
def test_failures_are_never_scored(workspace, oxide, mode, cause, words):
    work = workspace(mode)
    with pytest.raises(Failure, match=words) as failure:
        Vasp().create(work).get_potential_energy(oxide)
    assert failure.value.cause == cause
    assert len(calls(work)) <= 6
    assert (len(calls(work)) > 1) == (cause == "unconverged")


def test_a_worker_may_not_change_the_physics(workspace, oxide):
    with pytest.raises(WorkerError, match="not ENCUT"):
        Vasp().create(workspace(vasp_incar={"ENCUT": 300})).get_potential_energy(oxide)
    with pytest.raises(WorkerError, match="no Fe_sv/POTCAR"):
        Vasp(potcars={"Fe": "Fe_sv"}).create(workspace()).get_potential_energy(oxide)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"input_set": "MPRelax"}, "did you mean 'MPRelaxSet'"),
        ({"incar": {"ENCTU": 400}}, "did you mean 'ENCUT'"),
        ({"incar": {"NSW": 5}}, "`relax` sets it"),
        ({"incar": {"MAGMOM": [1, 2]}}, "by element"),
        ({"incar": {"SYSTEM": "mine; NSW = 9"}}, "start a tag"),
        ({"potcars": {"F": "Fe_pv"}}, "no POTCAR of 'F'"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        Vasp(**settings).check(["Fe"])


@pytest.mark.parametrize(
    ("mode", "error", "words"),
    [("stopped", WorkerError, "told to stop"), ("gives-up", Failure, "short of max_force")],
)
def test_a_relaxation_that_ends_early_is_never_scored(workspace, oxide, mode, error, words):
    with pytest.raises(error, match=words):
        Vasp().relax(oxide, workspace(mode), RELAX)


def test_a_slab_needs_room_for_its_periodic_images(workspace, oxide):
    oxide.pbc = [True, True, False]
    with pytest.raises(InputError, match=r"not periodic along c.*2\.5 Å"):
        Vasp().create(workspace()).get_potential_energy(oxide)
