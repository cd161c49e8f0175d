"""Which files are the user's own, and which of them their code may hand to compiled code."""

import ast
import os
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mdts_workflows.inputs.copies import stored_folders
from mdts_workflows.inputs.data_files import BESIDE, MODULE, home_of, stored_functions
from mdts_workflows.inputs.python_source import needed_for
from mdts_workflows.inputs.stored_file import StoredFile

_SYSTEM = ("/proc", "/sys", "/dev", "/run", "/etc", "/usr", "/bin", "/lib", "/lib64", "/System")
_SYSTEM_STATE = ("/var/spool", "/var/lib", "/var/run")  # such as a batch job's list of nodes
_INSTALLED = re.compile(r"/((site|dist)-packages|__pycache__|[^/]+\.(dist|egg)-info|\.git)/")
# Python itself opens these, so a read would be seen; and a script may name them as its outputs.
_READ_BY_PYTHON = re.compile(r"\.(ya?ml|html|png|pdf|log|out|py|cif|\w*xyz|vasp|db)$")


class OwnFiles:
    def __init__(self, physics: Mapping[str, Any]) -> None:
        self.home = home_of(physics)
        self._physics = physics
        self._functions = [function for _, function in stored_functions(dict(physics))]
        self._stored = {
            os.path.normpath(Path(function["location"], relative))
            for function in self._functions
            for relative in function["contents"]
        }
        self._homes = _prefixes(self.home, os.path.realpath(self.home)) if self.home else ()
        self._module_folders = _prefixes(*sys.path)
        self._packages = _prefixes(sysconfig.get_path("stdlib"), Path(__file__).parents[1])
        self._system = (
            *_prefixes(*_SYSTEM, *_SYSTEM_STATE, sys.prefix, sys.base_prefix),
            *_prefixes(*(path for path in sys.path if any(Path(path).glob("*.dist-info")))),
            os.path.expanduser("~/."),  # noqa: PTH111  (programs' settings and downloads)
        )

    def __bool__(self) -> bool:
        """Whether any code runs that could read them."""
        return bool(self._functions)

    def name_of(self, path: str) -> str | None:
        """None for what is installed, is the system's, or is stored with the campaign."""
        if _INSTALLED.search(path) or path.startswith(self._packages) or path in self._stored:
            return None
        others = (*self._system, *_prefixes(*stored_folders()))
        for home in self._homes:
            # The user's folder may lie in one of these, and may hold an environment or the cache.
            inner = tuple(folder for folder in others if folder.startswith(home) and folder != home)
            if path.startswith(home) and not path.startswith(inner):
                return BESIDE + path.removeprefix(home)
        if path.startswith(others):
            return None
        folders = [folder for folder in self._module_folders if path.startswith(folder)]
        if folders and path.endswith(".py"):
            return MODULE + path.removeprefix(max(folders, key=len))
        return path

    def mentioned(self) -> list[str]:
        """Files that code, scripts or settings name. HDF5 or LAMMPS would open them unseen."""
        texts = _settings({key: part for key, part in self._physics.items() if key != "problem"})
        words = {word for text in texts for word in (text, *re.split(r"""[\s'"=]+""", text))}
        paths = {word for word in words if word.startswith("/")}
        for function in self._functions:
            for text in _texts_in(function):
                # As in f"pair_coeff * * {HERE}/Cu.eam Cu".
                words = {text, *text.split()} if len(text) < 4096 else set()
                words |= {word.lstrip("/") for word in words}
                paths |= {
                    os.path.normpath(Path(function["location"], word))
                    for word in words
                    if not _READ_BY_PYTHON.search(word)
                }
        return sorted(path for path in paths if is_data(path) and self.name_of(path))


def is_data(path: str) -> bool:
    """An empty file is a flag or a lock."""
    return os.path.isfile(path) and os.path.getsize(path) > 0  # noqa: PTH113, PTH202  (no raising)


def _prefixes(*folders: str | Path) -> tuple[str, ...]:
    return tuple(os.path.normpath(folder).rstrip("/") + "/" for folder in folders if folder)


def _texts_in(function: Mapping[str, Any]) -> Iterator[str]:
    module, _, name = function["name"].partition(":")
    for relative, source in function["contents"].items():
        tree = ast.parse(source)
        if relative == f"{module.replace('.', '/')}.py":
            tree = needed_for(tree, name.partition(".")[0])
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield from [node.value] * (node not in docstrings)


def _settings(dump: Any, key: str = "") -> Iterator[str]:
    """Every text among them, and a LAMMPS script's lines."""
    if isinstance(dump, str):
        yield dump
    elif isinstance(dump, list):
        for item in dump:
            yield from _settings(item)
    elif isinstance(dump, Mapping) and "digest" not in dump:
        for name, value in dump.items():
            yield from _settings(value, name)
    elif isinstance(dump, Mapping) and key == "script":
        yield re.sub("#.*", "", StoredFile.parse(dump).read().decode(errors="replace"))
