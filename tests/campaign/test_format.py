"""format_1/ holds a campaign as format 1 stored it. Never write it again: migrate it.

Two trials are done, one waits in the queue, and one has its result only in a dead job's journal.
"""

import os
import shutil
from pathlib import Path

import pytest
from bson import json_util

from mdts_workflows import Campaign
from mdts_workflows.campaign.storage.journal import read_journal
from mdts_workflows.campaign.storage.store import ensure_indexes


@pytest.fixture
def stored(lab):
    shutil.copytree(Path(__file__).with_name("format_1"), lab.folder, dirs_exist_ok=True)
    lab.db.fw_id_assigner.delete_many({})
    for line in (lab.folder / "database.jsonl").read_text().splitlines():
        entry = json_util.loads(line)
        lab.db[entry["collection"]].insert_one(entry["document"])
    ensure_indexes(lab.db)
    with Campaign.open("format-1", lab.launchpad) as campaign:
        yield campaign


def test_a_campaign_of_format_1_is_continued_without_its_files(lab, stored):
    [journal] = lab.folder.glob("mdts-*.jsonl")
    os.utime(journal, (0, 0))
    [(dead, result)] = read_journal(journal).results.items()
    before = [trial.document for trial in stored.trials("done")]
    (lab.folder / "gold_pairs.py").unlink()
    assert stored.step().done == 3
    lab.drain()
    assert (stored.status().state, stored.status().done) == ("finished", 8)
    assert [trial.document for trial in stored.trials() if trial.number in (1, 2)] == before
    assert lab.db.mdts_trials.find_one({"_id": dead})["seconds"] == result["seconds"]
    assert stored.best.structure.composition.formula == "Cu8 Au4"


def test_its_file_and_its_patterns_are_still_recognised(lab, stored):
    with Campaign.from_file(lab.folder / "campaign.yaml", lab.launchpad) as campaign:
        problem, trials = campaign.problem, campaign.trials()
    keys = [problem.symmetry("crystal").key(problem.encode(trial.labels)) for trial in trials]
    assert keys == [trial.document["pattern"] for trial in trials]
    assert len(keys) == 4
