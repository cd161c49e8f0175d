import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ase.build import bulk
from pymatgen.core import Lattice, Structure
from ruamel.yaml import YAML

from mdts_workflows import Problem, Search, Sublattice
from mdts_workflows.errors import InputError
from mdts_workflows.problem.settings import ProblemSettings
from mdts_workflows.problem.space.integer_programs import solve_pattern, solve_table

WORKFLOWS = Path(__file__).parents[2] / "workflows"
CATIONS = {"species": "Mg"}


def chosen(host, sites, **keywords):
    problem = Problem(host, Sublattice(sites=sites, composition=["Si", "Ge"]), **keywords)
    return [site for (site,) in problem.positions]


@pytest.mark.parametrize(
    ("sites", "wanted"),
    [
        ([5, 2, 9], [5, 2, 9]),
        ("1-3, 8", [1, 2, 3, 8]),
        (np.arange(2), [0, 1]),
        ({"z": [5.43, 7]}, [8, 9, 10, 11]),
        ({"c": [None, 0.1], "x": [1, None]}, [1]),
        ({"near": {"site": 0, "within": 2.4}}, [0, 2, 3, 14, 15]),
        ({"near": {"point": [0, 0, 5.5], "within": 0.1}, "species": "si"}, [8]),
        (
            {"near": {"fractional": [0, 0, 0], "miller": [0, 0, 1], "within": 1.4}},
            [0, 1, 2, 3, 14, 15],
        ),
        ({"any_of": [[15], {"z": [0, 0]}], "exclude": [0]}, [1, 15]),
        ({"wyckoff": "a", "index": "0-2"}, [0, 1, 2]),
    ],
)
def test_selections(silicon, sites, wanted):
    assert chosen(silicon, sites, supercell=(1, 1, 2)) == wanted


def test_wyckoff_letters_follow_the_structures_own_axes():
    places = [[0, 0, 0], [0, 0.5, 0], [0.5, 0.5, 0.5]]
    host = Structure(Lattice.orthorhombic(3.9, 3.8, 11), ["Cu", "O", "Y"], places)
    assert chosen(host, {"wyckoff": "1e"}, supercell=(1, 2, 1)) == [1, 4]


def test_groups_change_together(silicon):
    layers = Sublattice(sites="2-7", group="z", composition={"Si": 2, "Ge": 1})
    problem = Problem(silicon, layers)
    assert problem.positions == ((2, 3), (4, 5), (6, 7))
    built = problem.build(["Si", "ge", "Si"])
    assert [site.specie.symbol for site in built] == ["Si"] * 4 + ["Ge"] * 2 + ["Si"] * 2
    listed = Sublattice(sites="2-5", group=[[5, 2]], composition=["Si", "Ge"])
    assert Problem(silicon, listed).positions == ((5, 2), (3,), (4,))


def test_moment_and_charge_belong_to_the_species(rock_salt):
    rock_salt.replace(0, "Fe")
    rock_salt.add_oxidation_state_by_element({"Fe": 3, "Mg": 2, "O": -2})
    rock_salt.add_site_property("magmom", [5, 0, 0, 0, 0.1, 0.1, 0.1, 0.1])
    cations = Sublattice(sites="0-3", composition={"Fe": 1, "Mg": 1, "Ni": 1, "Li+": 1})
    problem = Problem(rock_salt, cations, charges={"Ni": 2}, moments={"Ni": 2})
    built = problem.build(["Mg", "Li+", "Ni", "Fe"])
    assert list(map(str, built.species[:5])) == ["Mg2+", "Li+", "Ni2+", "Fe3+", "O2-"]
    assert built.site_properties["magmom"][:5] == [0, 0, 2, 5, 0.1]
    assert problem.count("crystal") == 1


def test_an_antiferromagnets_atoms_keep_their_own_moments(rock_salt):
    rock_salt.add_site_property("magmom", [2, 2, -2, -2, 0, 0, 0, 0])
    problem = Problem(rock_salt, Sublattice(sites=CATIONS, composition={"Mg": 2, "Zn": 2}))
    assert problem.build(["Mg", "Zn", "Mg", "Zn"]).site_properties["magmom"][:4] == [2, 0, -2, 0]
    with pytest.raises(InputError, match="state it under `moments`"):
        Problem(rock_salt, Sublattice(sites="0-4", composition=["Mg", "O"]))


