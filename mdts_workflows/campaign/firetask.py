"""The one Firetask. Stored Fireworks name this module and class, so neither may move."""

from typing import Any, ClassVar

from fireworks import FiretaskBase, FWAction, explicit_serialize

from mdts_workflows.campaign.storage.launch import keep_env_out_of_launches
from mdts_workflows.database.offline import mend_offline_mode

# An offline `rlaunch` imports this module just before the line that needs the mend.
mend_offline_mode()
keep_env_out_of_launches()


@explicit_serialize
class ComputeTrials(FiretaskBase):  # type: ignore[misc]
    """Computes the trials of one job, and then takes the controller's step."""

    optional_params: ClassVar = ["offline"]

    def run_task(self, fw_spec: dict[str, Any]) -> FWAction:
        # Imported here, because `lpad` loads this module to list Fireworks.
        from mdts_workflows.campaign.worker.job import run_offline, run_online

        tag, env = fw_spec["mdts"], fw_spec["_fw_env"]
        if self.launchpad is None:
            summary = run_offline(tag, env, self.get("offline"))
        else:
            summary = run_online(tag, env, self.launchpad, self.fw_id)
        return FWAction(stored_data=summary)
