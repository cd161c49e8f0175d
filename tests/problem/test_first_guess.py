import pytest
from ase import Atom
from pymatgen.core import Lattice, Structure

from mdts_workflows import Campaign
from mdts_workflows.cli.starter import write_starter


@pytest.mark.parametrize(("lithium", "cobalt"), [(0.5, "Co"), (0.75, "Co3+")])
def test_a_delithiated_oxide_starts_whole_and_neutral(tmp_path, lithium, cobalt):
    species = [{"Li": lithium}, "Co", "O"]
    places = [[0, 0, 0], [0, 0, 0.5], [0, 0, 0.235]]
    host = Structure.from_spacegroup(166, Lattice.hexagonal(2.81, 14.4), species, places)
    if cobalt != "Co":
        host.add_oxidation_state_by_element({"Li": 1, "Co": 3, "O": -2})
    host.to(str(tmp_path / f"Li{lithium}CoO2.cif"))
    [file] = write_starter(str(tmp_path / f"Li{lithium}CoO2.cif"), tmp_path)
    assert file.name == f"Li{lithium}CoO2.yaml"
    definition = Campaign.from_file(file).definition
    definition.check_can_run()
    assert definition.problem.layout.charges["Co"] == 4 - lithium


def test_a_structure_with_an_empty_site(tmp_path, copper):
    copper.append(Atom("X", (1.8, 0, 0)))
    copper.write(tmp_path / "cu.xyz")
    [file] = write_starter(str(tmp_path / "cu.xyz"), tmp_path)
    assert Campaign.from_file(file).problem.species == ("Cu", "Ag")