def test_positions_with_a_builder():
    problem = Problem.from_positions(3, {"thin": 2, "thick": "free"}, builder="-".join)
    assert problem.build(["thin", "thick", "thin"]) == "thin-thick-thin"
    assert problem.host is None
    with pytest.raises(InputError, match="builder: a worker cannot import a lambda"):
        Problem.from_positions(3, ["a", "b"], builder=lambda labels: labels).to_dict()


def test_a_predicate_may_ask_for_the_structure(copper):
    def gold_is_low(structure):
        return all(site.z < 1 for site in structure if site.specie.symbol == "Au")

    one = Sublattice(composition={"Cu": 3, "Au": 1})
    assert Problem(copper, one, predicate=gold_is_low).count("crystal") == 2


@pytest.mark.parametrize("strategy", ["random", "mdts"])
def test_a_tight_constraint_does_not_stall(copper, strategy):
    # At most 64 fit. Fewer than one random pattern in 10^40 is valid.
    gold = Sublattice(composition={"Cu": "free", "Au": 60})
    apart = {"species": "Au", "distance": 2.7}
    problem = Problem(copper, gold, supercell=(4, 4, 4), min_distance=apart)
    candidates = Search(problem, goal="min", strategy=strategy, seed=0).ask(5)
    assert len({candidate.labels for candidate in candidates}) == 5
    for candidate in candidates:
        atoms = candidate.structure.remove_species(["Cu"])
        assert len(atoms) == 60
        assert not len(atoms.get_neighbor_list(2.7)[0])


def test_the_integer_programs_agree_with_the_quicker_ways(copper):
    ions = Sublattice(composition={"Li": "free", "Al": [3, 9], "O": "free"})
    rules = {"charges": {"Li": 1, "Al": 3, "O": -2}, "neutral": True}
    apart = {"species": "Al", "distance": 2.7}
    space = Problem(copper, ions, supercell=(2, 2, 2), min_distance=apart, **rules).space
    counts = space.counts
    limits = counts.low, counts.high
    weights = counts.weights[:, space.pool]
    assert space.is_valid(solve_pattern(space.allowed, weights, *limits, space.pairs.cliques)[0])
    table = solve_table(counts.allowed, counts.weights, *limits, [32], np.random.default_rng(0))
    assert space.meets_counts(np.repeat([0, 1, 2], table[0]).astype(np.int8))
    assert solve_table(counts.allowed, counts.weights, *limits, [2], None) is None


def mg(**composition):
    return {"sites": CATIONS, "composition": composition}


