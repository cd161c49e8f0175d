import numpy as np
import pytest
import spglib
from ase.build import bulk, fcc111, graphene, mx2
from pymatgen.core import Lattice, Structure

from mdts_workflows import Problem, Sublattice

HALF = {"Si": 8, "Ge": 8}


def alloy(host, **keywords):
    return Problem(host, Sublattice(composition=["Cu", "Au"]), **keywords)


@pytest.mark.parametrize(("cells", "first"), [(4, 8), (5, 8), (5, 16), (7, 8), (6, 20)])
def test_the_interface_has_its_16_operations_whatever_the_padding(silicon, cells, first):
    sites = range(first, first + 16)
    problem = Problem(silicon, Sublattice(sites=sites, composition=HALF), supercell=(1, 1, cells))
    assert (problem.symmetry("z").order, problem.count("z")) == (16, 1070)
    assert problem.geometry("z").periodic == (True, True, False)


@pytest.mark.parametrize("axis", [0, 1])
def test_other_transport_axes(silicon, axis):
    supercell = np.roll([4, 1, 1], axis)
    problem = Problem(silicon, Sublattice(sites="8-23", composition=HALF), supercell=supercell)
    assert problem.count("xy"[axis]) == 1070


def test_symmetric_copies_have_one_published_conductance(silicon, reference_data):
    problem = Problem(silicon, Sublattice(sites="8-23", composition=HALF), supercell=(1, 1, 4))
    by_key = {}
    for line in (reference_data / "sige16-conductance.csv").read_text().splitlines()[1:]:
        digits, value = line.split(",")
        key = problem.symmetry("z").key(np.array(list(digits), dtype=np.int8))
        by_key.setdefault(key, []).append(float(value))
    assert len(by_key) == 1070
    assert max(map(np.ptp, by_key.values())) < 1e-3


def stack(layers):
    """A simple cubic column; v marks the variable layers."""
    places = [[0, 0, n / len(layers)] for n in range(len(layers))]
    elements = [{"G": "Ge"}.get(layer, "Si") for layer in layers]
    host = Structure(Lattice.tetragonal(3, 2.5 * len(layers)), elements, places)
    sites = [n for n, layer in enumerate(layers) if layer == "v"]
    return Problem(host, Sublattice(sites=sites, composition=["Si", "Ge"]))


@pytest.mark.parametrize(
    ("layers", "along_z", "as_crystal"),
    [
        ("vvvvvv", 12, 12),  # a superlattice may translate
        ("SSvvvSS", 2, 2),
        ("SSvvvSSSSS", 2, 2),
        ("SSSSGvvvGSS", 2, 2),
        ("SSvvvGG", 1, 1),
        ("SvvSSvvS", 2, 4),  # the two regions change places only through the cell's end
        ("SSvvvSSGG", 1, 2),  # a symmetric ring, but the leads differ
        ("GGSSvvvSS", 1, 2),
        ("GSGSvvvSGSGSGS", 2, 2),
    ],
)
def test_fixed_ends_are_leads(layers, along_z, as_crystal):
    problem = stack(layers)
    assert problem.symmetry("z").order == along_z
    assert problem.symmetry("crystal").order == as_crystal


HOSTS = [
    bulk("Cu") * (3, 2, 2),
    bulk("Mg") * (3, 3, 2),
    bulk("Si", cubic=True) * (2, 1, 1),
    (bulk("Cu", cubic=True) * 2)[1:],
    bulk("Sb") * 2,
    fcc111("Pt", (2, 3, 4), vacuum=9, periodic=True),
    graphene(size=(3, 3, 1), vacuum=8),
]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("host", HOSTS, ids=lambda host: host.get_chemical_formula())
def test_operations_are_spglibs(host):
    places = host.get_scaled_positions()
    found = spglib.get_symmetry((host.cell[:], places, host.numbers), 1e-3)
    moved = places @ found["rotations"].transpose(0, 2, 1) + found["translations"][:, None]
    misses = moved[:, :, None] - places
    wanted = np.abs(misses - np.rint(misses)).sum(axis=3).argmin(axis=2)
    table = alloy(host).symmetry("crystal").permutations
    assert set(map(tuple, table.tolist())) == set(map(tuple, wanted.tolist()))


@pytest.mark.parametrize("number", range(4))
def test_noise_always_leaves_a_group(number):
    clean = HOSTS[number]
    whole = {row.tobytes() for row in alloy(clean).symmetry("crystal").permutations}
    noisy = clean.copy()
    noisy.rattle(0.02, seed=number)
    for tolerance in (0.01, 0.04, 0.06, 0.07, 0.08, 0.09, 0.1, 0.12, 0.2):
        table = alloy(noisy, tolerance=tolerance).symmetry("crystal").permutations
        members = {row.tobytes() for row in table}
        assert len(members) == len(table)
        assert members <= whole
        assert {row.tobytes() for other in table[::7] for row in table[:, other]} == members
    assert members == whole
    assert f"would find {len(whole):,} operations" in dict(alloy(noisy).describe())["Tolerance"]
    assert "no more symmetry" in dict(alloy(clean).describe())["Tolerance"]


def test_a_long_wave_is_no_translation():
    host = bulk("Cu", "sc", a=2.5) * (1, 1, 60)
    host.positions[:, 0] += 0.08 * np.sin(np.arange(60) * np.pi / 30)
    assert alloy(host).symmetry("crystal").order <= 4


def test_a_sheet_needs_no_third_vector():
    sheet = mx2("MoS2")
    sulphur = Sublattice(sites={"species": "S"}, composition={"S": 17, "Vac": 1})
    problem = Problem(sheet, sulphur, supercell=(3, 3, 1))
    assert problem.count("crystal") == 1
    assert problem.host.lattice.pbc == (True, True, False)


def test_the_two_faces_of_a_slab_may_change_places():
    slab = fcc111("Pt", (1, 1, 4), vacuum=8)
    top, bottom = ({"sites": range(start, 16, 4)} for start in (3, 0))
    one = {"composition": {"Pt": 3, "Au": 1}}
    alike = Problem(slab, [top | one, bottom | one], supercell=(2, 2, 1))
    unlike = Problem(slab, [top | one, bottom | {"composition": ["Pt", "Au"]}], supercell=(2, 2, 1))
    assert alike.symmetry("crystal").order == 2 * unlike.symmetry("crystal").order


@pytest.mark.parametrize(
    ("name", "values", "order"),
    [
        ("magmom", [1.0] * 8, 384),
        ("magmom", [[0, 0, 1.0]] * 8, 64),
        ("selective_dynamics", [[True, True, False]] * 8, 128),
        ("selective_dynamics", [[False] * 3] * 4 + [[True] * 3] * 4, 64),
        ("region", ["left"] * 4 + ["right"] * 4, 64),
    ],
)
def test_site_properties_lower_the_symmetry(name, values, order):
    # In a cube of 2×2×2 every mirror is also a translation; 4×4×4 keeps them apart.
    host = Structure(Lattice.cubic(2.5), ["Cu"], [[0, 0, 0]]) * (2, 2, 2)
    host.add_site_property(name, values)
    assert alloy(host, supercell=(2, 2, 2)).symmetry("crystal").order == order * 8


def test_positions_have_only_the_symmetry_that_is_declared():
    assert Problem.from_positions(4, ["a", "b"]).count("crystal") == 16
    assert Problem.from_positions(4, ["a", "b"], reversible=True).count("crystal") == 10
    tested = Problem.from_positions(4, ["a", "b"], reversible=True, predicate=lambda _: True)
    assert tested.count("crystal") == 16
