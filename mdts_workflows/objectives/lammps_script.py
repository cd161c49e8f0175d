"""The user's own LAMMPS input script as the objective."""

from __future__ import annotations

import re
import zlib
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from mdts_workflows.calculators.base import require_elements
from mdts_workflows.calculators.failure import Failure
from mdts_workflows.calculators.lammps_files import LAMMPS_CITATION, LammpsFiles, as_list
from mdts_workflows.calculators.lammps_run import print_result, run_lammps
from mdts_workflows.errors import InputError, suggest
from mdts_workflows.inputs.stored_file import StoredFile
from mdts_workflows.objectives.base import Context, Outcome, UsersOwn

if TYPE_CHECKING:
    from mdts_workflows.problem.problem import Problem

DATA_FILE = "structure.data"
_SUPPLIED = ("structure", "elements", "seed")
_ATOM_STYLES = ("atomic", "charge", "full")
_COMMENT = re.compile(r'("""[\s\S]*?"""|"[^"\n]*"|\'[^\'\n]*\')|#.*')

Name = Annotated[str, Field(pattern=r"^\w+$")]


class Script(StoredFile):
    """Beside the campaign file, or else one of the package's templates."""

    @classmethod
    def locate(cls, path: Path, folder: Path) -> Path:
        template = Path(str(files("mdts_workflows.templates") / "lammps"), path)
        return template if template.is_file() and not (folder / path).exists() else folder / path

    @classmethod
    def essence(cls, data: bytes) -> bytes:
        return "\n".join(commands_of(data)).encode()


def commands_of(script: bytes) -> list[str]:
    """One command a line, without comments or extra spaces."""
    joined = re.sub(r"&[ \t]*\n", " ", script.decode(errors="replace"))
    lines = _COMMENT.sub(lambda match: match[1] or "", joined).splitlines()
    return [" ".join(line.split()) for line in lines if line.strip()]


