"""Finds what would make a batch job fail before it has waited in the queue."""

import json
import os
import subprocess
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mdts_workflows.cluster.queue_script import QueueScript
from mdts_workflows.database.connection import Database, connect
from mdts_workflows.database.folder import DataFolder
from mdts_workflows.database.launchpad_file import read_launchpad, read_mapping
from mdts_workflows.errors import InputError, MdtsError, suggest

_WORKER_KEYS = {"name": str, "category": str | list | None, "query": str, "env": dict | None}


@dataclass
class Preflight:
    folder: Path
    database: Database | None
    resources: Mapping[str, Any]
    category: str | None
    offline: bool
    variables: dict[str, str] = field(default_factory=lambda: dict(os.environ))

    def rows(self) -> list[tuple[str, str]]:
        rows, faults = [], []
        for path, check in self._checks():
            try:
                rows.append((str(path.relative_to(self.folder)), check(path)))
            except MdtsError as error:
                faults.append(str(error))
                if check == self._environment:
                    break  # the others would only repeat it
        if faults:
            raise InputError("\n".join(faults))
        return [(name, text) for name, text in rows if text]

    def _checks(self) -> Iterator[tuple[Path, Callable[[Path], str]]]:
        if (environment := self.folder / "launchers" / "environment.sh").exists():
            yield environment, self._environment
        for pattern, check in (
            ("my_launchpad*.yaml", self._launchpad),
            ("*fworker*.yaml", self._worker),
            ("*qadapter*.yaml", self._adapter),
        ):
            for place in (self.folder, self.folder / "launchers"):
                yield from ((path, check) for path in sorted(place.glob(pattern)))

    def _environment(self, path: Path) -> str:
        if b"\r" in path.read_bytes():
            raise InputError(f"{path}: has Windows line endings, which bash cannot read")
        # A login shell, as in a job: that is where `module` is defined.
        script = 'set -a; source "$0" >&2; printf "\\0"; exec env -0'
        result = subprocess.run(
            ["bash", "-lc", script, path],
            capture_output=True,
            stdin=subprocess.DEVNULL,
            check=False,
        )
        if complaints := [
            line for line in os.fsdecode(result.stderr).splitlines() if line.startswith(str(path))
        ]:
            raise InputError("\n".join(complaints))
        pairs = (pair.partition("=") for pair in os.fsdecode(result.stdout).split("\0")[1:])
        self.variables = {name: value for name, _, value in pairs}
        if (project := self.variables.get("PROJECT")) and Path(project).resolve() != self.folder:
            raise InputError(
                f"{path}: was written for {project}, and the project has moved. Delete "
                f"{path.parent} and run `mdts init --launchers`."
            )
        for name in ("FWORKER", "QADAPTER"):
            if not Path(self.variables.get(name, "")).is_file():
                raise InputError(
                    f"{path}: {name}: there is no file '{self.variables.get(name, '')}'"
                )
        return self._database_of_jobs(Path(self.variables.get("LAUNCHPAD", "")).resolve())

    def _database_of_jobs(self, path: Path) -> str:
        in_use = self.database.launchpad_file if self.database else None
        if in_use and in_use != path:
            return f"warning: jobs would use {path}, not {in_use}; set LAUNCHPAD"
        if not path.exists() or DataFolder(path.parent).is_local():
            if self.offline:
                return f"qlaunch uses {path}"
            return f"jobs use {path}; for other nodes, first run `mdts db start --serve ADDRESS`"
        return f"jobs use {path}: {self._launchpad(path)}"

    def _launchpad(self, path: Path) -> str:
        settings = read_launchpad(path)
        if settings.get("logdir"):
            _require_folder(path, settings["logdir"])
        with connect(path, create=False) as database:
            text = f"{database.description} answers"
        has_password = (
            "password" in json.dumps(settings, default=str).lower() or "@" in settings["host"]
        )
        if has_password and path.stat().st_mode & 0o077:
            return f"{text}; warning: others may read its password, so run chmod 600 on it"
        return text

    def _worker(self, path: Path) -> str:
        worker = read_mapping(path)
        for key in worker.keys() - _WORKER_KEYS.keys():
            raise InputError(f"{path}: unknown key '{key}'; {suggest(str(key), _WORKER_KEYS)}")
        for key, kind in _WORKER_KEYS.items():
            if key not in worker and key != "env":
                raise InputError(f"{path}: {key}: this key is required")
            if not isinstance(worker.get(key), kind):
                wanted = "a mapping" if key == "env" else "text; put it in quotes"
                raise InputError(f"{path}: {key}: must be {wanted}")
        try:
            dict(json.loads(worker["query"]))
        except (TypeError, ValueError):
            raise InputError(f"{path}: query: must be a JSON object, such as '{{}}'") from None
        taken = worker["category"]
        if taken and (self.category or "__none__") not in (
            taken if isinstance(taken, list) else [taken]
        ):
            return (
                f"warning: takes only the category {taken}, and this campaign's is "
                f"{self.category or 'not set'}"
            )
        return "takes this campaign's category"

    def _adapter(self, path: Path) -> str:
        chosen = Path(self.variables.get("QADAPTER", path)).resolve() == path.resolve()
        script = QueueScript(path, self.resources if chosen else {})
        script.check_command(self.variables)
        if logdir := script.adapter.get("logdir"):
            _require_folder(path, logdir)
        if not chosen:
            return ""  # one that is not in use is mentioned only for a fault
        if script.is_offline != self.offline:
            return (
                f"warning: {'has' if script.is_offline else 'lacks'} --offline, and this campaign "
                f"{'has' if self.offline else 'lacks'} queue.offline"
            )
        return f"renders; {script.try_scheduler()}"


def _require_folder(path: Path, logdir: str) -> None:
    if not Path(logdir).is_dir():
        raise InputError(f"{path}: logdir: the folder {logdir} does not exist")
