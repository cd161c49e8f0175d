"""Finds and reads FireWorks' configuration files without importing FireWorks, which is slow."""

import os
from collections.abc import Mapping
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from mdts_workflows.errors import InputError

KEY_TYPES: dict[str, type] = {
    "host": str,
    "port": int,
    "name": str,
    "username": str,
    "password": str,
    "authsource": str,
    "uri_mode": bool,
    "mongoclient_kwargs": dict,
    "logdir": str,
    "strm_lvl": str,
    "user_indices": list,
    "wf_user_indices": list,
}
TYPE_WORDS = {
    str: "text; put it in quotes",
    int: "a whole number, without quotes",
    bool: "true or false",
    dict: "a mapping",
    list: "a list",
}


def configured_launchpad(here: Path = Path()) -> Path | None:
    """The file that `lpad` would use in the folder `here` when given no option."""
    return _configured("launchpad", here)


def configured_fworker() -> Path | None:
    """The file that `rlaunch` would use here when given no option."""
    return _configured("fworker", Path())


def _configured(kind: str, here: Path) -> Path | None:
    folders = [here, Path.home() / ".fireworks"]
    if (fireworks := find_spec("fireworks")) and fireworks.origin:
        folders.append(Path(fireworks.origin).parents[1])
    configs = [folder / "FW_config.yaml" for folder in folders]
    if named := os.environ.get("FW_CONFIG_FILE"):
        configs.append(Path(named))
    config = next((read_mapping(path) for path in configs if path.exists()), {})
    first = here / config.get("CONFIG_FILE_DIR", ".") / f"my_{kind}.yaml"
    if not first.exists() and config.get(f"{kind.upper()}_LOC"):
        return here / str(config[f"{kind.upper()}_LOC"])
    candidates = [first, *(folder / f"my_{kind}.yaml" for folder in folders)]
    return next((path for path in candidates if path.exists()), None)


def read_mapping(path: Path) -> dict[str, Any]:
    """A YAML or JSON file of FireWorks. Errors quote none of it, since it may hold a password."""
    try:
        content = YAML(typ="safe").load(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{path}: not valid YAML{f' at line {mark.line + 1}' if mark else ''}; look for a tab, "
            "a repeated key, a value that needs quotes, or an encoding other than UTF-8"
        ) from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected lines of the form 'key: value'")
    return content


def read_launchpad(path: Path) -> dict[str, Any]:
    return checked_launchpad(read_mapping(path), str(path))


def checked_launchpad(content: Mapping[str, Any], source: str) -> dict[str, Any]:
    """The keys that FireWorks reads, with no host left to default to this machine."""
    for key, value in content.items():
        if key not in KEY_TYPES:
            # FireWorks skips keys that it does not know, and old files have several.
            if nearest := get_close_matches(str(key).lower(), KEY_TYPES, n=1, cutoff=0.75):
                raise InputError(
                    f"{source}: FireWorks ignores '{key}'; did you mean '{nearest[0]}'?"
                )
        elif value is not None and not isinstance(value, KEY_TYPES[key]):
            raise InputError(f"{source}: {key}: must be {TYPE_WORDS[KEY_TYPES[key]]}")
    settings = {key: content[key] for key in KEY_TYPES if content.get(key) is not None}
    for key in ("host", "name") if settings.get("uri_mode") else ("host",):
        if not settings.get(key):
            raise InputError(f"{source}: {key}: this key is required")
    return settings
