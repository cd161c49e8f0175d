"""One structure gives one result, however its cell is written."""

import sys
from pathlib import Path

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk
from ase.stress import voigt_6_to_full_3x3_stress
from pymatgen.core import Lattice
from scipy.spatial.transform import Rotation

from mdts_workflows import Energy
from mdts_workflows.calculators.core.convergence import Convergence
from mdts_workflows.calculators.core.workspace import Workspace
from mdts_workflows.objectives.coulomb import coulomb_matrix
from mdts_workflows.objectives.integrity import require_same_pattern
from tests.calculators.test_vasp import POTCAR

ESPRESSO = {
    "kind": "espresso",
    "pseudopotentials": {"Al": "Al.pz-vbc.UPF", "Si": "Si.pz-vbc.UPF"},
    "parameters": {"ecutwfc": 7, "degauss": 0.1, "nosym": True},
    "kpoints": [1, 1, 1],
}
LENNARD_JONES = {"sigma": 2.4, "epsilon": 0.3, "rc": 6.0, "smooth": True}
# Settings, elements, the lattice constant, and how closely numbers agree.
CASES = {
    "emt": ("emt", "CuAu", 2.75, 1e-8),
    "tersoff": ("tersoff-sige", "SiGe", 2.8, 1e-8),
    "ase": (
        {"kind": "ase", "class": "ase.calculators.lj:LennardJones", "arguments": LENNARD_JONES},
        *("CuAu", 2.75, 1e-8),
    ),
    "lammps": (
        {"kind": "lammps", "pair_style": "eam/alloy", "pair_coeff": "* * CuNi.eam.alloy Cu Ni"},
        *("CuNi", 2.5, 1e-8),
    ),
    "chgnet": ("chgnet", "CuAu", 2.8, 1e-4),
    "vasp": ({"kind": "vasp", "incar": {"ISMEAR": 0}}, "CuAu", 2.75, 1e-6),
    "espresso": (ESPRESSO, "AlSi", 2.8, 0.02),  # the FFT grid follows the cell's vectors
}
CASES |= {"lmp": CASES["lammps"], "current espresso": CASES["espresso"]}
TURN = Rotation.from_rotvec([0.3, -0.5, 0.8]).as_matrix()
LEFT_HANDED, OBLIQUE = [[0, 1, 0], [1, 0, 0], [0, 0, 1]], [[1, 0, 0], [2, 1, 0], [0, 0, 1]]
BOTH = [[1, 1, 0], [1, 0, 0], [0, 0, 1]]


def plain(symbols, a, is_slab):
    """A slab's lower atom lies on its cell's face, and relaxes out through it."""
    cell = [[a, 0, 0], [0, 1.02 * a, 0], [0, 0, 9.5 if is_slab else 1.38 * a]]
    places = [[0, 0, 0], [0.52 * a, 0.5 * a, 0.66 * a]]
    return Atoms(symbols, places, cell=cell, pbc=[True, True, not is_slab])


def rewritten(atoms, vectors, turn=TURN):
    """With other lattice vectors, turned in space, and with an atom outside the cell."""
    places = atoms.positions + np.outer([0, 1], atoms.cell[0])
    return Atoms(atoms.numbers, places @ turn, cell=vectors @ atoms.cell[:] @ turn, pbc=atoms.pbc)


@pytest.fixture(params=CASES)
def case(request, tmp_path):
    name, env = request.param, {}
    if name == "vasp":
        for element in ("Cu_pv", "Au"):
            (tmp_path / f"POTCAR.{element}").write_text(POTCAR.format(element, element[:2]))
        stand_in = [sys.executable, Path(__file__).with_name("vasp_stand_in.py"), "emt"]
        env = {"vasp_potcar_dir": tmp_path, "vasp_command": stand_in}
    elif name == "lmp":
        env = {"lammps_command": request.getfixturevalue("program")("lmp")}
    elif "espresso" in name:
        env = request.getfixturevalue(f"{name.replace(' ', '_')}_env")
    elif name == "chgnet":
        request.getfixturevalue("chgnet")
    settings, symbols, a, tolerance = CASES[name]
    workspace = Workspace(path=tmp_path / "trial", env=env)
    return name, Energy(calculator=settings).calculator, workspace, (symbols, a), tolerance


@pytest.mark.parametrize("is_slab", [False, True], ids=["crystal", "slab"])
def test_energy_forces_and_stress(case, is_slab):
    _, settings, workspace, crystal, tolerance = case
    calculator = settings.create(workspace)

    def results(atoms, turn):
        atoms.calc = calculator
        stress = turn @ voigt_6_to_full_3x3_stress(atoms.get_stress()) @ turn.T
        return [atoms.get_potential_energy(), *(atoms.get_forces() @ turn.T).flat, *stress.flat]

    atoms = plain(*crystal, is_slab)
    expected = results(atoms, np.eye(3))
    assert min(np.abs(expected[1:7]).max(), np.abs(expected[7:]).max()) > tolerance
    for vectors in [BOTH] if is_slab else [LEFT_HANDED, OBLIQUE]:
        assert results(rewritten(atoms, vectors), TURN) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("is_slab", [False, True], ids=["crystal", "slab"])
