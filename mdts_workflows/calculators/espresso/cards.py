"""The cards that a user adds to pw.x's input."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from mdts_workflows.errors import InputError, suggest

_HEADER = re.compile(r"HUBBARD\b.*", re.IGNORECASE)
_TERM = re.compile(r"(U|J0?|B|E[23]|ALPHA)\s+([a-z]{1,2})(-\d\S*)\s+(\S.*)", re.IGNORECASE)
_OWN_CARDS = ("ATOMIC_SPECIES", "ATOMIC_POSITIONS", "CELL_PARAMETERS", "K_POINTS")
_BY_ATOM = ("ATOMIC_FORCES", "CONSTRAINTS")


class HubbardTerm(NamedTuple):
    name: str
    species: str
    manifold: str
    value: str

    def __str__(self) -> str:
        return f"{self.name} {self.species}{self.manifold} {self.value}"


class Cards:
    """The HUBBARD card's header and terms, and the lines of the other cards."""

    def __init__(self, text: str) -> None:
        self.header = ""
        self.terms: list[HubbardTerm] = []
        self.others: list[str] = []
        for line in filter(None, map(str.strip, re.sub(r"[#!].*", "", text).splitlines())):
            if _HEADER.fullmatch(line):
                self.header = line
            elif term := _TERM.fullmatch(line):
                self.terms.append(HubbardTerm(term[1].upper(), term[2].title(), term[3], term[4]))
            else:
                self.others.append(line)

    @property
    def single_out_atoms(self) -> bool:
        return any(line.upper().startswith(_BY_ATOM) for line in self.others)

    def check(self, elements: Collection[str]) -> None:
        if self.terms and not self.header:
            raise InputError(
                f"cards: pw.x would ignore '{self.terms[0]}'; put a line such as "
                "`HUBBARD (ortho-atomic)` above it"
            )
        if self.header and not self.terms:
            raise InputError("cards: HUBBARD has no term; write them like `U Fe-3d 5.0`")
        for term in self.terms:
            if term.species not in elements:
                hint = suggest(term.species, elements)
                raise InputError(f"cards: '{term}' is for no element of `pseudopotentials`; {hint}")
        for line in self.others:
            if line.upper().startswith(_OWN_CARDS):
                raise InputError(
                    f"cards: leave out {line.split()[0]}: the problem and the other keys set it"
                )

    def terms_for(self, elements: Mapping[str, str]) -> list[HubbardTerm]:
        """Each term once for every species of its element. `elements` is by species."""
        return [
            term._replace(species=species)
            for term in self.terms
            for species, element in elements.items()
            if element == term.species
        ]

    def allow_forces(self, terms: Collection[HubbardTerm]) -> bool:
        """pw.x has none for Liechtenstein's form of DFT+U, nor for these projectors."""
        lacks_them = re.search(r"norm-atomic|\bwf\b", self.header, re.IGNORECASE)
        return not any(lacks_them or term.name in ("J", "B", "E2", "E3") for term in terms)
