"""A real MongoDB for the tests, reached through a socket in a folder of their own."""

import json
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path
from urllib.parse import quote

import pymongo
import pytest

from mdts_workflows.campaign.storage.store import ensure_indexes
from mdts_workflows.database.connection import connect
from mdts_workflows.database.install import find_mongod
from mdts_workflows.database.mongod import command


class Mongod:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="mdts-test-", dir="/tmp"))
        self.socket = self.folder / "m.sock"
        self.uri = f"mongodb://{quote(str(self.socket), safe='')}"
        self.process = None
        self._spare = self._layout = None

    def start(self):
        """Start it, unless it runs, and wait until it answers."""
        if self.process is None or self.process.poll() is not None:
            with (self.folder / "log").open("a") as log:
                arguments = command(find_mongod(), self.folder, self.socket)
                self.process = subprocess.Popen(arguments, stdout=log, stderr=log)
        with pymongo.MongoClient(self.uri, serverSelectionTimeoutMS=120_000) as client:
            client.admin.command("ping")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()

    def remove(self):
        self.kill()
        shutil.rmtree(self.folder)

    def new_launchpad(self, path):
        """Write a launchpad file for a new database that FireWorks can use."""
        self.start()
        name, self._spare = self._spare or f"test_{uuid.uuid4().hex}", None
        path.write_text(json.dumps({"host": self.uri, "uri_mode": True, "name": name}))
        with connect(path) as database:
            if self._layout is None:
                ensure_indexes(database.db)
                self._layout = layout_of(database.db)
        return path

    def hand_back(self, db):
        """Making the indexes takes longer than most tests, so a database is emptied and reused."""
        if self._spare or layout_of(db) != self._layout:
            db.client.drop_database(db.name)  # each keeps some fifty files open
            return
        for name in self._layout:
            db[name].delete_many({})
        db.fw_id_assigner.insert_one({"_id": -1, "next_fw_id": 1, "next_launch_id": 1})
        self._spare = db.name


def layout_of(db):
    kinds = {each["name"]: each["type"] for each in db.list_collections()}
    return {name: kind == "view" or db[name].index_information() for name, kind in kinds.items()}


@pytest.fixture(scope="session")
def mongod():
    server = Mongod()
    server.start()
    yield server
    server.remove()


@pytest.fixture
def launchpad_file(mongod, tmp_path_factory):
    path = mongod.new_launchpad(tmp_path_factory.mktemp("launchpad") / "my_launchpad.yaml")
    yield path
    mongod.start()
    with connect(path, create=False) as database:
        mongod.hand_back(database.db)
