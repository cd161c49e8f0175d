"""A colleague who may only read the database."""

import json
import subprocess

import pymongo
import pytest

from mdts_workflows import Campaign, MdtsError
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.database.install import find_mongod
from mdts_workflows.database.mongod import command
from tests.campaign.test_migrations import OFFLINE, restore
from tests.mongo import Mongod


@pytest.fixture
def guarded():
    """The owner's database, on a server that asks for passwords, and its address for a reader."""
    server = Mongod()
    arguments = [*command(find_mongod(), server.folder, server.socket), "--auth"]
    server.process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL)
    try:
        server.start()
        with pymongo.MongoClient(server.uri) as client:
            client.admin.command("createUser", "owner", pwd="secret", roles=["root"])
        with pymongo.MongoClient(server.uri, username="owner", password="secret") as client:
            client.lab.command("createUser", "reader", pwd="secret", roles=["read"])
            yield client.lab, server.uri.replace("//", "//reader:secret@") + "/lab"
    finally:
        server.remove()


def test_a_reader_is_told_who_can_upgrade_and_can_then_read(guarded, tmp_path):
    db, address = guarded
    restore(db, OFFLINE)
    name = db.mdts_campaigns.find_one()["name"]
    launchpad = tmp_path / "reader.yaml"
    launchpad.write_text(json.dumps({"host": address, "uri_mode": True, "name": "lab"}))
    with pytest.raises(MdtsError, match=r"older format.*a user who may write"):
        Campaign.open(name, launchpad)
    assert db.mdts_campaigns.find_one()["format_version"] == 1
    Store.open(db, name)
    with Campaign.open(name, launchpad) as campaign:
        highest = max(trial.value for trial in campaign.trials("done"))
        assert campaign.status().best.value == campaign.dataframe()["value"].max() == highest
        assert campaign.dump(tmp_path / "copy.mdts") == len(campaign.trials())
