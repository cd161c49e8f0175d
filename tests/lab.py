"""A campaign in a folder of its own, whose objective obeys files that a test puts beside it."""

import json
import multiprocessing
import os
import time
from collections import Counter
from contextlib import chdir
from pathlib import Path

import pytest
from fireworks import FWorker
from fireworks.core.rocket_launcher import launch_rocket, rapidfire

from mdts_workflows import Campaign
from mdts_workflows.campaign.worker.compute import close_evaluators
from mdts_workflows.database.connection import connect

OBJECTIVE = """
import os
import time
from pathlib import Path

from mdts_workflows.errors import WorkerError

HERE = Path(__file__).parent


def value(labels):
    word = "".join(labels)
    with (HERE / "calls").open("a") as calls:
        calls.write(word + "\\n")
    while (HERE / "hang").exists() or (HERE / f"hang-{word}").exists():
        time.sleep(0.01)
    if (HERE / "delay").is_symlink():
        time.sleep(float(os.readlink(HERE / "delay")))
    if (HERE / "fail").exists() or (HERE / f"fail-{word}").exists():
        raise ValueError("no convergence")
    if (HERE / "broken").exists():
        raise WorkerError("the disk is full")
    if (HERE / f"crash-{word}").exists():
        os.abort()
    offset = 0.5 if (HERE / "offset").exists() else 0
    return int(word.replace("a", "0").replace("b", "1"), 2) + offset
"""

# Forked from a server that has done the imports, a process starts in milliseconds.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    ["tests.lab", "mdts_workflows.campaign.worker.job", "mdts_workflows.campaign.control.planner"]
)


def true_value(labels):
    return int("".join(labels).replace("a", "0").replace("b", "1"), 2)


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def work(launchpad_file, folder, steps=True, forever=False):
    """What `rlaunch rapidfire` does."""
    with chdir(folder), connect(launchpad_file) as database:
        fworker = FWorker(env={"mdts_step": steps})
        launches = "infinite" if forever else 0
        rapidfire(database.launchpad, fworker, nlaunches=launches, sleep_time=0.1, strm_lvl="ERROR")


class Lab:
    def __init__(self, folder, launchpad_file):
        self.folder, self.launchpad_file = folder, launchpad_file
        self.database = connect(launchpad_file)
        self.db, self.launchpad = self.database.db, self.database.launchpad
        self._campaigns, self._processes = [], []
        self.set_objective(OBJECTIVE)

    def set_objective(self, source):
        (self.folder / "objective.py").write_text(source)

    def write(self, name="demo", queue=None, objective=None, positions=12, **search):
        half = positions // 2
        content = {
            "name": name,
            "problem": {"positions": positions, "composition": {"a": half, "b": half}},
            "objective": {"kind": "python", "function": "objective:value", **(objective or {})},
            "search": {"strategy": "mdts", "budget": 6, "parallel": 2, **search},
            "queue": queue or {},
        }
        path = self.folder / "campaign.yaml"
        path.write_text(json.dumps(content))
        return path

    def campaign(self, *args, **settings):
        self._campaigns.append(
            Campaign.from_file(self.write(*args, **settings), self.launchpad_file)
        )
        return self._campaigns[-1]

    def submit(self, *args, **settings):
        campaign = self.campaign(*args, **settings)
        campaign.submit()
        return campaign

    def launch(self, fw_id=None, steps=False):
        return launch_rocket(self.launchpad, FWorker(env={"mdts_step": steps}), fw_id, "ERROR")

    def drain(self):
        work(self.launchpad_file, self.folder)

    def spawn(self, target, *args, **keywords):
        self._processes.append(processes.Process(target=target, args=args, kwargs=keywords))
        self._processes[-1].start()
        return self._processes[-1]

    def spawn_worker(self, **keywords):
        return self.spawn(work, self.launchpad_file, self.folder, **keywords)

    def hanging_worker(self, trial):
        """A worker that is in the middle of `trial` until `release` or `kill`."""
        before = self.calls()["".join(trial.labels)]
        self.set("hang", trial)
        worker = self.spawn_worker(steps=False)
        wait_until(lambda: self.calls()["".join(trial.labels)] > before)
        return worker

    def kill_during(self, trial):
        worker = self.hanging_worker(trial)
        worker.kill()
        worker.join()
        self.clear("hang", trial)

    def set(self, flag, trial=None, text=""):
        """A text is kept as a link, since a file that is read would be part of the physics."""
        path = self._flag(flag, trial)
        path.symlink_to(text) if text else path.touch()

    def clear(self, flag, trial=None):
        self._flag(flag, trial).unlink()

    def _flag(self, flag, trial):
        return self.folder / (f"{flag}-{''.join(trial.labels)}" if trial else flag)

    def calls(self):
        path = self.folder / "calls"
        return Counter(path.read_text().split() if path.exists() else [])

    def state_of(self, fw_id):
        return self.db.fireworks.find_one({"fw_id": fw_id})["state"]

    def move_to_another_machine(self):
        """Make the workers that claimed trials look remote, so only heartbeats tell of them."""
        remote = {"$set": {"worker.machine": "elsewhere"}}
        self.db.mdts_trials.update_many({"worker": {"$ne": None}}, remote)

    def assert_sound(self, campaign, done):
        trials = campaign.trials("done")
        assert len(trials) == done
        assert not campaign.trials("pending")
        assert len({trial.labels for trial in trials}) == done
        assert [trial.value for trial in trials] == [true_value(trial.labels) for trial in trials]

    def close(self):
        for process in self._processes:
            process.kill()
            process.join()
        for campaign in self._campaigns:
            campaign.close()
        close_evaluators()
        self.database.close()


@pytest.fixture
def lab(tmp_path, launchpad_file, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    lab = Lab(tmp_path, launchpad_file)
    yield lab
    lab.close()
