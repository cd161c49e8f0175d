"""Imports a campaign's stored modules inside a package of their own, so that names never clash.

The package is a real one, in the cache, so tracebacks, Numba and multiprocessing all work.
"""

import builtins
import hashlib
import importlib
import sys
from collections.abc import Mapping, Sequence
from contextlib import chdir, nullcontext
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from mdts_workflows.inputs.copies import shared_copy


def import_stored(module: str, sources: Mapping[str, str], location: str) -> ModuleType:
    """`sources` are by path below `location`, the folder that they were read from."""
    identity = ascii((location, sorted(sources.items())))
    package = f"stored_{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    if package not in sys.modules:
        start = f"from {__name__} import StoredFinder\nStoredFinder(__file__, {location!a})\n"
        files = {path: text.encode() for path, text in {**sources, "__init__.py": start}.items()}
        parent = str(shared_copy(package, files).parent)
        if parent not in sys.path:
            sys.path.append(parent)
        importlib.invalidate_caches()
    # What a module reads as it is imported, it expects to find beside it.
    with chdir(location) if Path(location).is_dir() else nullcontext():
        return importlib.import_module(f"{package}.{module}")


class StoredFinder:
    """Makes one package's modules find each other by their plain names, and their old folder."""

    def __init__(self, init_file: str, location: str) -> None:
        self.copy = Path(init_file).parent
        self.location = Path(location)
        self.names = {path.stem for path in self.copy.iterdir()}
        # Compiled modules suit one machine, so they are not stored, and load from where they are.
        self.names |= {path.name.partition(".")[0] for path in self.location.glob("*.*.so")}
        sys.modules[self.copy.name].__path__.append(location)
        sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith(f"{self.copy.name}."):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and Path(spec.origin).is_relative_to(self.copy):
            spec.loader = _Loader(name, spec.origin, self)
        return spec

    def import_(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level or top not in self.names:
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{self.copy.name}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self.copy.name}.{top}"]


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, finder: StoredFinder) -> None:
        super().__init__(name, path)
        self.finder = finder

    def exec_module(self, module: ModuleType) -> None:
        original = self.finder.location / Path(self.path).relative_to(self.finder.copy)
        module.__file__ = str(original)
        if original.name == "__init__.py":
            module.__path__.append(str(original.parent))
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": self.finder.import_}
        # From text, because a coding line may name an encoding that the copy no longer has.
        source = Path(self.path).read_text(encoding="utf-8")
        exec(compile(source, self.path, "exec", dont_inherit=True), vars(module))
