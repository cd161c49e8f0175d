import json
import socket
import subprocess
from urllib.parse import quote

import pymongo
import pytest
from typer.testing import CliRunner

from mdts_workflows.cli.db import app
from mdts_workflows.database.connection import connect
from mdts_workflows.errors import DatabaseError, InputError


def db(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def test_start_keeps_it_up_and_stop_waits_for_its_users(project, folder):
    assert "no private database" in db("status") + db("stop")
    assert list(project.iterdir()) == []
    db("start")
    mongod = folder.process("mongod")
    connect().close()
    assert f"process {mongod.pid}, until `mdts db stop`" in db("status")
    with connect() as database:
        with pytest.raises(DatabaseError, match="Another mdts command"):
            db("start", "--serve", "127.0.0.1")
        assert "will stop when" in db("stop")
        assert database.launchpad.get_new_fw_id() == 1
    assert folder.process("mongod") is None
    assert "not running" in db("status")


def test_a_served_database_wants_its_password_and_shows_it_nowhere(folder, monkeypatch):
    shown = db("start", "--serve", "127.0.0.1") + db("status")
    settings = json.loads(folder.launchpad_file.read_text())
    mongod = folder.process("mongod")
    listening = [each.laddr for each in mongod.net_connections() if each.status == "LISTEN"]
    assert listening == [("127.0.0.1", settings["port"])]
    for place in (f"127.0.0.1:{settings['port']}", quote(str(folder.socket_path()), safe="")):
        with pymongo.MongoClient(f"mongodb://{place}") as stranger:
            with pytest.raises(pymongo.errors.OperationFailure, match="requires authentication"):
                stranger.mdts.fireworks.find_one()
            with pytest.raises(pymongo.errors.OperationFailure, match="requires authentication"):
                stranger.admin.command("createUser", "first", pwd="user", roles=["root"])
    lpad = ["lpad", "-l", folder.launchpad_file, "add_scripts", "true"]
    shown += subprocess.check_output(lpad, text=True)
    with connect() as database:
        shown += repr(database)
        assert database.db.fireworks.count_documents({}) == 1

    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(socket, "gethostname", lambda: "a-compute-node")
        elsewhere.setattr(type(folder), "process", lambda *_: None)  # which sees none of ours
        with connect() as database:
            assert not database.is_private
            assert database.db.fireworks.count_documents({}) == 1
        with pytest.raises(DatabaseError, match="open on the host"):
            db("stop")

    password = settings["password"]
    assert password not in shown + " ".join(mongod.cmdline())
    files = [path for path in folder.path.rglob("*") if path.is_file()]
    holders = [path for path in files if password.encode() in path.read_bytes()]
    assert sorted(holders) == [folder.launchpad_file, folder.password_file]
    assert {path.stat().st_mode & 0o777 for path in holders} == {0o600}

    db("stop")
    with connect():
        assert folder.process("mongod").net_connections("inet") == []
    db("start", "--serve", "127.0.0.1")
    assert json.loads(folder.launchpad_file.read_text()) == settings


def test_a_taken_port_is_refused_and_what_was_up_stays_up(folder):
    db("start")
    mongod = folder.process("mongod")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(DatabaseError, match=f"Cannot listen on {address}"):
            db("start", "--serve", address)
    assert folder.process("mongod") == mongod


@pytest.mark.parametrize("address", ["", "27017", "a,b", "node:0", "node:70000", "mongodb://a"])
def test_what_is_no_address_is_refused(address, project):
    with pytest.raises(InputError, match="is no address"):
        db("start", "--serve", address)
    assert list(project.iterdir()) == []
