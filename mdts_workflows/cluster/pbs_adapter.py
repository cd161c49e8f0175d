"""FireWorks' PBS adapter, for a file that names no queue."""

from fireworks.user_objects.queue_adapters.common_adapter import CommonAdapter


class PbsAdapter(CommonAdapter):  # type: ignore[misc]
    """Counts jobs in every queue for `qlaunch -m`, where FireWorks' own crashes or counts none."""

    _fw_name = "{{mdts_workflows.cluster.pbs_adapter.PbsAdapter}}"

    def _parse_njobs(self, output_str: str, username: str) -> int:
        counter = CommonAdapter("PBS", queue=self.get("queue") or "")  # "" matches any name
        return int(counter._parse_njobs(output_str, username))
