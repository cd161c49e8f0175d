"""A campaign's Fireworks. A job is one Firework, alone in its workflow, for one or more trials.

Fireworks are found by the job id in their spec and never by `fw_id`, which `lpad reset` hands
out again. Nothing here waits for a workflow's lock, which a killed worker leaves behind.
"""

import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress

from fireworks import Firework, FWAction, LaunchPad, Workflow

from mdts_workflows.campaign.firetask import ComputeTrials
from mdts_workflows.campaign.storage.documents import CampaignDocument, TrialDocument
from mdts_workflows.campaign.storage.launch import LAUNCHER
from mdts_workflows.campaign.storage.parcel import pack
from mdts_workflows.campaign.storage.store import Store
from mdts_workflows.campaign.storage.trial import Document, now

WAITING_STATES = ["WAITING", "READY"]
STARTED_STATES = ["RESERVED", "RUNNING"]
OPEN_STATES = [*WAITING_STATES, *STARTED_STATES, "PAUSED"]

_FIELDS = [
    "fw_id",
    "state",
    "launches",
    "archived_launches",
    "updated_on",
    "spec.mdts.job",
    "spec._exception_details",
]
_LAUNCH_FIELDS = [
    "launch_id",
    "launch_dir",
    f"fworker.env.{LAUNCHER}",
    "state",
    "state_history.reservation_id",
    "action.stored_data._exception._stacktrace",
]


def _if_launch_is_there() -> suppress:
    """It may not have been written yet, or `lpad` may be deleting it."""
    return suppress(IndexError, ValueError)