@pytest.mark.parametrize(
    ("sublattices", "keywords", "message"),
    [
        ([mg(Mg=2, Zn=1)], {}, "add up to 3, but there are 4 sites.*such as Vac: 1"),
        ([mg(Mg=0.5, Zn=0.5)], {}, "not a fraction"),
        ([mg(Mg=4), {"sites": [3], "composition": ["Zn"]}], {}, "overlap: both have site 3"),
        ([mg(Mg=2, Zm=2)], {}, "unknown element 'Zm'; did you mean 'Z[nr]'"),
        ([mg(Mg=2, zinc=2)], {}, "did you mean 'Zn'"),
        ([{"site": [0], "composition": ["Zn"]}], {}, "did you mean 'sites'"),
        ([{"sites": [8], "composition": ["Zn"]}], {}, "the 8 sites are 0 to 7"),
        ([{"sites": [1, 1], "composition": ["Zn"]}], {}, "listed twice"),
        ([{"sites": {"z": [7, 9]}, "composition": ["Zn"]}], {}, "z runs from 0.000 to 2.100"),
        ([{"sites": {"wyckoff": "c"}, "composition": ["Zn"]}], {}, r"4a \(Mg\), 4b \(O\)"),
        ([{"sites": {"species": "Na"}, "composition": ["Zn"]}], {}, "no Na, only Mg, O"),
        ([mg(Mg=4)], {"allowed": {"site": 0}}, "did you mean 'sites'"),
        ([mg(Mg=4)], {"supercell": (2, 2)}, "three whole numbers"),
        ([mg(Mg=4)], {"supercell": (500, 500, 500)}, "more than the limit of 10,000"),
        ([mg(Mg=3, Li=1)], {"neutral": True, "charges": {"Li": 1}}, "charge of Mg, O"),
        (
            [mg(Mg="free", Li=[1, 3])],
            {"neutral": True, "charges": {"Li": 1, "Mg": 2, "O": -2}},
            "none has 1 to 3 Li on sublattice 0 and charge neutrality",
        ),
        ([mg(Mg=2, Zn=2)], {"min_distance": {"species": "Zn", "distance": 3}}, "do not fit"),
        ([mg(Mg=2, Zn=2)], {"min_distance": {"species": "O", "distance": 3}}, "fixed sites"),
        ([mg(Mg=2, Zn=2)], {"totals": {"Fe": 1}}, "no site may hold 'Fe'"),
        ([mg(Mg=2, Zn=2)], {"predicate": lambda labels: False}, "refuses every one"),
        ([mg(Mg=2, Zn=2)], {"predicate": lambda labels: None}, "True or False"),
        ([mg(Mg=2, Zn=2)], {"predicate": lambda s: s.volume}, "name its parameter `structure`"),
    ],
)
def test_bad_input_names_its_cause(rock_salt, sublattices, keywords, message):
    with pytest.raises(InputError, match=message):
        Problem(rock_salt, sublattices, **keywords)


def test_an_atom_listed_twice_is_refused():
    with pytest.raises(InputError, match="listed twice"):
        Problem(bulk("Cu") + bulk("Cu"), Sublattice(composition=["Cu", "Au"]))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("Mg Mg Zn", "3 labels were given for 4 positions"),
        ("Mg Mg Mg Zr", "did you mean 'Zn'"),
        ("Mg Mg Mg Mg", "4 Mg on sublattice 0, where 2 to 3"),
        ("Zn Mg Mg Mg", "Zn on site 0 is not allowed"),
        ("Mg Zn Mg Zn", "Zn on site 1 and Zn on site 3 break `min_distance`"),
    ],
)
def test_validate_names_the_broken_constraint(rock_salt, labels, message):
    problem = Problem(
        rock_salt,
        [mg(Mg=[2, 3], Zn="free")],
        allowed={"sites": [0], "species": "Mg"},
        min_distance={"species": "Zn", "distance": 3},
    )
    with pytest.raises(InputError, match=message):
        problem.validate(labels.split())


def example(name):
    section = YAML(typ="safe").load(WORKFLOWS / f"{name}.yaml")["problem"]
    return ProblemSettings.parse(section, folder=WORKFLOWS)


@pytest.mark.parametrize(
    "name", ["copper_twin", "lithium_lanthanum_titanate", "spinel_inversion", "xray_multilayer"]
)
def test_a_section_parses_back_from_its_dump(name):
    settings = example(name)
    again = ProblemSettings.parse(json.loads(json.dumps(settings.model_dump(mode="json"))))
    assert again == settings
    assert again.build().to_dict() == settings.build().to_dict()


def test_a_worker_builds_without_the_search_for_symmetry():
    problem = example("zirconia_vacancies").build()
    job = json.dumps([problem.to_dict(), problem.decode(problem.space.example)])
    code = (
        "import json, sys; sys.modules.update(numba=None, spglib=None);"
        "from mdts_workflows import Problem; stored, labels = json.load(sys.stdin);"
        "print(Problem.from_dict(stored).build(labels).composition.formula)"
    )
    result = subprocess.run([sys.executable, "-c", code], input=job, text=True, capture_output=True)
    assert result.stdout.split() == ["Y4", "Zr12", "O30"], result.stderr


def test_labels_stay_text_in_a_notebook():
    assert "<b>" not in Problem.from_positions(2, ["<b>", "a"])._repr_html_()
