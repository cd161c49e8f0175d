"""The batch script that `qlaunch` would make of a queue adapter's file."""

import re
import shlex
import shutil
import subprocess
import sys
import warnings
from collections.abc import Mapping
from contextlib import redirect_stdout
from itertools import pairwise
from pathlib import Path
from string import Template
from typing import Any

from mdts_workflows.database.launchpad_file import read_mapping
from mdts_workflows.errors import InputError, suggest
from mdts_workflows.inputs.paths import expand_home

ANSWER_SECONDS = 15
_FILE_OPTIONS = {"-l", "--launchpad_file", "-w", "--fworker_file", "-c", "--config_dir"}


class QueueScript:
    def __init__(self, path: Path, resources: Mapping[str, Any]) -> None:
        self.path = path
        self.adapter = _load(path)
        known = {
            *re.findall(r"\$\$\{?(\w+)", Path(self.adapter.template_file).read_text()),
            "logdir",
        }
        for place, keys in ((path, self.adapter), (f"queue.resources, for {path}", resources)):
            for key in keys:
                if key not in known and not key.startswith("_"):
                    raise InputError(f"{place}: unknown key '{key}'; {suggest(key, known)}")
        self.adapter.update(resources)
        if not isinstance(self.adapter.get("rocket_launch"), str):
            raise InputError(f"{path}: rocket_launch: this key is required")
        self.is_offline = "--offline" in self.adapter["rocket_launch"]
        with warnings.catch_warnings(action="ignore"):  # about the keys checked above
            self.text: str = self.adapter.get_script_str(str(path.parent))
        syntax = _run(["bash", "-n"], self.text)
        if syntax.returncode:
            raise InputError(
                f"{path}: makes a script that bash cannot read: {syntax.stderr.strip()}"
            )

    def check_command(self, variables: Mapping[str, str]) -> None:
        """That the program and the files in `rocket_launch` exist, as far as can be told here."""
        words = shlex.split(self.adapter["rocket_launch"], comments=True)
        words = [Template(word).safe_substitute(variables) for word in words]
        program = next((word for word in words if Path(word).name == "rlaunch"), "$")
        if "$" not in program and not shutil.which(
            expand_home(program), path=variables.get("PATH")
        ):
            raise InputError(f"{self.path}: rocket_launch: there is no program {program}")
        for option, name in pairwise(words):
            # The private database writes its launchpad file when it first starts.
            if option in _FILE_OPTIONS and "$" not in name and name != variables.get("LAUNCHPAD"):
                file = expand_home(name)
                if not (file.is_absolute() and file.exists()):
                    raise InputError(
                        f"{self.path}: rocket_launch: {option} needs the absolute path of "
                        f"something that exists, not {name}"
                    )

    def try_scheduler(self) -> str:
        """Let Slurm judge the script, submitting nothing. PBS has no such mode."""
        submit = self.adapter.q_commands[self.adapter.q_type]["submit_cmd"]
        if not shutil.which(submit):
            return f"there is no {submit} on this machine"
        if self.adapter.q_type != "SLURM":
            return f"{submit} is on PATH"
        try:
            trial = _run([submit, "--test-only"], self.text)
            if trial.returncode == 0:
                return "Slurm would accept it"
            if _run(["sinfo"]).returncode == 0:
                raise InputError(
                    f"{self.path}: Slurm refuses the job: {' '.join(trial.stderr.split())}"
                )
        except (OSError, subprocess.TimeoutExpired):
            pass
        return "not tried, since Slurm does not answer"


def _load(path: Path) -> Any:
    with redirect_stdout(sys.stderr):  # on import, FireWorks prints which files it chose
        from fireworks.user_objects.queue_adapters.common_adapter import CommonAdapter

        from mdts_workflows.cluster.pbs_adapter import PbsAdapter

    adapters = {kind._fw_name: kind for kind in (CommonAdapter, PbsAdapter)}
    settings = {str(key): value for key, value in read_mapping(path).items()}
    for key, choices in (
        ("_fw_name", list(adapters)),
        ("_fw_q_type", list(CommonAdapter.default_q_commands)),
    ):
        if settings.get(key) not in choices:
            fault = f"not '{settings[key]}'" if key in settings else "this key is required"
            raise InputError(f"{path}: {key}: {fault}; {suggest(str(settings.get(key)), choices)}")
    adapter = adapters[settings["_fw_name"]].from_dict(settings)
    if not Path(adapter.template_file).is_file():
        raise InputError(f"{path}: _fw_template_file: there is no file {adapter.template_file}")
    return adapter


def _run(command: list[str], text: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, input=text, capture_output=True, text=True, timeout=ANSWER_SECONDS, check=False
    )
