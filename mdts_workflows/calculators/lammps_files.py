"""What the LAMMPS calculator and the LAMMPS objective share: atom types and potential files."""

import os
import re
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from mdts_workflows.calculators.workspace import Workspace
from mdts_workflows.errors import InputError
from mdts_workflows.inputs.settings import Settings
from mdts_workflows.inputs.stored_file import StoredFile

LAMMPS_CITATION = "A. P. Thompson et al., Comput. Phys. Commun. 271, 108171 (2022)"
_READS_FILES = re.compile(r"\s*(pair_style|pair_coeff|include|fix\s+\S+\s+\S+\s+(qeq|acks2)\S*)\s")
_FILE_NAME = re.compile(r"(?!.*[$*(])(?![-+]?[\d.]+([eE][-+]?\d+)?$).*\w\.\w.*")
_ELEMENT = re.compile(r"([A-Z][a-z]?)(\(\w+\))?")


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

    def file_names(self) -> list[str]:
        return [*(file.name for file in self.files), *self.worker_files]

    def store_files_of(self, lines: Iterable[str], context: Any) -> None:
        """Add the files that these commands read. Only while the settings are being made."""
        files = list(self.files)
        for line in filter(_READS_FILES.match, lines):
            for word in filter(_FILE_NAME.fullmatch, line.partition("#")[0].split()[1:]):
                if Path(word.strip("\"'")).name not in [
                    *self.worker_files,
                    *(f.name for f in files),
                ]:
                    files.append(PotentialFile.parse(word.strip("\"'"), folder=_folder(context)))
        vars(self)["files"] = tuple(files)

    def settle_species(self, lines: Iterable[str]) -> None:
        """Take the order of the types from `pair_coeff`, or refuse one that contradicts it."""
        orders = set(filter(None, map(_elements_named, lines)))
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


def _folder(context: Any) -> Path | None:
    return Path(context["folder"]) if context else None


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