@pytest.mark.parametrize("case", [name for name in CASES if name != "lmp"], indirect=True)
def test_relaxation(case, is_slab):
    name, settings, workspace, crystal, _ = case
    atoms = plain(*crystal, is_slab)
    is_costly = name == "vasp" or "espresso" in name
    # At Γ alone a cell is not stable; the slab's cell has a test of its own.
    convergence = Convergence("espresso" not in name and not (is_costly and is_slab), 0.01, 200)
    other = rewritten(atoms, BOTH)
    reference = Energy(calculator="emt").calculator if name == "vasp" else settings
    expected = reference.relax(atoms, workspace, convergence)
    found = settings.relax(other, workspace, convergence)
    energy = expected.get_potential_energy()
    assert found.get_potential_energy() == pytest.approx(energy, abs=0.02 if is_costly else 1e-3)
    assert found.cell[:] == pytest.approx(rewritten(expected, BOTH).cell[:], abs=0.05)
    bonds = [each.positions[1] - each.positions[0] for each in (found, rewritten(expected, BOTH))]
    assert bonds[0] == pytest.approx(bonds[1], abs=0.05)
    if is_slab:
        assert expected.cell[2] == pytest.approx(atoms.cell[2])


@pytest.mark.parametrize("case", ["emt", "tersoff", "ase", "lammps", "chgnet"], indirect=True)
@pytest.mark.parametrize("pbc", [[1, 1, 0], [0, 1, 0], [0, 0, 0]], ids=["slab", "wire", "cluster"])
def test_an_open_axis_has_no_images_however_short(case, pbc):
    _, settings, workspace, crystal, tolerance = case
    atoms = plain(*crystal, is_slab=False)
    atoms.pbc = pbc
    padded = atoms.copy()
    padded.set_cell(atoms.cell[:] * np.where(pbc, 1, 6)[:, None])
    padded.pbc = True
    energy = settings.create(workspace).get_potential_energy
    assert energy(atoms) == pytest.approx(energy(padded), abs=tolerance)


@pytest.mark.parametrize("case", ["vasp"], indirect=True)
def test_a_slab_at_its_cells_face_has_not_moved_across_the_cell(case):
    _, settings, workspace, crystal, _ = case
    atoms = plain(*crystal, is_slab=True)
    atoms.positions[1, 2] = 1.1
    relaxed = settings.relax(atoms, workspace, Convergence(False, 0.05, 50))
    assert -0.5 < relaxed.positions[0, 2] < 0
    require_same_pattern(atoms, relaxed, atoms.positions, 1.5)


@pytest.mark.parametrize("case", ["vasp", "espresso", "current espresso"], indirect=True)
def test_a_slabs_vacuum_does_not_relax(case):
    name, settings, workspace, *_ = case
    symbol, a = ("Cu", 2.4) if name == "vasp" else ("Al", 2.6)
    sheet = Atoms(symbol, cell=[a, a, 8], pbc=[True, True, False])
    if name == "vasp":  # EMT stresses the open axis only between layers
        sheet += Atoms(symbol, [[a / 2, a / 2, 1.7]])
    settings = settings.model_copy(update={"kpoints": (3, 3, 1)})
    relaxed = settings.relax(sheet, workspace, Convergence(True, 0.3, 50))
    assert relaxed.cell[2] == pytest.approx(sheet.cell[2], abs=1e-6)
    assert abs(relaxed.cell[0, 0] - a) > 0.01


@pytest.mark.parametrize("is_slab", [False, True], ids=["crystal", "slab"])
@pytest.mark.parametrize("vectors", [LEFT_HANDED, OBLIQUE, BOTH])
def test_the_ewald_sum(vectors, is_slab):
    def energy(atoms):
        lattice = Lattice(atoms.cell[:], pbc=tuple(atoms.pbc))
        return [1, -1] @ coulomb_matrix(lattice, atoms.positions) @ [1, -1] / 2

    atoms = plain("CsCl", 4.1, is_slab)
    assert energy(rewritten(atoms, vectors)) == pytest.approx(energy(atoms), abs=1e-6)


@pytest.mark.usefixtures("chgnet")
@pytest.mark.filterwarnings("ignore:Converting a tensor")
def test_a_relaxation_gets_the_stress_that_a_calculator_negates_in_a_left_handed_cell(tmp_path):
    settings = Energy(calculator={"kind": "ase", "class": "chgnet.model:CHGNetCalculator"})
    squeezed = bulk("Cu", a=3.5)
    squeezed.set_cell(-squeezed.cell[:])
    at_once = Convergence(cell=True, max_force=100, max_steps=2)
    same = settings.calculator.relax(squeezed, Workspace(path=tmp_path), at_once)
    assert same.cell[:] == pytest.approx(squeezed.cell[:])
    assert same.get_stress()[0] < -0.05
