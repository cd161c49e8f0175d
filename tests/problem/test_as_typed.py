"""What users naturally write or bring means what they meant, or is refused."""

import ase.io
import numpy as np
import pytest
from ase import Atom
from ase.build import bulk, fcc111
from ase.constraints import FixCartesian, FixScaled
from pymatgen.core import Composition, DummySpecies, Element, Lattice, Species, Structure

from mdts_workflows import Problem, Search, Sublattice
from mdts_workflows.errors import InputError
from mdts_workflows.problem.host.supercell import check_supercell


def chosen(host, sites, **keywords):
    problem = Problem(host, Sublattice(sites=sites, composition=["Cu", "Au"]), **keywords)
    return [site for (site,) in problem.positions]


@pytest.mark.parametrize(
    "sites",
    [
        np.where(np.arange(8) < 4),
        np.argwhere(np.arange(8) < 4),
        [range(2), range(2, 4)],
        np.arange(4.0),
        {"species": Element("Si"), "z": (-np.inf, 2)},
        {"species": [Element("Si")], "z": np.array([0, 2])},
    ],
)
def test_sites_from_numpy_and_pymatgen(silicon, sites):
    assert chosen(silicon, sites) == [0, 1, 2, 3]


def test_pymatgens_species_serve_as_labels(rock_salt):
    cations = {"species": Element.Mg}
    typed = Problem(
        rock_salt,
        Sublattice(
            sites=cations, composition={Species("Fe", 3): 2, Element.Mg: 1, DummySpecies(): 1}
        ),
        charges={Element.Mg: 2, Element.O: -2},
        moments={Species("Fe", 3): 5},
        min_distance={"species": (Element.Fe, Element.Fe), "distance": 2},
        allowed={"sites": [0], "species": Element.Fe},
    )
    plain = Problem(
        rock_salt,
        Sublattice(sites={"species": "Mg"}, composition={"Fe3+": 2, "Mg": 1, "Vac": 1}),
        charges={"Mg": 2, "O": -2},
        moments={"Fe3+": 5},
        min_distance={"species": ["Fe", "Fe"], "distance": 2},
        allowed={"sites": [0], "species": "Fe"},
    )
    assert typed.to_dict() == plain.to_dict()
    assert Problem(rock_salt, Sublattice(composition=Composition("Mg4O4"))).count() == 70
    assert Problem(rock_salt, Sublattice(composition=[Element.Mg, Element.O])).count() == 256


def test_one_number_is_a_supercell(copper):
    assert len(chosen(copper, "all", supercell=2)) == 32


def test_a_list_with_repeats_is_no_free_composition():
    with pytest.raises(InputError, match="once each"):
        Sublattice(composition=["Si"] * 4 + ["Ge"] * 4)


def test_counts_that_leave_out_the_host_suggest_it(silicon):
    with pytest.raises(InputError, match="Si: 6 or Vac: 6"):
        Problem(silicon, Sublattice(composition={"Ge": 2}))


@pytest.mark.parametrize("matrix", [[[1, 1, 0], [-1, 1, 0], [0, 0, 1]], np.eye(3)[[1, 2, 0]]])
def test_a_supercell_keeps_the_wyckoff_letters_of_its_cell(matrix):
    places = [[0, 0, 0], [1 / 3, 2 / 3, 0.25], [2 / 3, 1 / 3, 0.25]]
    host = Structure.from_spacegroup(194, Lattice.hexagonal(4, 11), ["Co", "Na", "K"], places)
    problem = Problem(
        host, Sublattice(sites={"wyckoff": "2d"}, composition=["K"]), supercell=matrix
    )
    assert {problem.host[site].specie.symbol for (site,) in problem.positions} == {"K"}


def test_wyckoff_letters_round_a_defect_in_a_large_cell(copper):
    host = copper.repeat(5)
    host.symbols[0] = "Ag"
    assert chosen(host, {"wyckoff": "1a"}) == [0]
    host = copper.repeat(9)
    host.symbols[0] = "Ag"
    with pytest.raises(InputError, match="2,916 sites with no repeat"):
        chosen(host, {"wyckoff": "1a"})


@pytest.mark.parametrize("normal", [[0, 0, 1], [1, 1, 0]])
def test_a_plane_in_a_slightly_skewed_cell(copper, normal):
    host = copper.repeat(3)
    near = {"near": {"site": 0, "normal": normal, "within": 0.5}}
    wanted = chosen(host, near)
    skew = np.array([[0, 0, 0.005], [0, 0.02, 0], [0, 0, 0]])
    host.set_cell(host.cell[:] + skew, scale_atoms=True)
    assert chosen(host, near) == wanted
    assert len(wanted) == 18


def test_atoms_edited_after_ase_read_their_cif(rock_salt, tmp_path):
    rock_salt.to(str(tmp_path / "mgo.cif"))
    atoms = ase.io.read(tmp_path / "mgo.cif")
    atoms.symbols[1] = "Ca"
    atoms.append(Atom("H", (1, 1, 1)))
    host = Problem(atoms, Sublattice(sites=[0], composition=["Mg", "Ni"])).host
    assert [site.specie.symbol for site in host] == atoms.get_chemical_symbols()


