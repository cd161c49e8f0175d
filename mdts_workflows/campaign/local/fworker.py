"""The name and `env` of the FireWorks worker that local calculations run as."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from mdts_workflows.campaign.storage.trial import Document
from mdts_workflows.database.launchpad_file import configured_fworker, read_mapping
from mdts_workflows.errors import InputError

if TYPE_CHECKING:
    from fireworks import FWorker

FWorkerLike: TypeAlias = "str | Path | FWorker | None"


def load_fworker(fworker: FWorkerLike) -> Document:
    """With None, the one that `rlaunch` would use here."""
    fworker = fworker or configured_fworker()
    if fworker is None:
        return {"name": "mdts run", "env": {}}
    if not isinstance(fworker, str | Path):
        return {"name": fworker.name, "env": fworker.env}
    content = read_mapping(Path(fworker))
    env = content.get("env") or {}
    if not isinstance(env, dict):
        raise InputError(f"{fworker}: env: expected lines of the form 'key: value'")
    return {"name": str(content.get("name", "mdts run")), "env": env}
