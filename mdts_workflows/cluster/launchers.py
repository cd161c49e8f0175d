"""Writes the files that take a campaign to a cluster, and tests them as the user left them."""

import base64
import json
import os
import secrets
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Mapping
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, StrictUndefined

from mdts_workflows.database.folder import PRIVATE_FOLDER, DataFolder
from mdts_workflows.database.launchpad_file import configured_launchpad

if TYPE_CHECKING:
    from mdts_workflows.database.connection import Database


def write_launchers(folder: Path, launchpad: Path | None = None) -> list[Path]:
    """Fill `folder`/launchers with the files that it lacks, and return those."""
    folder = folder.resolve()
    target = folder / "launchers"
    target.mkdir(parents=True, exist_ok=True)
    private = DataFolder(folder / PRIVATE_FOLDER).launchpad_file
    values = {
        "folder": folder,
        "environment": target / "environment.sh",
        "python": sys.executable,
        "bin": sysconfig.get_path("scripts"),
        "launchpad": (launchpad or configured_launchpad(folder) or private).absolute(),
        # Many Slurm sites have a qsub too.
        "scheduler": "pbs" if shutil.which("qsub") and not shutil.which("sbatch") else "slurm",
        "stock_template": _stock_template,
        "key": base64.b64encode(secrets.token_bytes(24)).decode(),
    }
    jinja = Environment(undefined=StrictUndefined, keep_trailing_newline=True)
    jinja.filters["sh"] = lambda value: shlex.quote(str(value))
    jinja.filters["yaml"] = lambda text: json.dumps(text, ensure_ascii=False)
    written = []
    for template in sorted(files("mdts_workflows.launchers").iterdir(), key=lambda file: file.name):
        path = target / template.name
        if template.name.startswith("_") or os.path.lexists(path):
            continue
        text = jinja.from_string(template.read_text(encoding="utf-8")).render(values)
        holds_secret = "password:" in text.lower() or template.name == "my_fworker.yaml"
        path.touch(0o600 if holds_secret else 0o777 if text.startswith("#!") else 0o666)
        path.write_text(text, encoding="utf-8")
        written.append(path)
    return written


def _stock_template(scheduler: str) -> str:
    path = f"fireworks/user_objects/queue_adapters/{scheduler}_template.txt"
    return distribution("fireworks").locate_file(path).read_text()


def check_launchers(
    folder: Path,
    database: "Database | None" = None,
    resources: Mapping[str, Any] | None = None,
    category: str | None = None,
    offline: bool = False,
) -> list[tuple[str, str]]:
    """A row for each launcher file in `folder` and its launchers/, for a campaign's queue settings.

    Raises one `InputError` that names every file with which a job would fail.
    """
    from mdts_workflows.cluster.preflight import Preflight

    return Preflight(folder.resolve(), database, resources or {}, category, offline).rows()
