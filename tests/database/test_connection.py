import json
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pytest
from fireworks import Firework, LaunchPad, ScriptTask

from mdts_workflows.database import connection
from mdts_workflows.database.connection import connect
from mdts_workflows.database.launchpad_file import configured_launchpad, read_launchpad
from mdts_workflows.errors import InputError, MdtsError

WHICH_FILE = """
import argparse
from fireworks import fw_config
from fireworks.scripts._helpers import _validate_config_file_paths

args = argparse.Namespace(launchpad_file=None, config_dir=fw_config.CONFIG_FILE_DIR)
_validate_config_file_paths(args, [("launchpad", "-l", False, fw_config.LAUNCHPAD_LOC)])
print(args.launchpad_file)
"""
HOME = "../home/.fireworks"


@pytest.mark.parametrize(
    "files",
    [
        {f"{HOME}/my_launchpad.yaml": ""},
        {"my_launchpad.yaml": "", f"{HOME}/FW_config.yaml": "LAUNCHPAD_LOC: a.yaml", "a.yaml": ""},
        {"env.yaml": "CONFIG_FILE_DIR: c", "c/my_launchpad.yaml": "", "my_launchpad.yaml": ""},
        {
            "env.yaml": "LAUNCHPAD_LOC: a.yaml",
            f"{HOME}/FW_config.yaml": "LAUNCHPAD_LOC: b.yaml",
            "a.yaml": "",
            "b.yaml": "",
        },
    ],
)
def test_the_configured_launchpad_is_the_one_that_fireworks_picks(files, monkeypatch):
    monkeypatch.setenv("FW_CONFIG_FILE", "env.yaml")
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    theirs = subprocess.check_output([sys.executable, "-c", WHICH_FILE], text=True)
    assert configured_launchpad().samefile(theirs.splitlines()[-1])


def test_a_given_launchpad_comes_before_a_configured_one(mongod, launchpad_file, project):
    configured = mongod.new_launchpad(project / "my_launchpad.yaml")
    for given, expected in ((None, configured), (launchpad_file, launchpad_file)):
        with connect(given) as database:
            assert database.db.name == read_launchpad(expected)["name"]
            assert not database.is_private
    assert not (project / "mdts-data").exists()


def test_a_launchpad_object_is_used_and_left_open(launchpad_file):
    launchpad = LaunchPad.from_file(str(launchpad_file))
    with connect(launchpad) as database, connect(database.launchpad_settings()) as again:
        assert database.launchpad is launchpad
        assert again.db.name == launchpad.db.name
    assert launchpad.get_fw_ids() == []


def test_reading_does_not_import_fireworks(launchpad_file):
    Path("my_launchpad.yaml").symlink_to(launchpad_file)
    code = (
        "import sys; from mdts_workflows.database.connection import connect; "
        "connect().db.results.find_one(); assert 'fireworks' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_readying_a_database_resets_nothing_even_at_once(launchpad_file):
    def add(_):
        with connect(launchpad_file) as database:
            return database.launchpad.add_wf(Firework(ScriptTask.from_str("true"), fw_id=-1))[-1]

    add(0)
    with connect(launchpad_file) as database, ThreadPoolExecutor(4) as pool:
        database.db.fw_id_assigner.drop()
        connect(launchpad_file, create=False).close()
        assert database.db.fw_id_assigner.find_one() is None
        assert sorted(pool.map(add, range(4))) == [2, 3, 4, 5]
        assert database.db.fireworks.count_documents({}) == 5
        assert database.db.fireworks.index_information()["fw_id_1"]["unique"]


@pytest.mark.parametrize(
    "settings",
    [
        {"host": "mongodb://{live}", "username": "me", "password": "hunter2"},
        {"host": "mongodb://me:hunter2@{live}", "uri_mode": True},
        {"host": "mongodb://me:hunter2@{dead}", "uri_mode": True},
        {"host": "mongodb://me:hunter2@x@{dead}", "uri_mode": True},
        {"host": "mongodb://me:hunter2/x@{dead}", "uri_mode": True},
        {"host": "mongodb://me:x?hunter2@{dead}", "uri_mode": True},
        {"host": "mongodb://me:hunter2", "uri_mode": True},
        {"host": "mongodb://{dead}/?tlsCertificateKeyFilePassword=x@hunter2", "uri_mode": True},
        {"host": "mongodb://{dead}/?pasword=hunter2", "uri_mode": True},
        {"host": "mongodb://{dead}", "mongoclient_kwargs": {"password": ["hunter2"]}},
        {"host": "mongodb://{dead}", "mongoclient_kwargs": {"tlsCAFile": "none.pem"}},
    ],
)
def test_failing_to_connect_shows_no_password(settings, mongod, monkeypatch, recwarn):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.3)
    sockets = {"live": mongod.socket, "dead": mongod.folder / "none.sock"}
    host = settings["host"].format(**{k: quote(str(v), safe="") for k, v in sockets.items()})
    Path("bad.yaml").write_text(json.dumps(settings | {"host": host, "name": "ours"}))
    with pytest.raises(MdtsError, match=r"bad\.yaml") as caught:
        connect("bad.yaml")
    assert caught.value.__context__ is None
    shown = traceback.format_exception(caught.value) + [str(each.message) for each in recwarn]
    assert "hunter2" not in "".join(shown)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected lines"),
        ("name: ours", "host: this key is required"),
        ("host:\nname: ours", "host: this key is required"),
        ("host: a\nuri_mode: true", "name: this key is required"),
        ("Host: a", "did you mean 'host'"),
        ("host: a\nprot: 1", "did you mean 'port'"),
        ("host: a\nport: '1'", "port: must be a whole number"),
        ("host: a\npassword: 12345", "password: must be text"),
        ("host: a\npassword: @hunter2", "not valid YAML at line 2"),
        ("host: a\npassword: hunter2\npassword: hunter2", "not valid YAML at line 3"),
    ],
)
def test_a_bad_launchpad_file_is_named_with_its_fault(text, message):
    Path("bad.yaml").write_text(text)
    with pytest.raises(InputError, match=f"bad.yaml: .*{message}") as caught:
        read_launchpad(Path("bad.yaml"))
    assert "hunter2" not in str(caught.value)


def test_a_launchpad_file_from_windows_or_an_old_fireworks_reads_the_same():
    text = "host: a\r\n\r\nport: 1\r\nssl: false\r\nssl_ca_certs: null\r\nlogdir: null\r\n"
    Path("old.yaml").write_bytes(text.encode("utf-8-sig"))
    assert read_launchpad(Path("old.yaml")) == {"host": "a", "port": 1}
