"""What a calculation may know of the machine that it runs on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os.path import expandvars
from pathlib import Path
from typing import Any, Self

from mdts_workflows.errors import WorkerError
from mdts_workflows.inputs.fingerprint import file_digest
from mdts_workflows.inputs.paths import expand_home


@dataclass(kw_only=True)
class Workspace:
    """`env` is the FireWorks worker's. `previous_directory` is that of a killed attempt."""

    path: Path
    env: Mapping[str, Any] = field(default_factory=dict)
    previous_directory: Path | None = None
    known_files: Mapping[str, str] = field(default_factory=dict)
    worker_files: dict[str, str] = field(default_factory=dict)
    registered: dict[Path, str] = field(default_factory=dict)  # the hash that each had at first
    versions: dict[str, str] = field(default_factory=dict)

    @property
    def directory(self) -> Path:
        """`path`, made on first use."""
        self.path.mkdir(parents=True, exist_ok=True)
        return self.path

    def below(self, name: str) -> Self:
        """For a side calculation, in a folder of its own. It shares the files and versions."""
        previous = self.previous_directory and self.previous_directory / name
        return replace(self, path=self.path / name, previous_directory=previous)

    def setting(self, key: str) -> Any:
        if key not in self.env:
            raise WorkerError(f"this worker's `env` (in my_fworker.yaml) has no key '{key}'")
        return self.env[key]

    def path_setting(self, key: str) -> Path:
        return expand_home(expandvars(str(self.setting(key))))

    def register(self, name: str, path: Path) -> Path:
        """Record the hash of a file that only workers have, and refuse one that differs."""
        digest = self.registered.setdefault(path.absolute(), _digest(path))
        if self.known_files.get(name, digest) != digest:
            raise WorkerError(
                f"{path} differs from the '{name}' that the campaign's earlier trials used "
                f"(SHA-256 {digest[:12]}, not {self.known_files[name][:12]})"
            )
        self.worker_files[name] = digest
        return path

    def named_file(self, key: str) -> Path:
        """The registered file whose path is `env[key]`."""
        return self.register(key, self.path_setting(key))

    def check_registered(self) -> None:
        """After the calculation, which may have read its files at any time."""
        for path, digest in self.registered.items():
            if _digest(path) != digest:
                raise WorkerError(f"{path} was changed during the calculation")


def _digest(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError as error:
        raise WorkerError(f"this worker cannot read {path}: {error.strerror}") from None
