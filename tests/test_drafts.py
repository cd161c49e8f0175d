import pytest

from mdts_workflows.drafts import draft_of


def test_a_file_is_whole_or_as_it_was(tmp_path):
    path = tmp_path / "POSCAR"
    with draft_of(path) as draft:
        draft.write_text("whole")
        assert draft.name == path.name and not path.exists()
    with pytest.raises(KeyboardInterrupt), draft_of(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "whole"
    assert list(tmp_path.iterdir()) == [path]
