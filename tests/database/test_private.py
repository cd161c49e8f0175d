import json
import os
import shutil
import signal
import socket
import subprocess
import time

import psutil
import pytest

from mdts_workflows.database.connection import connect
from mdts_workflows.database.folder import SILENCE_SECONDS, DataFolder, write_secret
from mdts_workflows.database.install import SERIES
from mdts_workflows.errors import DatabaseError
from tests.lab import wait_until


def processes(folder):
    return [folder.process("mongod"), folder.process("supervisor")]


def have_ended(processes):
    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(has_ended, processes))


def test_it_is_private_serves_lpad_and_leaves_no_process(project, monkeypatch):
    deep = project / ("Très profond, 100% " * 8)
    deep.mkdir()
    monkeypatch.chdir(deep)
    folder = DataFolder(deep / "mdts-data")
    with connect() as database:
        assert database.is_private
        running = processes(folder)
        assert running[0].net_connections("inet") == []
        for private in (folder.path, folder.socket_path().parent, folder.launchpad_file):
            assert private.stat().st_mode & 0o077 == 0
        lpad = ["lpad", "-l", "mdts-data/my_launchpad.yaml"]
        subprocess.run([*lpad, "add_scripts", "true", "-n", "first"], check=True)
        assert b"first" in subprocess.check_output([*lpad, "get_fws"])
    assert not any(process.is_running() for process in running)
    assert not folder.socket_path().exists()
    monkeypatch.chdir(project)
    with connect(folder.launchpad_file, create=False) as database:
        assert database.is_private
        assert database.db.fireworks.count_documents({}) == 1


def test_looking_makes_no_database(project):
    with pytest.raises(DatabaseError, match="no database here"):
        connect(create=False)
    assert list(project.iterdir()) == []


def test_commands_that_start_at_once_share_one_server_until_the_last_ends(command, folder):
    commands = [command("take an id") for _ in range(3)]
    assert sorted(int(each.stdout.readline()) for each in commands) == [1, 2, 3]
    running = processes(folder)
    for each in commands:
        assert processes(folder) == running
        each.communicate()
    assert have_ended(running)


def test_it_stops_after_the_last_command_is_killed(command, folder):
    holder = command()
    holder.stdout.readline()
    running = processes(folder)
    holder.kill()
    wait_until(lambda: have_ended(running))


def test_ctrl_c_leaves_the_command_time_to_store_its_results(command, folder):
    holder = command()
    holder.stdout.readline()
    running = processes(folder)
    wait_until(lambda: psutil.Process(holder.pid).status() == psutil.STATUS_SLEEPING)
    os.killpg(holder.pid, signal.SIGINT)
    assert holder.wait() == 0
    assert have_ended(running)
    with connect() as database:
        assert database.db.results.count_documents({"saved": True}) == 1


def test_a_killed_server_is_revived_with_every_acknowledged_write(folder):
    with connect() as database:
        for total in (100, 200, 300):
            mongod = folder.process("mongod")
            for _ in range(100):
                database.db.results.insert_one({})
            mongod.kill()
            wait_until(lambda mongod=mongod: have_ended([mongod]))
            database.revive()
            assert database.db.results.count_documents({}) == total


def test_a_server_whose_supervisor_was_killed_is_still_stopped(folder):
    with connect():
        running = processes(folder)
        running[1].kill()
    assert have_ended(running)


def test_deleting_the_folder_ends_a_server_that_was_kept_up(project, folder):
    with connect() as database:
        database.db.results.insert_one({})
        database.keep_up()
    running = processes(folder)
    assert not have_ended(running)
    shutil.rmtree(folder.path.rename(project / "trash"), ignore_errors=True)
    with connect() as database:
        wait_until(lambda: have_ended(running))
        assert database.db.results.count_documents({}) == 0


def test_a_copy_is_a_database_of_its_own(project, folder, monkeypatch):
    connect().close()
    folder.keep_file.write_text(folder.fingerprint())  # as after `mdts submit`
    shutil.copytree(folder.path, project / "copy" / "mdts-data")
    served = {"host": "127.0.0.1", "port": 1, "on": "login2", "folder": str(folder.path)}
    (project / "copy" / "mdts-data" / "address.json").write_text(json.dumps(served))
    with connect() as original:
        original.db.results.insert_one({})
        monkeypatch.chdir(project / "copy")
        with connect() as copy:
            assert copy.db.results.count_documents({}) == 0
        assert processes(DataFolder(project / "copy" / "mdts-data")) == [None, None]
    assert folder.process("mongod")


def test_a_folder_that_another_host_has_open_is_refused_until_that_falls_silent(folder):
    connect().close()
    folder.record_file.write_text(json.dumps({"host": f"not-{socket.gethostname()}"}))
    with pytest.raises(DatabaseError, match="open on the host not-"):
        connect()
    long_ago = time.time() - SILENCE_SECONDS - 1
    os.utime(folder.record_file, (long_ago, long_ago))
    with connect():
        os.utime(folder.record_file, (long_ago, long_ago))
        wait_until(lambda: folder.record_file.stat().st_mtime > time.time() - 10)


def test_a_folder_is_opened_only_by_its_own_series(folder, fake_program):
    connect().close()
    identity = json.loads(folder.identity_file.read_text())
    assert identity["series"] == SERIES
    folder.identity_file.write_text(json.dumps(identity | {"series": "3.6"}))
    fake_program("mongod", '[ "$1" = --version ] && echo "db version v3.6.1" || echo "3.6 ran"')
    with pytest.raises(DatabaseError, match=r"did not start: 3\.6 ran"):
        connect()


def test_damaged_data_is_reported_with_the_servers_own_reason(folder):
    connect().close()
    (folder.data / "storage.bson").write_bytes(b"damaged")
    with pytest.raises(DatabaseError, match=r"(?s)did not start.*metadata.*mongod\.log"):
        connect()
    assert processes(folder) == [None, None]


def test_a_server_gives_way_to_a_host_that_has_taken_the_folder_over(folder):
    with connect():
        running = processes(folder)
        write_secret(folder.record_file, json.dumps({"host": f"not-{socket.gethostname()}"}))
        wait_until(lambda: have_ended(running))
    assert folder.other_host()


def test_a_server_that_was_stopped_or_has_lost_its_socket_is_brought_back(folder):
    with connect() as database:
        database.db.results.insert_one({})
        for mishap in (folder.process("mongod").suspend, folder.socket_path().unlink):
            mishap()
            with connect() as other:
                assert other.db.results.count_documents({}) == 1


def test_a_host_may_change_its_name(folder):
    with connect():
        running = processes(folder)
        record = json.loads(folder.record_file.read_text())
        write_secret(folder.record_file, json.dumps(record | {"host": "its-name-at-home"}))
        for _ in range(2):  # the supervisor has looked in between
            os.utime(folder.record_file, (0, 0))
            wait_until(lambda: folder.record_file.stat().st_mtime > 0)
        with connect():
            assert processes(folder) == running
    assert have_ended(running)
