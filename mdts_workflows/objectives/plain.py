"""Results as data that JSON and MongoDB both keep unchanged."""

import math
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from mdts_workflows.calculators.core.failure import Failure
from mdts_workflows.problem.built import as_structure


def structure_document(built: Any) -> dict[str, Any] | None:
    """None for what is no structure, as a problem that is no crystal may build."""
    structure = as_structure(built)
    return None if structure is None else dict(plain(structure.as_dict(verbosity=0)))


def plain(value: Any) -> Any:
    """Arrays become lists, pymatgen objects their dicts, and NaN or infinity None."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int):
        return value if abs(value) < 2**63 else float(value)
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "as_dict"):
        return plain(value.as_dict())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, PurePath):
        return str(value)
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    raise Failure("bad value", f"the property {value!r:.80} cannot be stored as JSON")
