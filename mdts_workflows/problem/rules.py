"""What a problem may state besides its sites: the keywords of `Problem` and of `problem:`."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt

from mdts_workflows.inputs.settings import Settings
from mdts_workflows.problem.selection import Sites, Vector, Words
from mdts_workflows.problem.sublattice import Composition

DEFAULT_TOLERANCE = 0.01


def one_or_more(value: Any) -> Any:
    return [value] if isinstance(value, Mapping) else value


def _totals(value: Any) -> Any:
    if isinstance(value, Mapping) and "composition" not in value:
        return [{"composition": value}] if value else []
    return one_or_more(value)


def _pairs(value: Any) -> Any:
    is_one_pair = isinstance(value, list | tuple) and value and isinstance(value[0], int)
    return [value] if is_one_pair else value


class Total(Settings):
    """Counts that several sublattices share: those named or numbered, else all."""

    composition: Composition
    sublattices: tuple[NonNegativeInt | str, ...] | None = None


class Allowed(Settings):
    """These sites take only these species."""

    sites: Sites
    species: Words


class MinDistance(Settings):
    """No two such atoms are closer than `distance` Å. No species means any two atoms."""

    species: Annotated[Words, Field(max_length=2)] = ()
    distance: Annotated[float, Field(gt=0, le=50)]


class Rules(Settings):
    totals: Annotated[tuple[Total, ...], BeforeValidator(_totals)] = ()
    allowed: Annotated[tuple[Allowed, ...], BeforeValidator(one_or_more)] = ()
    neutral: bool | None = None
    min_distance: Annotated[tuple[MinDistance, ...], BeforeValidator(one_or_more)] = ()
    exclusive: Annotated[tuple[Sites, ...], BeforeValidator(_pairs)] = ()
    charges: dict[str, float] = Field(default_factory=dict)
    moments: dict[str, float | Vector] = Field(default_factory=dict)
    tolerance: Annotated[float, Field(gt=0, le=0.5)] = DEFAULT_TOLERANCE
    reversible: bool = False
