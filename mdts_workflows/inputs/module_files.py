"""Finds the files behind a module's name, without importing it."""

import ast
import hashlib
import site
import sysconfig
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from mdts_workflows.inputs.python_source import (
    digest_of,
    imported_modules,
    needed_for,
    read_module,
    without_main_guard,
)

_OURS = __name__.partition(".")[0]


def file_below(folder: Path, module: str) -> Path | None:
    if module.partition(".")[0] == _OURS:
        return None
    stem = folder.joinpath(*module.split("."))
    return next((p for p in (stem / "__init__.py", Path(f"{stem}.py")) if p.is_file()), None)


def importable_file(module: str) -> Path | None:
    """The file that `import module` would load; a path that is no file for a built-in one."""
    top, *rest = module.split(".")
    try:
        spec = find_spec(top)
    except ValueError:
        return None
    for part in rest:
        folders = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(part, list(folders)) if folders else None
    return Path(spec.origin) if spec and spec.origin else None


def is_installed(module: str, file: Path) -> bool:
    if module.partition(".")[0] == _OURS or file.suffix != ".py":
        return True
    libraries = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    return "site-packages" in file.parts or any(map(file.is_relative_to, libraries))


def installed_digest(module: str, name: str) -> str:
    """A hash of the code that defines `name`, which `module` may only pass on."""
    file = importable_file(module)
    if file is None or not file.is_file():
        return ""
    if file.suffix != ".py":
        return hashlib.sha256(file.read_bytes()).hexdigest()
    tree = read_module(file)[1]
    for node in tree.body:
        if isinstance(node, ast.ImportFrom) and node.module:
            names = [alias.asname or alias.name for alias in node.names]
            origins = imported_modules(ast.Module([node], []), _package_of(module, file))
            if origin := dict(zip(names, origins, strict=False)).get(name):
                defining_module, _, defined_as = origin.rpartition(".")
                if defining_module != module:
                    return installed_digest(defining_module, defined_as)
    return digest_of({"": needed_for(tree, name)})


def gather(folder: Path, module: str, file: Path, name: str) -> tuple[dict[str, str], str]:
    """The sources, by path below `folder`, that `module:name` needs from it; and their digest."""
    sources: dict[str, str] = {}
    trees: dict[str, ast.Module] = {}

    def add(dotted: str, path: Path, only: str | None) -> None:
        source = without_main_guard(*read_module(path))
        sources[dotted.replace(".", "/") + _ending(path)] = source
        trees[dotted] = needed_for(ast.parse(source), only) if only else ast.parse(source)
        if only is None:
            whole.add(dotted)
        parent = dotted.rpartition(".")[0]
        for imported in (parent, *imported_modules(trees[dotted], _package_of(dotted, path))):
            while imported:
                if imported not in whole and (found := file_below(folder, imported)):
                    add(imported, found, None)
                imported = imported.rpartition(".")[0]

    whole: set[str] = set()
    add(module, file, name)
    return dict(sorted(sources.items())), digest_of(trees)


def _ending(file: Path) -> str:
    return "/__init__.py" if file.name == "__init__.py" else ".py"


def _package_of(module: str, file: Path) -> str:
    return module if file.name == "__init__.py" else module.rpartition(".")[0]
