"""The user's own LAMMPS input script as the objective."""

from __future__ import annotations

import re
import zlib
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.calculators.lammps.files import (
    LAMMPS_CITATION,
    LammpsFiles,
    as_list,
    commands_of,
)
from mdts_workflows.calculators.lammps.run import print_result, run_lammps
from mdts_workflows.errors import InputError, suggest
from mdts_workflows.inputs.stored_file import StoredFile
from mdts_workflows.objectives.base import Outcome, TrialContext, UsersOwn
from mdts_workflows.objectives.steady_state import require_steady_flux

if TYPE_CHECKING:
    from mdts_workflows.problem.problem import Problem

DATA_FILE = "structure.data"
_MASSES_FILE = "structure.masses"
_READS_STRUCTURE = re.compile(
    r"^[ \t]*read_data[\s&]+(\$\{structure\}|structure\.data)(.*&[ \t\r]*\n)*.*", re.MULTILINE
)
_MAY_SET_MASSES = re.compile(
    r"^[ \t]*(pair_coeff|mass|include|kim|if)\s(.*&[ \t\r]*\n)*.*", re.MULTILINE
)
_SUPPLIED = ("structure", "elements", "seed")
_ATOM_STYLES = ("atomic", "charge", "full")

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


class LammpsScript(LammpsFiles, UsersOwn):
    """Your own LAMMPS input script. It gets `${structure}`, `${elements}` and `${seed}`.

    Args:
        script: Its file, or the name of one of the package's templates.
        variables: Set before the script, so that they replace its `index` defaults.
        value: The variable that holds the result when the script ends.
        uncertainty: The variable that holds its standard error.
        properties: More variables to store. Each is an output too.
        species: The element of each atom type, in order. By default the script tells.
        files: Other files that it reads, whose contents are stored with the campaign.
        worker_files: Files that only the workers have: each name, with a key of their `env`.
        unit: Of the value; or a mapping from outputs, the "value" among them, to their units.
        symmetry: What leaves the outputs unchanged: "crystal", "x", "y", "z" or "none". A wrong
            claim hides candidates.
        time_limit: For one trial: seconds, or a text such as "90 min".

    Example:
        >>> from pathlib import Path
        >>> from mdts_workflows import LammpsScript
        >>> lines = ["read_data ${structure}", "run 0", "variable value equal density"]
        >>> _ = Path("density.in").write_text("\\n".join(["units metal", *lines]))
        >>> LammpsScript(script="density.in", unit="g/cm³").unit
        'g/cm³'
    """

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
        if not self.species:  # a script's own order of the types, which its other lines rely on
            vars(self)["species"] = tuple(self._defaults().get("elements", "").title().split())
        self.store_files_of(self._commands(), context)
        self.settle_species(self._commands())
        super().model_post_init(context)

    @property
    def property_units(self) -> dict[str, str]:
        return dict.fromkeys(self.properties, "") | super().property_units

    def _defaults(self) -> dict[str, str]:
        text = "\n".join(commands_of(self.script.read()))
        found = re.findall(r"^variable (\w+) (?:index|string) (\"[^\"]*\"|\S+)$", text, re.M)
        return {name: value.strip('"') for name, value in reversed(found)}

    def _commands(self) -> list[str]:
        """The script's commands, with the variables that are known beforehand filled in."""
        known = {**self._defaults(), **self.variables}
        known.pop("elements", None)
        text = "\n".join(commands_of(self.script.read()))
        filled = re.sub(r"\$\{(\w+)\}", lambda match: str(known.get(match[1], match[0])), text)
        return filled.splitlines()

    def summary(self) -> str:
        return f"Each candidate was scored by the LAMMPS script {self.script.name}."

    def citations(self) -> list[str]:
        return [LAMMPS_CITATION]

    def check(self, problem: Problem) -> None:
        from mdts_workflows.objectives.checks import elements_of

        name, as_written = self.script.name, commands_of(self.script.read())
        whole = "\n".join([*as_written, *self.with_included(self._commands())])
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
            self.check_species(elements)
        elif len(elements) > 1 and "${elements}" not in whole:
            raise InputError(
                f"species: list the element of each atom type, like [{', '.join(elements)}]"
            )
        self._atom_style()

    def prepare(self) -> None:
        import mdts_workflows.calculators.core.atoms  # noqa: F401

    def compute(self, structure: Any, context: TrialContext) -> Outcome:
        from mdts_workflows.calculators.core.atoms import to_atoms
        from mdts_workflows.calculators.lammps.box import Box
        from mdts_workflows.objectives.checks import elements_of

        species = self.species or elements_of(context.problem)
        atoms = to_atoms(structure)
        box, script = Box(atoms, species), self._input(species, context.labels)
        if atoms.has("masses"):
            script = self._with_own_masses(script)
            (context.directory / _MASSES_FILE).write_text("\n".join([*box.mass_commands(), ""]))
        self.place_files(context.directory, context)
        (context.directory / DATA_FILE).write_text(box.data_file(self._atom_style()))
        numbers, text = run_lammps(context, self.script.name, script)
        # A `run 0` or `run 1` after a minimisation only measures what it left.
        ends = re.findall(r"Loop time of .* for (?![01] )|Stopping criterion = .*", text)
        if ends and ends[-1].startswith("Stopping criterion = max"):
            raise Failure("unconverged", f"the script's last minimisation: {ends[-1]}")
        require_steady_flux(text)
        properties = {name: numbers[name] for name in self.properties}
        return Outcome(numbers[self.value], numbers.get(self._error_name() or ""), properties)

    def _with_own_masses(self, script: str) -> str:
        """They are set again after each command with which a potential may replace them."""
        own = self._commands()
        included = {line.split()[0] for line in self.with_included(own)[len(own) :]}
        reading = _READS_STRUCTURE.search(script)
        if not reading or {"pair_coeff", "run"} <= included:
            raise InputError(
                f"{self.script.name}: for the atoms to keep their own masses, `read_data "
                "${structure}` and `run` must begin lines of this file, not of an included one"
            )
        again = f"\ninclude {_MASSES_FILE}"
        rest = _MAY_SET_MASSES.sub(lambda line: line[0] + again, script[reading.end() :])
        room = "\nfix mdts_masses all property/atom rmass ghost yes"
        return script[: reading.end()] + room + again + rest

    def _definitions(self, name: str) -> list[list[str]]:
        """The style and the values that each `variable` command gives this name."""
        lines = self.with_included(self._commands())
        return [line.split()[2:] for line in lines if line.startswith(f"variable {name} ")]

    def _error_name(self) -> str | None:
        return self.uncertainty or ("uncertainty" if self._definitions("uncertainty") else None)

    def _atom_style(self) -> str:
        lines = self.with_included(self._commands())
        style = next(
            (line.split()[1] for line in lines if line.startswith("atom_style ")), "atomic"
        )
        if style not in _ATOM_STYLES:
            raise InputError(f"{self.script.name}: use the atom_style {', '.join(_ATOM_STYLES)}")
        return style

    def _input(self, species: Any, labels: tuple[str, ...]) -> str:
        supplied: dict[str, Any] = {"structure": DATA_FILE, "elements": " ".join(species)}
        # One `index` value is a default. Anything else, such as a list to loop over, must stand.
        if all(words[:-1] == ["index"] for words in self._definitions("seed")):
            supplied["seed"] = zlib.crc32(" ".join(labels).encode()) % 800_000_000 + 1
        given = {**supplied, **self.variables}
        read_back = filter(None, (self.value, self._error_name(), *self.properties))
        lines = [
            *(f'variable {name} index "{value}"' for name, value in given.items()),
            self.script.read().decode(errors="replace"),
            *(print_result(name, f"v_{name}") for name in read_back),
        ]
        return self.localised("\n".join(lines))
