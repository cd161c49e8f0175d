"""Starts a simulation code as the worker's `env` says, and tells whose fault a failure is."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sysconfig
from pathlib import Path

from mdts_workflows.calculators.core.workspace import Workspace
from mdts_workflows.errors import WorkerError

# A launcher or wrapper passes a signal on as -n, 128 + n or 256 - n.
_KILLED = {
    base + sign * n
    for n in (signal.SIGKILL, signal.SIGTERM)
    for base, sign in ((0, -1), (128, 1), (256, -1))
}
_MACHINE_TROUBLE = re.compile(
    r"No space left on device|Disk quota exceeded|signal (9|15)\b|Out Of Memory|oom.kill"
    r"|\*\*\* (STEP|JOB) .* CANCELLED|error while loading shared libraries"
    r"|Cannot allocate memory|insufficient virtual memory|Input/output error|Stale file handle"
    r"|error while writing"
)
_NEARLY_FULL_BYTES = 1 << 20


class Program:
    """The command in `env[key]`, or `default`. It is split into words, and run without a shell."""

    def __init__(self, workspace: Workspace, key: str, default: str) -> None:
        given = workspace.env.get(key) or default
        try:
            words = shlex.split(given) if isinstance(given, str) else [str(w) for w in given]
        except (ValueError, TypeError) as error:
            raise WorkerError(f"the worker's {key} is no command: {error}") from None
        self.key = key
        self.words = [os.path.expanduser(os.path.expandvars(word)) for word in words]  # noqa: PTH111
        self.environment = dict(os.environ)
        # pip puts lmp beside this Python, with the only mpiexec that can start it.
        ours = sysconfig.get_path("scripts")
        if any(shutil.which(w, path=ours) and not shutil.which(w) for w in self.words):
            self.environment["PATH"] = os.pathsep.join([ours, *os.get_exec_path()])
        if not self.words or not shutil.which(self.words[0], path=self.environment.get("PATH")):
            raise WorkerError(
                f"this worker has no program '{' '.join(self.words[:1])}'; install it, or set "
                f"`{key}` under `env` in the worker's my_fworker.yaml"
            )

    def run(self, arguments: list[str], output: Path, banner: str) -> tuple[int, str]:
        """Run beside `output`; give the exit status and what it printed. Raises WorkerError.

        `banner` matches a line that the code prints once as it starts.
        """
        with output.open("wb") as file:
            status = subprocess.call(
                [*self.words, *arguments],
                cwd=output.parent,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.STDOUT,
            )
        text = output.read_text(errors="replace")
        starts = len(re.findall(banner, text, re.MULTILINE))
        self.blame_machine(status, text, output.parent, started=starts > 0)
        if starts > 1:
            raise WorkerError(
                f"`{shlex.join(self.words)}` started {starts} separate copies: in `{self.key}`, "
                "use the launcher of the MPI library that the program was built with"
            )
        return status, text

    def blame_machine(self, status: int, text: str, directory: Path, started: bool) -> None:
        command = f"`{shlex.join(self.words)}`"
        if status in _KILLED:
            raise WorkerError(f"{command} was killed from outside (exit status {status})")
        if status and (trouble := _MACHINE_TROUBLE.search(text[-5000:])):
            raise WorkerError(f"{command} was stopped by the machine: {trouble[0]}")
        if shutil.disk_usage(directory).free < _NEARLY_FULL_BYTES:
            raise WorkerError(f"the disk that holds {directory} is full")
        if not started:
            raise WorkerError(f"{command} did not start (exit status {status}): {last_lines(text)}")


def last_lines(text: str, count: int = 3) -> str:
    lines = [line.strip() for line in text[-5000:].splitlines() if re.search(r"\w", line)]
    return " | ".join(lines[-count:]) or "it printed nothing"
