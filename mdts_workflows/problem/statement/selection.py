"""Which sites are meant: by index, species, Wyckoff letter, range or distance."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, product
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, model_validator

from mdts_workflows.arrays import Floats, Mask
from mdts_workflows.errors import InputError
from mdts_workflows.inputs.settings import Settings
from mdts_workflows.problem.host.crystal import Crystal
from mdts_workflows.problem.host.labels import as_text, clean_label, matches
from mdts_workflows.problem.host.limits import MAX_SITES, refuse_above

# A site that lies on a limit is inside it, whatever the rounding of its file.
_SLACK = 1e-3
# A relaxed cell is skewed by less than this, in Å, where it is meant to be square to a plane.
_SKEW = 0.1
SPAN = re.compile(r"(\d+)(?:\s*(?:-|–|\.\.)\s*(\d+))?")


def _listed(value: Any) -> Any:
    is_one = isinstance(value, str) or not isinstance(value, Iterable)
    return [value] if is_one else value


def _each_index(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if isinstance(item, bool | np.bool_):
            raise ValueError("give the sites' indices, not a mask of true and false")
        if isinstance(item, range | np.ndarray):
            yield from _each_index(item if isinstance(item, range) else item.flat)
            continue
        for part in f"{item:g}".split() if isinstance(item, float) else str(item).split(","):
            span = SPAN.fullmatch(part.strip())
            if not span or int(span[2] or span[1]) < int(span[1]):
                raise ValueError(
                    f"'{item!s:.60}' names no sites; write indices like [0, 1, 2] or 8-23, "
                    "a selection like {species: Si}, or all"
                )
            yield from range(int(span[1]), int(span[2] or span[1]) + 1)


def _indices(value: Any) -> Any:
    indices = list(islice(_each_index(_listed(value)), MAX_SITES + 1))
    refuse_above(MAX_SITES, len(indices), "or more sites")
    return indices


def _limits(value: Any) -> Any:
    if not isinstance(value, list | tuple | np.ndarray) or len(value) != 2:
        raise ValueError(f"write two limits like [5.0, 16.0], not {value!r:.60}")
    return [
        None if limit == end else limit for limit, end in zip(value, (-np.inf, np.inf), strict=True)
    ]


def _in_order(limits: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    low, high = limits
    if low is not None and high is not None and low > high:
        raise ValueError(f"the lower limit comes first, so write [{high}, {low}]")
    return limits


def _as_selection(value: Any) -> Any:
    if isinstance(value, Mapping | Selection):
        return value
    return {} if isinstance(value, str) and value.strip().lower() == "all" else {"index": value}


Indices = Annotated[tuple[NonNegativeInt, ...], BeforeValidator(_indices)]
Word = Annotated[str, BeforeValidator(as_text)]
Words = Annotated[tuple[Word, ...], BeforeValidator(_listed)]
Range = Annotated[
    tuple[float | None, float | None], BeforeValidator(_limits), AfterValidator(_in_order)
]
Vector = tuple[float, float, float]


class Near(Settings):
    """Within a distance of a point or a site; or of the plane through it, given its direction."""

    within: Annotated[float, Field(ge=0)]
    point: Vector | None = None
    fractional: Vector | None = None
    site: NonNegativeInt | None = None
    normal: Vector | None = None
    miller: Vector | None = None

    @model_validator(mode="after")
    def _is_one_place(self) -> Self:
        if [self.point, self.fractional, self.site].count(None) != 2:
            raise ValueError("give one of point (Å), fractional and site")
        if (self.normal and self.miller) or not any(self.normal or self.miller or [1]):
            raise ValueError("a plane needs either a normal or Miller indices, not all zero")
        return self

    def mask(self, crystal: Crystal) -> Mask:
        centre = self._centre(crystal)
        if self.normal or self.miller:
            return self._from_plane(crystal, centre) <= self.within + _SLACK
        offsets = crystal.fractions - centre @ np.linalg.inv(crystal.lattice)
        offsets -= np.rint(offsets) * crystal.periodic
        # In an oblique cell the nearest image may be a cell or two further on.
        cells = np.array(list(product(range(-2, 3), repeat=3))) * crystal.periodic
        distances = np.linalg.norm((offsets[:, None] + cells) @ crystal.lattice, axis=2)
        return np.asarray(distances.min(axis=1) <= self.within + _SLACK)

    def _centre(self, crystal: Crystal) -> Floats:
        if self.site is not None:
            check_indices([self.site], len(crystal))
            return np.asarray(crystal.coordinates[self.site])
        return np.array(self.point or np.array(self.fractional) @ crystal.lattice)

    def _from_plane(self, crystal: Crystal, centre: Floats) -> Floats:
        """Distances to the plane, measured to the image of each site that is nearest `centre`."""
        inverse = np.linalg.inv(crystal.lattice)
        normal = np.array(self.normal or inverse @ np.array(self.miller))
        normal = normal / np.linalg.norm(normal)
        offsets = (crystal.coordinates - centre) @ normal
        steps = np.abs(crystal.lattice @ normal)[np.array(crystal.periodic)]
        steps = steps[steps > _SKEW]
        if len(steps):
            # The plane repeats with the cell, at the common divisor of the cell's steps across it.
            for parts in range(1, 25):
                period = steps.min() / parts
                if np.allclose(
                    steps, np.rint(steps / period) * period, atol=min(_SKEW, period / 50)
                ):
                    offsets -= np.rint(offsets / period) * period
                    break
        return np.asarray(np.abs(offsets))


class Selection(Settings):
    """The sites that meet every key given."""

    index: Indices | None = None
    species: Words | None = None
    wyckoff: Words | None = None
    x: Range | None = None
    y: Range | None = None
    z: Range | None = None
    a: Range | None = None
    b: Range | None = None
    c: Range | None = None
    near: Near | None = None
    any_of: tuple[Sites, ...] | None = None
    exclude: Sites | None = None

    def resolve(self, crystal: Crystal | int, tolerance: float) -> list[int]:
        """The sites of a crystal, or of so many positions: in the order of `index`, else theirs."""
        mask = self._mask(crystal, tolerance)
        sites = [site for site in self.index or range(len(mask)) if mask[site]]
        if not sites:
            shown = self.model_dump(mode="json", exclude_none=True)
            raise InputError(f"the selection {shown} matches no site{self._extent(crystal)}")
        return sites

    def _mask(self, crystal: Crystal | int, tolerance: float) -> Mask:
        size = crystal if isinstance(crystal, int) else len(crystal)
        mask = np.ones(size, dtype=bool)
        if self.index is not None:
            check_indices(self.index, size)
            mask &= np.isin(np.arange(size), self.index)
        if self.any_of is not None:
            mask &= np.any([part._mask(crystal, tolerance) for part in self.any_of], axis=0)
        if self.exclude is not None:
            mask &= ~self.exclude._mask(crystal, tolerance)
        if isinstance(crystal, Crystal):
            for other in self._crystal_masks(crystal, tolerance):
                mask &= other
        elif keys := set(self.model_dump(exclude_none=True)) - {"index", "any_of", "exclude"}:
            raise InputError(f"'{min(keys)}' needs a structure; choose positions by index")
        return mask

    def _crystal_masks(self, crystal: Crystal, tolerance: float) -> Iterator[Mask]:
        if self.species is not None:
            yield np.any([_with_species(crystal, label) for label in self.species], axis=0)
        if self.wyckoff is not None:
            from mdts_workflows.problem.symmetry.spacegroup import on_wyckoff_positions

            yield on_wyckoff_positions(crystal, self.wyckoff, tolerance)
        if self.near is not None:
            yield self.near.mask(crystal)
        for axis, values, slack in _axes(crystal):
            low, high = getattr(self, axis) or (None, None)
            if low is not None:
                yield values >= low - slack
            if high is not None:
                yield values <= high + slack

    def _extent(self, crystal: Crystal | int) -> str:
        if isinstance(crystal, int):
            return ""
        return "".join(
            f"; {axis} runs from {values.min():.3f} to {values.max():.3f}"
            for axis, values, _ in _axes(crystal)
            if getattr(self, axis)
        )


Sites = Annotated[Selection, BeforeValidator(_as_selection)]


def check_indices(indices: Iterable[int], size: int) -> None:
    seen = set()
    for index in indices:
        if index >= size:
            raise InputError(f"there is no site {index}: the {size} sites are 0 to {size - 1}")
        if index in seen:
            raise InputError(f"site {index} is listed twice")
        seen.add(index)


def _axes(crystal: Crystal) -> Iterator[tuple[str, Floats, float]]:
    yield from zip("xyz", crystal.coordinates.T, [_SLACK] * 3, strict=True)
    yield from zip("abc", crystal.fractions.T, _SLACK / crystal.heights, strict=True)


def _with_species(crystal: Crystal, label: str) -> Mask:
    wanted = clean_label(label)
    mask = np.array([any(matches(wanted, there) for there in site) for site in crystal.occupancies])
    if not mask.any():
        present = ", ".join(sorted({there for site in crystal.occupancies for there in site}))
        raise InputError(f"the structure has no {wanted}, only {present}")
    return mask