class LammpsScript(LammpsFiles, UsersOwn):
    """`value`, `uncertainty` and `properties` name variables, which are read as the script ends."""

    kind: Literal["lammps"] = "lammps"
    script: Script
    variables: dict[Name, int | float | str] = Field(default={})
    value: Name = "value"
    uncertainty: Name | None = None
    properties: Annotated[tuple[Name, ...], BeforeValidator(as_list)] = ()

    def model_post_init(self, context: Any) -> None:
        for name, text in self.variables.items():
            if name in _SUPPLIED[:2]:
                raise InputError(f"variables: '{name}' is supplied for each trial")
            if re.search(r'["\n\r$#&]', str(text)):
                raise InputError(f'variables: {name} may not hold ", $, #, & or a line break')
        self.store_files_of(self._commands(), context)
        self.settle_species(self._commands())
        super().model_post_init(context)

    def _commands(self) -> list[str]:
        """The script's commands, with the variables that are known beforehand filled in."""
        lines = commands_of(self.script.read())
        text = "\n".join(lines)
        defaults = re.findall(r"^variable (\w+) (?:index|string) (\"[^\"]*\"|\S+)$", text, re.M)
        known = {**{name: v.strip('"') for name, v in reversed(defaults)}, **self.variables}
        known.pop("elements", None)
        filled = re.sub(r"\$\{(\w+)\}", lambda match: str(known.get(match[1], match[0])), text)
        return filled.splitlines()

    def summary(self) -> str:
        return f"Each candidate was scored by the LAMMPS script {self.script.name}."

    def citations(self) -> list[str]:
        return [LAMMPS_CITATION]

    def check(self, problem: Problem) -> None:
        from mdts_workflows.objectives.checks import elements_of

        name, text = self.script.name, "\n".join(commands_of(self.script.read()))
        whole = "\n".join([text, *(f.read().decode(errors="replace") for f in self._included())])
        if not re.search(rf"read_data\s+(\$\{{structure\}}|{re.escape(DATA_FILE)})", whole):
            raise InputError(f"{name} never reads the candidate: add `read_data ${{structure}}`")
        defined = set(re.findall(r"\bvariable\s+(\w+)", whole))
        for wanted in filter(None, (self.value, self.uncertainty, *self.properties)):
            if wanted not in defined:
                hint = f"; {suggest(wanted, defined)}" if defined else ""
                raise InputError(f"{name} defines no `variable {wanted}` to read back{hint}")
        used = set(re.findall(r"(?:\$\{|\bv_|\$(?=\w))(\w+)", whole))
        if unused := sorted(self.variables.keys() - used):
            raise InputError(
                f"variables: {name} never uses '{unused[0]}'; {suggest(unused[0], used)}"
            )
        if fixed := re.findall(r"\bvariable\s+(\w+)\s+(?:equal|string)\s", whole):
            for clash in sorted({*self.variables, *_SUPPLIED[:2]} & set(fixed)):
                raise InputError(f"{name} overwrites '{clash}'; write `variable {clash} index …`")
        elements = elements_of(problem)
        if self.species:
            require_elements(elements, self.species, "the objective's `species`")
        elif len(elements) > 1 and "${elements}" not in whole:
            raise InputError(
                f"species: list the element of each atom type, like [{', '.join(elements)}]"
            )
        self._atom_style()

    def prepare(self) -> None:
        import mdts_workflows.calculators.atoms  # noqa: F401

    def compute(self, structure: Any, context: Context) -> Outcome:
        from mdts_workflows.calculators.atoms import to_atoms
        from mdts_workflows.calculators.lammps_box import Box
        from mdts_workflows.objectives.checks import elements_of

        species = self.species or elements_of(context.problem)
        self.place_files(context.directory, context)
        data = Box(to_atoms(structure), species).data_file(self._atom_style())
        (context.directory / DATA_FILE).write_text(data)
        numbers, text = run_lammps(context, self.script.name, self._input(species, context.labels))
        ends = re.findall(r"Loop time of|Stopping criterion = .*", text)
        if ends and ends[-1].startswith("Stopping criterion = max"):
            raise Failure("unconverged", f"the script's last minimisation: {ends[-1]}")
        properties = {name: numbers[name] for name in self.properties}
        return Outcome(numbers[self.value], numbers.get(self._error_name() or ""), properties)

    def _included(self) -> list[StoredFile]:
        names = [
            Path(line.split()[1]).name for line in self._commands() if line.startswith("include ")
        ]
        return [file for file in self.files if file.name in names]

    def _defines(self, name: str) -> bool:
        return any(line.startswith(f"variable {name} ") for line in commands_of(self.script.read()))

    def _error_name(self) -> str | None:
        return self.uncertainty or ("uncertainty" if self._defines("uncertainty") else None)

    def _atom_style(self) -> str:
        lines = [*self._commands(), *(c for f in self._included() for c in commands_of(f.read()))]
        style = next(
            (line.split()[1] for line in lines if line.startswith("atom_style ")), "atomic"
        )
        if style not in _ATOM_STYLES:
            raise InputError(f"{self.script.name}: use the atom_style {', '.join(_ATOM_STYLES)}")
        return style

    def _input(self, species: Any, labels: tuple[str, ...]) -> str:
        supplied: dict[str, Any] = {"structure": DATA_FILE, "elements": " ".join(species)}
        own = [line.split()[1:3] for line in self._commands() if line.startswith("variable ")]
        if all(style == "index" for name, style in own if name == "seed"):
            supplied["seed"] = zlib.crc32(" ".join(labels).encode()) % 800_000_000 + 1
        given = {**supplied, **self.variables}
        read_back = filter(None, (self.value, self._error_name(), *self.properties))
        lines = [
            *(f'variable {name} index "{value}"' for name, value in given.items()),
            self.script.read().decode(errors="replace"),
            *(print_result(name, f"v_{name}") for name in read_back),
        ]
        return self.localised("\n".join(lines))
