"""The settings of VASP, from one of pymatgen's input sets, and their checks."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, JsonValue

from mdts_workflows.calculators.core.plane_waves import PlaneWaveCode, refuse_reserved
from mdts_workflows.errors import InputError, WorkerError, suggest

if TYPE_CHECKING:
    from mdts_workflows.calculators.core.workspace import Workspace

_RESERVED = dict.fromkeys(("NSW", "ISIF", "EDIFFG"), "the objective's `relax` sets it")
_BY_ELEMENT = ("MAGMOM", "LDAUU", "LDAUJ", "LDAUL")
_DIRECTED = ("EFIELD", "EFIELD_PEAD", "LSORBIT", "LATTICE_CONSTRAINTS")
# Tags that change the speed and not the result, which a worker may set.
WORKER_TAGS = ("NCORE", "NPAR", "KPAR", "NSIM", "LPLANE")


def _upper_keys(value: Any) -> Any:
    is_mapping = isinstance(value, Mapping)
    return {str(key).strip().upper(): item for key, item in value.items()} if is_mapping else value


class VaspSettings(PlaneWaveCode):
    """`incar` and `potcars` change the input set, as pymatgen's `user_*_settings` do."""

    kind: Literal["vasp"] = "vasp"
    input_set: str = "MPStaticSet"
    incar: Annotated[dict[str, JsonValue], BeforeValidator(_upper_keys)] = Field(default={})
    potcars: dict[str, str] = Field(default={})
    potcar_functional: str | None = None

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        refuse_reserved(self.incar, _RESERVED)
        for tag in _BY_ELEMENT:
            if not isinstance(self.incar.get(tag) or {}, dict):
                raise InputError(f"incar: give {tag} by element, like {{Fe: 5}}; sites change")
        for tag, value in self.incar.items():
            if isinstance(value, str) and re.search(r"[;\n]", value):
                raise InputError(f"incar: {tag} may not hold ; or a line break, which start a tag")
        for element, symbol in self.potcars.items():
            if not re.match(rf"{re.escape(element)}(?![a-z])", symbol):
                raise InputError(f"potcars: '{symbol}' is no POTCAR of '{element}'")

    @property
    def keeps_symmetry(self) -> bool:
        return not any(self.incar.get(tag) for tag in _DIRECTED)

    def generator(self, structure: Any = None, **tags: Any) -> Any:
        """pymatgen's input set, which leaves the sites in the order given."""
        from pymatgen.io.vasp import sets

        names = [name for name in vars(sets) if name.endswith(("StaticSet", "RelaxSet"))]
        if self.input_set not in names:
            raise InputError(f"input_set: no '{self.input_set}'; {suggest(self.input_set, names)}")
        functional = self.potcar_functional
        return getattr(sets, self.input_set)(
            structure,
            user_incar_settings={**tags, **self.incar},
            user_potcar_settings=dict(self.potcars),
            sort_structure=False,
            force_gamma=True,
            **({"user_potcar_functional": functional} if functional else {}),
        )

    def check(self, elements: Collection[str]) -> None:
        from pymatgen.io.vasp.inputs import PotcarSingle

        known = list(PotcarSingle.functional_dir)
        if self.potcar_functional not in (None, *known):
            hint = suggest(str(self.potcar_functional), known)
            raise InputError(f"potcar_functional: no '{self.potcar_functional}'; {hint}")
        try:
            self.generator()
        except ValueError as error:
            raise InputError(f"{self.input_set}: {error}") from None
        _refuse_misspelt(self.incar)

    def potcar_paths(self, workspace: Workspace, elements: Collection[str]) -> list[Path]:
        """The registered POTCAR of each element, in VASP's own layout or pymatgen's."""
        from pymatgen.core import SETTINGS
        from pymatgen.io.vasp.inputs import PotcarSingle

        generator = self.generator()
        if "vasp_potcar_dir" not in workspace.env and SETTINGS.get("PMG_VASP_PSP_DIR"):
            root = Path(SETTINGS["PMG_VASP_PSP_DIR"]).expanduser()
        else:
            root = workspace.path_setting("vasp_potcar_dir")
        folders = [root / PotcarSingle.functional_dir[generator.potcar_functional], root]
        paths = []
        for element in elements:
            entry = self.potcars.get(element) or generator.CONFIG["POTCAR"].get(element, element)
            symbol = entry["symbol"] if isinstance(entry, dict) else entry
            names = [f"{symbol}/POTCAR", f"POTCAR.{symbol}", f"POTCAR.{symbol}.gz"]
            found = [f / name for f in folders for name in names if (f / name).is_file()]
            if not found:
                raise WorkerError(f"no {' or '.join(names[:2])} is in {folders[0]} or {root}")
            paths.append(workspace.register(f"POTCAR.{symbol}", found[0]))
        return paths

    def register_files(self, workspace: Workspace, elements: Collection[str]) -> None:
        self.potcar_paths(workspace, elements)

    def summary(self) -> str:
        changes = "".join(f", {tag} = {value}" for tag, value in self.incar.items())
        return f"VASP (pymatgen's {self.input_set}{changes}{self.grid_words()})"

    def citations(self) -> list[str]:
        return [
            "G. Kresse and J. Furthmüller, Phys. Rev. B 54, 11169 (1996)",
            "G. Kresse and D. Joubert, Phys. Rev. B 59, 1758 (1999)",
            "S. P. Ong et al., Comput. Mater. Sci. 68, 314 (2013)",
        ]


def _refuse_misspelt(tags: Collection[str]) -> None:
    """VASP ignores a tag that it does not know."""
    known = json.loads(files("pymatgen.io.vasp").joinpath("incar_parameters.json").read_bytes())
    for tag in tags:
        if tag not in known:
            raise InputError(f"incar: VASP has no tag '{tag}'; {suggest(tag, known)}")