class Queue:
    def __init__(self, store: Store, launchpad: LaunchPad) -> None:
        self._store, self.launchpad = store, launchpad
        self._db = store.db

    def fireworks(self, jobs: Iterable[str]) -> dict[str, Document]:
        """By job: the campaign's open Fireworks, and those of `jobs` whatever their state."""
        found = self._find({"spec.mdts.campaign_id": self._store.id, "state": {"$in": OPEN_STATES}})
        if others := [job for job in jobs if job not in found]:
            found |= self._find({"spec.mdts.job": {"$in": others}})
        return found

    def as_checked_out(self, fw_id: int, job: str) -> Document | None:
        """A launchpad keeps a copy of the Firework that it has handed out, which saves asking."""
        copies = map(self.launchpad.backup_fw_data.get, (fw_id, None))
        mine = [copy for copy in copies if copy and copy["spec"].get("mdts", {}).get("job") == job]
        latest: Document | None = max(mine, key=lambda copy: copy["launches"], default=None)
        return latest or self._find({"spec.mdts.job": job}).get(job)

    def _find(self, query: Document) -> dict[str, Document]:
        found = self._db.fireworks.find(query, _FIELDS)
        return {firework["spec"]["mdts"]["job"]: firework for firework in found}

    def launches(self, launch_ids: Sequence[int]) -> dict[int, Document]:
        found = self._db.launches.find({"launch_id": {"$in": launch_ids}}, _LAUNCH_FIELDS)
        return {launch["launch_id"]: launch for launch in found} if launch_ids else {}

    def submit(self, jobs: Sequence[list[TrialDocument]], campaign: CampaignDocument) -> range:
        """Add a Firework for each list of trials, and return their `fw_id`s."""
        physics = self._store.physics() if campaign["queue"]["offline"] else None
        first = self.launchpad.get_new_fw_id(len(jobs))
        workflows = [
            self._workflow(fw_id, trials, campaign, physics)
            for fw_id, trials in enumerate(jobs, first)
        ]
        # Workflows first, since a worker may check a Firework out the moment that it is there.
        self._db.workflows.insert_many([wf.to_db_dict() for wf in workflows])
        self._db.fireworks.insert_many([wf.fws[0].to_db_dict() for wf in workflows])
        return range(first, first + len(jobs))

    def remove_empty_workflows(self) -> None:
        """A step that is killed within `submit` leaves workflows with no Firework."""
        mine = {"state": "READY", "metadata.campaign_id": self._store.id}
        jobs = self._db.workflows.distinct("metadata.job", mine)
        if empty := set(jobs) - set(self._find({"spec.mdts.job": {"$in": jobs}})):
            self._db.workflows.delete_many({**mine, "metadata.job": {"$in": list(empty)}})

    def _workflow(
        self,
        fw_id: int,
        trials: list[TrialDocument],
        campaign: CampaignDocument,
        physics: Document | None,
    ) -> Workflow:
        numbers = [trial["number"] for trial in trials]
        tag = {"campaign": self._store.name, "campaign_id": self._store.id, "job": trials[0]["job"]}
        settings = campaign["queue"]
        spec: Document = {"mdts": {**tag, "trials": numbers}, "_add_launchpad_and_fw_id": True}
        chosen = {
            "_category": settings["category"],
            "_priority": settings["priority"],
            "_queueadapter": settings["resources"] or None,
        }
        spec |= {key: value for key, value in chosen.items() if value is not None}
        task = ComputeTrials()
        if physics:
            task["offline"] = pack(physics, campaign, trials)
        which = f"trials {numbers[0]}-{numbers[-1]}" if numbers[1:] else f"trial {numbers[0]}"
        name = f"{self._store.name} {which}"
        firework = Firework(task, spec=spec, name=name, state="READY", fw_id=fw_id)
        return Workflow([firework], name=name, metadata=tag)

    def recover_offline(self, firework: Document) -> None:
        """Show `lpad` how far an offline job has come."""
        self._unlock(firework)
        # The warning is of FW_ping.json, which we do not use.
        with warnings.catch_warnings(action="ignore"), _if_launch_is_there():
            self.launchpad.recover_offline(firework["launches"][-1], ignore_errors=True)

    def close(self, firework: Document, state: str) -> None:
        """Bring a Firework that no worker will finish to COMPLETED, FIZZLED or ARCHIVED."""
        self._unlock(firework)
        if firework["state"] in STARTED_STATES:
            with _if_launch_is_there():
                launch = self.launchpad.get_launch_by_id(firework["launches"][-1])
                launch.state = "COMPLETED" if state == "COMPLETED" else "FIZZLED"
                launch.action = FWAction()
                self.launchpad.forget_offline(launch.launch_id)
                self._db.launches.replace_one({"launch_id": launch.launch_id}, launch.to_db_dict())
        self.set_state(firework, state)

    def _unlock(self, firework: Document) -> None:
        self._db.workflows.update_one({"nodes": firework["fw_id"]}, {"$unset": {"locked": True}})

    def set_state(self, firework: Document, state: str) -> None:
        """Does nothing if a worker or a user has changed the Firework since it was read."""
        fw_id, changed = firework["fw_id"], {"state": state, "updated_on": now()}
        unchanged = {"_id": firework["_id"], "state": firework["state"]}
        if self._db.fireworks.update_one(unchanged, {"$set": changed}).matched_count:
            self._db.workflows.update_one(
                {"nodes": fw_id}, {"$set": {**changed, f"fw_states.{fw_id}": state}}
            )

    def delete_all(self) -> None:
        mine = {"spec.mdts.campaign_id": self._store.id}
        fields = ["fw_id", "launches", "archived_launches"]
        while batch := list(self._db.fireworks.find(mine, fields).limit(5000)):
            launches = [n for fw in batch for n in fw["launches"] + fw["archived_launches"]]
            self._db.launches.delete_many({"launch_id": {"$in": launches}})
            self._db.offline_runs.delete_many({"launch_id": {"$in": launches}})
            self._db.fireworks.delete_many({"_id": {"$in": [fw["_id"] for fw in batch]}})
        self._db.workflows.delete_many({"metadata.campaign_id": self._store.id})
