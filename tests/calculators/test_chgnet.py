import pytest
from ase import Atoms
from ase.build import bulk

from mdts_workflows import Energy
from mdts_workflows.calculators.ase.chgnet import Chgnet
from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.calculators.core.workspace import Workspace
from mdts_workflows.errors import InputError, WorkerError


def test_the_model_is_stored_and_checked():
    stored = Energy(calculator="chgnet").model_dump()["calculator"]
    assert stored == {"kind": "chgnet", "model": "0.3.0"}
    with pytest.raises(InputError, match="not trained on Cm"):
        Chgnet().check(["O", "Cm"])


@pytest.mark.usefixtures("chgnet")
def test_each_model_gives_its_own_functionals_energy(tmp_path):
    copper, workspace = bulk("Cu", a=3.62), Workspace(path=tmp_path)
    # PBE gives about -4.1 eV an atom. r2SCAN energies have another zero.
    assert Chgnet().create(workspace).get_potential_energy(copper) == pytest.approx(-4.1, abs=0.05)
    assert Chgnet(model="r2scan").create(workspace).get_potential_energy(copper) < -10
    assert "chgnet" in workspace.versions
    with pytest.raises(Failure, match="no neighbour"):
        Chgnet().create(workspace).get_potential_energy(Atoms("Cu", cell=[9] * 3, pbc=True))


@pytest.mark.usefixtures("chgnet")
def test_a_missing_gpu_is_the_machines_fault(tmp_path):
    with pytest.raises(WorkerError, match="no device 'cuda:99'"):
        Chgnet().create(Workspace(path=tmp_path, env={"chgnet_device": "cuda:99"}))
