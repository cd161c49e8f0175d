"""The problems that the defaults may be tuned on."""

import csv
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pymatgen.core import Lattice, Structure

from benchmarks.search import models
from benchmarks.search.case import Case, chain, cubic, shuffled
from mdts_workflows.errors import InputError
from mdts_workflows.objectives.base import TrialContext
from mdts_workflows.objectives.conductance import Conductance
from mdts_workflows.problem.problem import Problem
from mdts_workflows.problem.statement.sublattice import Sublattice

MASSES = {"Si": 28.085, "Ge": 72.630, "Sn": 118.71}
DIAMOND = [(0, 0, 0), (2, 2, 0), (1, 1, 1), (3, 3, 1), (0, 2, 2), (2, 0, 2), (1, 3, 3), (3, 1, 3)]


def interface(sites):
    """The paper's system: half Si and half Ge, between Si leads, numbered along z."""
    cells = 2 + -(-sites // 8)
    coordinates = [
        (x / 4, y / 4, (z / 4 + cell) / cells) for cell in range(cells) for x, y, z in DIAMOND
    ]
    host = Structure(Lattice.tetragonal(5.43, 5.43 * cells), ["Si"] * len(coordinates), coordinates)
    composition = {"Si": sites // 2, "Ge": sites // 2}
    return Problem(host, [Sublattice(sites=range(8, 8 + sites), composition=composition)])


def table(data):
    path = Path(data or "") / "sige16-conductance.csv"
    if not path.is_file():
        raise InputError(f"{path} is missing; give its folder with --data")
    problem = interface(16)
    index = np.array([problem.species.index(name) for name in ("Si", "Ge")], np.int8)
    with path.open(newline="") as file:
        values = {
            index[[int(bit) for bit in row["pattern"]]].tobytes(): float(row["conductance"])
            for row in csv.DictReader(file)
        }
    return problem, lambda pattern: values[pattern.tobytes()]


def rock_salt(repeats, composition, charges):
    host = cubic("Fm-3m", 4.16, ["Li", "O"], [(0, 0, 0), (0.5, 0.5, 0.5)], repeats)
    problem = shuffled(host, {"Li"}, composition)
    return problem, models.point_charges(problem, {**charges, "O": -2})


def spinel(_):
    coordinates = [(0, 0, 0), (0.625, 0.625, 0.625), (0.387, 0.387, 0.387)]
    host = cubic("Fd-3m", 8.3, ["Li", "Cr", "O"], coordinates, 1)
    problem = shuffled(host, {"Li", "Cr"}, {"Li": 8, "Cr": 8, "Ti": 8})
    return problem, models.point_charges(problem, {"Li": 1, "Cr": 3, "Ti": 4, "O": -2})


def fcc(a, repeats, composition):
    problem = shuffled(cubic("Fm-3m", a, ["Cu"], [(0, 0, 0)], repeats), {"Cu"}, composition)
    return problem, models.emt(problem)


def glass(_):
    """Each nearest-neighbour bond has a coupling of its own, so no two sites share a rule."""
    host = cubic("Fm-3m", 3.8, ["Cu"], [(0, 0, 0)], 2)
    problem = shuffled(host, {"Cu"}, {"Cu": 16, "Au": 16})
    bonds = np.triu(problem.host.distance_matrix < 3, 1)
    couplings = bonds * np.random.default_rng(1).normal(size=bonds.shape)
    return problem, lambda pattern: float((2 * pattern - 1.0) @ couplings @ (2 * pattern - 1.0))


def mass_chain(composition):
    problem = chain(composition)
    return problem, models.chain_conductance(problem, MASSES, lead="Si")


def conductance(sites):
    """The paper's system at another length, with our own Green's function conductance."""
    problem, objective = interface(sites), Conductance(calculator="tersoff-sige")

    def value(pattern):
        labels = problem.decode(pattern)
        with TemporaryDirectory() as folder:
            context = TrialContext(problem=problem, labels=labels, path=Path(folder))
            return objective.compute(problem.build(labels), context).value

    value(problem.space.example)  # the leads are computed once, outside every run
    return problem, value


def _table_case(name, goal, symmetry):
    about = "The paper's 16-site Si/Ge interface, in the table's site order"
    return Case(name, "table", about, table, goal, symmetry, tolerance=1e-3)


CASES = [
    _table_case("table-max", "max", "z"),
    _table_case("table-min", "min", "z"),
    _table_case("table-max-none", "max", "none"),
    _table_case("table-min-none", "min", "none"),
    Case(
        "emt-16-ternary",
        "listable",
        "EMT: 8 Cu, 4 Ag, 4 Pt in fcc",
        lambda _: fcc(3.8, (1, 2, 2), {"Cu": 8, "Ag": 4, "Pt": 4}),
    ),
    Case(
        "chain-16",
        "listable",
        "Least conductance of a chain of 8 Si, 8 Ge",
        lambda _: mass_chain({"Si": 8, "Ge": 8}),
        symmetry="z",
    ),
    Case("spinel-24", "energy", "Point charges: 8 Li, 8 Cr, 8 Ti in spinel", spinel),
    Case(
        "rocksalt-32",
        "energy",
        "Point charges: 16 Li, 16 Fe in rock salt",
        lambda _: rock_salt(2, {"Li": 16, "Fe": 16}, {"Li": 1, "Fe": 3}),
    ),
    Case(
        "rocksalt-48",
        "energy",
        "Point charges: 24 Li, 12 Ni, 12 Mn in rock salt",
        lambda _: rock_salt((2, 2, 3), {"Li": 24, "Ni": 12, "Mn": 12}, {"Li": 1, "Ni": 2, "Mn": 4}),
    ),
    Case(
        "rocksalt-108",
        "energy",
        "Point charges: 54 Li, 27 Ni, 27 Mn in rock salt",
        lambda _: rock_salt(3, {"Li": 54, "Ni": 27, "Mn": 27}, {"Li": 1, "Ni": 2, "Mn": 4}),
    ),
    Case(
        "emt-32",
        "energy",
        "EMT: 16 Cu, 16 Au in fcc",
        lambda _: fcc(3.85, 2, {"Cu": 16, "Au": 16}),
    ),
    Case(
        "emt-32-ternary",
        "energy",
        "EMT: 12 Cu, 10 Ag, 10 Pt in fcc",
        lambda _: fcc(3.87, 2, {"Cu": 12, "Ag": 10, "Pt": 10}),
    ),
    Case(
        "emt-108",
        "energy",
        "EMT: 81 Cu, 27 Au in fcc",
        lambda _: fcc(3.72, 3, {"Cu": 81, "Au": 27}),
    ),
    Case(
        "chain-26",
        "rugged",
        "Least conductance of a chain of 13 Si, 13 Ge",
        lambda _: mass_chain({"Si": 13, "Ge": 13}),
        symmetry="z",
    ),
    Case(
        "chain-32",
        "rugged",
        "Least conductance of a chain of 16 Si, 16 Ge",
        lambda _: mass_chain({"Si": 16, "Ge": 16}),
        symmetry="z",
    ),
    Case(
        "chain-24-ternary",
        "rugged",
        "Greatest conductance of a chain of 8 Si, 8 Ge, 8 Sn",
        lambda _: mass_chain({"Si": 8, "Ge": 8, "Sn": 8}),
        goal="max",
        symmetry="z",
    ),
    Case("glass-32", "rugged", "Random bonds: 16 Cu, 16 Au in fcc", glass, symmetry="none"),
]
