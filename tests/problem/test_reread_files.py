from pathlib import Path

import pytest

from mdts_workflows.campaign.storage.migrations.reread_files import misread_reference
from mdts_workflows.inputs.stored_file import StoredFile

FILES = Path(__file__).parent / "structures"


def physics_with(name):
    file = StoredFile.model_validate(FILES / name).model_dump(mode="json")
    return {"objectives": {"value": {"kind": "ewald", "references": {"Au": -3.0, "Cu": file}}}}


@pytest.mark.parametrize(
    "name",
    ["lower-case-flags.vasp", "identity-only.cif", "rhombohedral-near-90.cif", "ammonium.cif"],
)
def test_a_campaign_of_format_1_stops_if_its_reference_was_misread(name):
    assert name in misread_reference(physics_with(name))


def test_other_references_let_it_go_on():
    assert misread_reference(physics_with("argyrodite.cif")) is None
