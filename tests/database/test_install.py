import subprocess

import pytest

from mdts_workflows.database import install
from mdts_workflows.errors import DatabaseError


@pytest.fixture
def prefix(tmp_path, monkeypatch, fake_program):
    fake_program("mongod", 'echo "db version v4.4.1"')
    monkeypatch.setenv("MDTS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / f"mongodb-{install.SERIES}"


def test_the_pinned_series_on_path_is_used(prefix, fake_program):
    on_path = fake_program("mongod", f'echo "db version v{install.SERIES}.4"')
    assert install.find_mongod() == on_path
    assert not prefix.exists()


def test_an_interrupted_install_is_done_again_and_then_kept(prefix, capfd):
    (prefix / "bin").mkdir(parents=True)
    (prefix / "bin" / "mongod").write_text("cut short")
    program = install.find_mongod()
    assert f"db version v{install.SERIES}." in subprocess.getoutput(f"'{program}' --version")
    output = capfd.readouterr()
    assert (output.out, "Installing MongoDB" in output.err) == ("", True)
    assert install.find_mongod() == program
    assert capfd.readouterr().err == ""


def test_a_failed_install_says_what_to_do_instead(prefix):
    prefix.parent.mkdir()
    prefix.write_text("a file where the folder should be")
    with pytest.raises(DatabaseError, match=r"(?s)could not be installed.*on PATH.*-l my_launch"):
        install.find_mongod()