@pytest.mark.parametrize("name", ["data.alloy", "alloy.lmp", "alloy.data"])
def test_a_lammps_data_file_is_read_only_if_it_tells_its_elements(copper, tmp_path, name):
    copper.symbols[3] = "Ag"
    sublattice = Sublattice(sites=[0], composition=["Cu", "Au"])
    copper.write(tmp_path / name, format="lammps-data", masses=True)
    built = Problem(tmp_path / name, sublattice).build(["Au"])
    assert [site.specie.symbol for site in built] == ["Au", "Cu", "Cu", "Ag"]
    assert not built.site_properties  # gold would have copper's mass
    copper.write(tmp_path / name, format="lammps-data")
    with pytest.raises(InputError, match="Masses"):
        Problem(tmp_path / name, sublattice)


def test_an_isotopes_mass_is_not_lost_silently(copper):
    copper.set_masses([65, 63.5, 63.5, 63.5])
    with pytest.raises(InputError, match="65 is not that of Cu"):
        chosen(copper, "all")


def test_opposite_spins_on_one_site_are_not_read_as_vacancies():
    site = {Species("Fe", 2, spin=4): 0.5, Species("Fe", 2, spin=-4): 0.5}
    with pytest.raises(InputError, match="Fe_up"):
        Problem.from_disordered(Structure(Lattice.cubic(3), [site], [[0, 0, 0]]), (2, 2, 2))


def test_directions_of_freedom_are_never_turned():
    slab = fcc111("Pt", (1, 1, 3), vacuum=8)
    turned = [[1, 1, 0], [-1, 1, 0], [0, 0, 1]]
    slab.set_constraint(FixCartesian([0], [True, True, False]))
    assert len(chosen(slab, "all", supercell=turned)) == 6
    slab.set_constraint(FixScaled([0], [True, False, False]))
    with pytest.raises(InputError, match="selective dynamics"):
        chosen(slab, "all", supercell=turned)
    slab.set_constraint(FixCartesian([0], [True, False, False]))
    with pytest.raises(InputError, match="FixScaled"):
        chosen(slab, "all")


def test_a_stated_charge_replaces_the_files():
    species = [{"Li+": 0.5}, "Co3+", "O2-", "O2-"]
    places = [[0, 0, 0], [0.5, 0.5, 0.5], [0.5, 0, 0], [0, 0.5, 0]]
    host = Structure(Lattice.cubic(4), species, places)
    problem = Problem.from_disordered(host, (2, 1, 1), charges={"Co": 3.5}, neutral=True)
    assert problem.build(["Li", "Vac"]).charge == 0
    assert dict(problem.describe())["Charges"] == "Co3+ +3.5, Li +1, O2- -2"


def test_a_stated_charge_leaves_a_typed_ion_its_own(rock_salt):
    rock_salt.replace_species({"Mg": "Fe"})
    ions = Sublattice(sites=[0, 1], composition={"Fe2+": 1, "Fe": 1})
    built = Problem(rock_salt, ions, charges={"Fe": 3}).build(["Fe2+", "Fe"])
    assert [site.specie.oxi_state for site in built[:4]] == [2, 3, 3, 3]


def test_a_stated_charge_leaves_two_ions_of_the_host_apart(rock_salt):
    rock_salt[1], rock_salt[2] = "Fe2+", "Fe3+"
    dopant = Sublattice(sites=[0], composition=["Fe"])
    built = Problem(rock_salt, dopant, charges={"Fe": 3}).build(["Fe"])
    assert [site.specie.oxi_state for site in built[:3]] == [3, 2, 3]


def test_numbers_are_labels_of_a_problem_that_is_no_crystal():
    assert Problem.from_positions(4, np.arange(2)).species == ("0", "1")
    assert Problem.from_positions(4, {0.5: 2, 1: 2}).build([1, 1, 0.5, 0.5])[2] == "0.5"


def test_a_dopant_among_charged_atoms_needs_its_own_charge():
    host = bulk("NaCl", "rocksalt", a=5.6, cubic=True)
    host.set_initial_charges([1, -1] * 4)
    cations = Sublattice(sites={"species": "Na"}, composition={"Na": 3, "K": 1})
    with pytest.raises(InputError, match="that of K"):
        Problem(host, cations)
    built = Problem(host, cations, charges={"K": 1}).build(["K", "Na", "Na", "Na"])
    assert built.site_properties["charge"] == [1, -1] * 4


def test_a_space_too_large_to_list_is_not_called_spent(monkeypatch):
    monkeypatch.setattr("mdts_workflows.search.unseen._MUTATIONS", 10)

    def is_one_of_two(structure):
        return structure in (first, first[::-1])

    first = Problem.from_positions(40, {"a": 20, "b": 20})
    first = first.decode(first.space.complete(first.space.empty(), np.random.default_rng(0)))
    problem = Problem.from_positions(40, {"a": 20, "b": 20}, predicate=is_one_of_two)
    search = Search(problem, goal="min", strategy="random")
    assert [candidate.labels for candidate in search.ask(2)] == [first]
    assert search.stop_reason == "no further valid pattern could be found"


@pytest.mark.parametrize("typed", ["2x2x1", "2 X 2 × 1", "2,2,1", "2 2 1", "[2, 2, 1]", "(2,2,1)"])
def test_a_supercell_as_it_is_typed(typed):
    assert check_supercell(typed) == [2, 2, 1]


@pytest.mark.parametrize("typed", ["2x2", "2,,2,1", "2x2x-1", "2.5 2 1", ""])
def test_a_mistyped_supercell_is_refused(typed):
    with pytest.raises(InputError, match="three whole numbers"):
        check_supercell(typed)
