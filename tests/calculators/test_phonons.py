"""Conductances from DFT and from a machine-learned potential, in the mass approximation."""

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk
from phonopy import Phonopy
from phonopy.structure.atoms import PhonopyAtoms

from mdts_workflows import Energy, phonon_conductance
from mdts_workflows.calculators.core.workspace import Workspace


def test_pw_x_gives_a_stretched_chain_its_band(tmp_path, espresso_env):
    pw = {"kind": "espresso", "pseudopotentials": {"Al": "Al.pz-vbc.UPF"}, "kspacing": 1.1}
    pw["parameters"] = {"ecutwfc": 6, "occupations": "smearing", "degauss": 0.1}
    chain = Atoms("Al", cell=[6.1, 6.1, 2.75], pbc=True).repeat((1, 1, 7))
    chain.symbols[3] = "Ga"
    keys = {"mass_approximation": {"Ga": "Al"}, "strained": True, "cutoff": 6, "area": 100}
    found = phonon_conductance(chain, pw, env=espresso_env, frequencies=64, **keys)
    assert found.lead_transmission[2] == 3 > found.transmission[2] > 2.5
    assert 0.2 < found.transmission.sum() / found.lead_transmission.sum() < 0.8
    six = Atoms("Al", cell=[6.1, 6.1, 2.75], pbc=True).repeat((1, 1, 6))
    mode = np.array([(0, 0, 1), (0, 0, -1)] * 3)
    six.positions += 0.01 * mode
    calculator = Energy(calculator=pw).calculator.create(Workspace(path=tmp_path, env=espresso_env))
    stiffness = -np.vdot(calculator.get_forces(six), mode) / 6 / 0.01
    top = found.frequencies[-1] + found.frequencies[0]
    assert top == pytest.approx(15.6333 * np.sqrt(stiffness / six[0].mass), rel=0.05)


@pytest.mark.usefixtures("chgnet")
def test_chgnet_gives_what_it_gives_through_phonopy(tmp_path):
    unit = bulk("Si", a=5.46)
    cell = PhonopyAtoms(unit.symbols, cell=unit.cell[:], positions=unit.positions)
    phonons = Phonopy(cell, [4, 4, 4], primitive_matrix="P")
    phonons.generate_displacements()
    calculator = Energy(calculator="chgnet").calculator.create(Workspace(path=tmp_path))
    phonons.forces = [
        calculator.get_forces(Atoms(each.symbols, each.positions, cell=each.cell, pbc=True))
        for each in phonons.supercells_with_displacements
    ]
    phonons.save(tmp_path / "silicon.yaml")
    atoms = bulk("Si", a=5.46, cubic=True).repeat((1, 1, 3))
    atoms.symbols[8:16] = "Ge"
    keys = {"mass_approximation": {"Ge": "Si"}, "cutoff": 7, "kpoints": 4, "frequencies": 16}
    found = phonon_conductance(atoms, "chgnet", strained=True, **keys)
    expected = phonon_conductance(atoms, phonopy=tmp_path / "silicon.yaml", **keys)
    assert found.value == pytest.approx(expected.value, rel=0.03)  # the grid is rough
    assert 0 < found.transmission.sum() < 0.5 * found.lead_transmission.sum()
