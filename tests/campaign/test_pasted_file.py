import pytest

from mdts_workflows.campaign.definition.file import CampaignFile
from mdts_workflows.errors import InputError


def test_no_break_spaces_are_named_as_the_cause(tmp_path):
    (path := tmp_path / "campaign.yaml").write_text("name:\u00a0demo\nproblem: {}", "utf-8")
    with pytest.raises(InputError, match="no-break spaces"):
        CampaignFile.read(path)
