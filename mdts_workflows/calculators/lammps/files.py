"""What the LAMMPS calculator and the LAMMPS objective share: atom types and potential files."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from mdts_workflows.calculators.core.base import require_elements
from mdts_workflows.calculators.core.workspace import Workspace
from mdts_workflows.errors import InputError
from mdts_workflows.inputs.settings import Settings
from mdts_workflows.inputs.stored_file import StoredFile

LAMMPS_CITATION = "A. P. Thompson et al., Comput. Phys. Commun. 271, 108171 (2022)"
_READS_FILES = re.compile(r"\s*(pair_style|pair_coeff|include|fix\s+\S+\s+\S+\s+(qeq|acks2)\S*)\s")
_FILE_NAME = re.compile(r"(?!.*[$*(])(?![-+]?[\d.]+([eE][-+]?\d+)?$).*\w\.\w.*")
_COMMENT = re.compile(r'("""[\s\S]*?"""|"[^"\n]*"|\'[^\'\n]*\')|#.*')
_ELEMENT = re.compile(r"([A-Z][a-z]?)(\(\w+\))?")


def commands_of(script: bytes) -> list[str]:
    """One command a line, without comments or extra spaces."""
    joined = re.sub(r"&[ \t]*\n", " ", script.decode(errors="replace"))
    lines = _COMMENT.sub(lambda match: match[1] or "", joined).splitlines()
    return [" ".join(line.split()) for line in lines if line.strip()]


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


def _symbols(value: Any) -> Any:
    words = value.replace(",", " ").split() if isinstance(value, str) else value
    return [str(word).capitalize() for word in words] if isinstance(words, list | tuple) else words


class PotentialFile(StoredFile):
    """Beside the campaign file, or else among the potentials that come with LAMMPS."""

    @classmethod
    def locate(cls, path: Path, folder: Path) -> Path:
        spec = find_spec("lammps")
        named = os.environ.get("LAMMPS_POTENTIALS", "").split(os.pathsep)
        places = [folder, *(Path(name) for name in named if name)]
        if spec and spec.origin:
            places.append(Path(spec.origin).parent / "share" / "lammps" / "potentials")
        return next((p for place in places if (p := place / path).is_file()), folder / path)

    @classmethod
    def essence(cls, data: bytes) -> bytes:
        """Less the spaces and blank lines at the ends, which editors add and remove."""
        return b"\n".join(line.rstrip() for line in data.rstrip().split(b"\n"))


class LammpsFiles(Settings):
    """`species` are the atom types in order. `worker_files` maps a file's name to an `env` key."""

    species: Annotated[tuple[str, ...], BeforeValidator(_symbols)] = ()
    files: Annotated[tuple[PotentialFile, ...], BeforeValidator(as_list)] = ()
    worker_files: dict[str, str] = Field(default={})

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        for key, names in (("species", list(self.species)), ("files", self.file_names())):
            if twice := [name for name in names if names.count(name) > 1]:
                raise InputError(f"{key}: '{twice[0]}' is given twice")
        if nested := [name for name in self.worker_files if "/" in name]:
            raise InputError(f"worker_files: write '{nested[0]}' without a folder")

    def check_species(self, elements: Collection[str]) -> None:
        from ase.data import chemical_symbols

        require_elements(elements, self.species, "`species`")
        if unknown := sorted(set(self.species) - set(chemical_symbols)):
            raise InputError(f"species: '{unknown[0]}' is no element")

    def file_names(self) -> list[str]:
        return [*(file.name for file in self.files), *self.worker_files]

    def with_included(self, lines: Iterable[str]) -> list[str]:
        """These commands, and then those of the stored files that they include."""
        commands, unread = list(lines), {file.name: file for file in self.files}
        for line in commands:
            if line.split()[:1] == ["include"]:
                name = Path(line.partition("#")[0].split()[-1].strip("\"'")).name
                commands.extend(commands_of(unread.pop(name).read()) if name in unread else ())
        return commands

    def store_files_of(self, lines: Sequence[str], context: Any) -> None:
        """Add the files that these commands read. Only while the settings are being made."""
        folder = Path(context["folder"]) if context else None
        while paths := [
            path
            for name, path in _files_read(self.with_included(lines)).items()
            if name not in self.file_names()
        ]:
            vars(self)["files"] += tuple(PotentialFile.parse(p, folder=folder) for p in paths)

    def settle_species(self, lines: Iterable[str]) -> None:
        """Take the order of the types from `pair_coeff`, or refuse one that contradicts it."""
        orders = set(filter(None, map(_elements_named, self.with_included(lines))))
        for named in orders:
            if not self.species and len(orders) == 1 and len(set(named)) == len(named):
                vars(self)["species"] = named
            elif named != self.species and sorted(named) == sorted(self.species):
                raise InputError(
                    f"species lists {' '.join(self.species)}, but pair_coeff gives the types to "
                    f"{' '.join(named)}; use one order"
                )

    def localised(self, text: str) -> str:
        """Commands with the folders cut from the names of stored files."""
        for name in self.file_names():
            text = re.sub(rf"(?<![^\s\"'])[^\s\"'$]*/{re.escape(name)}(?![^\s\"'])", name, text)
        return text

    def place_files(self, directory: Path, workspace: Workspace, link: bool = False) -> None:
        targets = {name: workspace.named_file(key) for name, key in self.worker_files.items()}
        for file in self.files:
            if link:
                targets[file.name] = file.cached_path()
            elif not (directory / file.name).exists():
                file.write(directory)
        for name, target in targets.items():
            (directory / name).unlink(missing_ok=True)
            (directory / name).symlink_to(target.absolute())


def _files_read(lines: Iterable[str]) -> dict[str, Path]:
    """By name, which must tell them apart: a calculation finds them all in one folder."""
    paths: dict[str, Path] = {}
    for line in filter(_READS_FILES.match, lines):
        for word in filter(_FILE_NAME.fullmatch, line.partition("#")[0].split()[1:]):
            path = Path(word.strip("\"'"))
            if paths.setdefault(path.name, path) != path:
                raise InputError(f"{paths[path.name]} and {path} have one name; rename one of them")
    return paths


def _elements_named(line: str) -> tuple[str, ...]:
    """The elements that end a line like `pair_coeff * * SiCGe.tersoff Si(D) Ge`."""
    words = line.partition("#")[0].split()
    named: list[str] = []
    if words[:3] == ["pair_coeff", "*", "*"]:
        while match := _ELEMENT.fullmatch(words[-1]):
            named.insert(0, match[1])
            words.pop()
    # After NULL the names are only some of the types, unless it stands for MEAM's second file.
    is_partial = words[-1:] == ["NULL"] and "meam" not in line
    return () if is_partial else tuple(named)
