"""Files as the databases and programs write them."""

import warnings
from pathlib import Path

import pytest
from pymatgen.core import Lattice, Structure

from mdts_workflows import Problem, Sublattice
from mdts_workflows.errors import InputError, InputWarning
from mdts_workflows.problem.host.labels import by_element
from mdts_workflows.problem.reading.read import read_crystal

FILES = Path(__file__).parent / "structures"
pytestmark = pytest.mark.filterwarnings("error::mdts_workflows.errors.InputWarning")
PLAIN = "label type_symbol fract_x fract_y fract_z occupancy"
NAMES_ONLY = "label fract_x fract_y fract_z occupancy"


def block(rows, group="P 1", more="", columns=PLAIN, name="x", cell=(6, 6, 6, 90, 90, 90)):
    keys = ("length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma")
    lines = [f"data_{name}", f"_symmetry_space_group_name_H-M '{group}'", more]
    lines += [f"_cell_{key}\t{value}" for key, value in zip(keys, cell, strict=True)]
    return "\n".join([*lines, "loop_", *(f"_atom_site_{c}" for c in columns.split()), rows, ""])


def formula(text, units="?"):
    return f"_chemical_formula_sum '{text}'\n_cell_formula_units_Z {units}\n"


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="a.cif"):
        (tmp_path / name).write_text(text)
        return read_crystal(tmp_path / name)

    return read_text


@pytest.mark.parametrize(
    ("name", "sites", "atoms"),
    [
        ("rhombohedral-near-90", 5, {"Ba": 1, "Ti": 0.75, "Zr": 0.25, "O": 3}),
        ("identity-only", 8, {"Na": 2, "K": 2, "Cl": 4}),
        ("mixed-symbol", 2, {"Nb": 1.5, "Zr": 0.5}),
        ("vesta-operations", 8, {"Li": 2, "Cl": 4}),
        ("half-hydrogens", 3, {"C": 1, "H": 2}),
    ],
)
def test_awkward_files(name, sites, atoms):
    crystal = read_crystal(FILES / f"{name}.cif")
    assert (len(crystal), by_element(crystal.occupancies)) == (sites, atoms)


@pytest.mark.parametrize(("name", "word"), [("ammonium", "NH4"), ("site-name", "ST1")])
def test_a_symbol_is_not_read_by_its_first_letters(name, word):
    with pytest.raises(InputError, match=f"{name}.cif: .*'{word}'"):
        read_crystal(FILES / f"{name}.cif")


def test_the_pauling_file_gives_one_structure_in_three_cells(read):
    columns = "label type_symbol Wyckoff_symbol fract_x fract_y fract_z occupancy"
    rows = "M '0.75(2)Cu + 0.25(2)Ni' .16c 0 0 0 1\nMg 'Mg' .8b 0.375 0.375 0.375 1"
    shifted = rows.replace("0 0 0", ".625 .625 .625").replace("0.375", "0")
    text = "data_sm_global\n_sm_phase_labels 'MgCu1.5Ni0.5'\n"
    text += block(shifted, "Fd-3m", "", columns, "sm_isp_SD1-published_cell")
    text += block(rows, "Fd-3m", "", columns, "sm_isp_SD1-standardized_unitcell")
    text += block("? ? ? ? ? ? ?", "", "", columns, "sm_isp_SD1-niggli_reduced_cell")
    assert by_element(read(text).occupancies) == {"Cu": 12, "Ni": 4, "Mg": 8}


@pytest.mark.parametrize(
    ("name", "stated", "element"),
    [
        ("AlM2", "", "Al"),
        ("Ow1", "", "O"),
        ("Wat", "O", "O"),
        ("O-H1", "O", "O"),
        ("Ho1", "H", "H"),
        ("Ho1", "Ho", "Ho"),
        ("CA1", "Ca", "Ca"),
        ("CA1", "C", "C"),
        ("ND2", "ND", "Nd"),
        ("KA", "K", "K"),
    ],
)
def test_the_formula_tells_what_a_sites_name_means(read, name, stated, element):
    text = block(f"{name} 0 0 0 1", more=formula(stated), columns=NAMES_ONLY)
    with warnings.catch_warnings(action="ignore"):
        assert read(text).labels == (element,)


@pytest.mark.parametrize(
    ("rows", "more", "words"),
    [
        ("Mg1 Mg 0 0 0 1\nO1 OH2 .5 0 0 1", formula("H2 Mg O"), "0 H for 2"),
        ("Mg1 Mg 0 0 0 1\nWat O .5 0 0 1", formula("Mg O3"), "disagree with its formula"),
        ("Mg1 Mg 0 0 0 1\nO1 OH .5 0 0 1", "", "hydrogens of O1"),
        ("Mg1 Mg 0 0 0 1\nH1 H ? ? ? 1", "", "H1 have no coordinates"),
        ("Mg1 Mg 0 0 0 1\nMg2 Mg .5 0 0 1", formula("Mg", 8), "its Z is 8"),
        ("Mg1 Mg 0 0 0 1.04(3)", "", "scaled to 1"),
        ("Mg1 Mg 0 0 0 .4\nMg2 Mg 0 0 0 .4", "", "are added up"),
        ("Mg1 Mg 0 0 0 1", "_cell_volume 216 .5", "Possible issue"),
    ],
)
def test_a_disagreement_is_named(read, rows, more, words):
    with pytest.warns(InputWarning, match=f"a.cif: .*{words}"):
        assert read(block(rows, more=more)).labels[0] == "Mg"


def test_the_formula_shows_a_row_to_be_a_repeat(read):
    rows = "Li1 Li .2 0 0 .5\nLi2 Li -.2 0 0 .5\nO1 O .5 .5 .5 1"
    assert by_element(read(block(rows, "P -1", formula("Li O"))).occupancies) == {"Li": 1, "O": 1}


@pytest.mark.parametrize("other", ["Cu", "Au"])
def test_a_whole_cell_keeps_its_atoms_under_a_stale_group_name(read, other):
    rows = f"A {other} 0 0 0 1\nB Cu .5 .5 0 1\nC Cu .5 0 .5 1\nD Cu 0 .5 .5 1"
    crystal = read(block(rows, "F m -3 m", "loop_\n_symmetry_equiv_pos_as_xyz\nx,y,z"))
    assert crystal.labels == (other, "Cu", "Cu", "Cu")


def test_a_mixed_site_with_rounded_coordinates_is_not_split(read):
    rows = "Fe1 Fe .33 .67 0 .5\nNi1 Ni .33 .67 0 .5"
    crystal = read(block(rows, "P 3", cell=(14, 14, 5, 90, 90, 120)))
    assert crystal.occupancies == [{"Fe": 0.5, "Ni": 0.5}]


def test_a_row_pasted_from_a_paper(read):
    crystal = read(block("Cu1 Cu \N{MINUS SIGN}0.25\N{NO-BREAK SPACE}0 0 1"))
    assert crystal.fractions[0, 0] % 1 == 0.75


def test_an_unquoted_name_and_an_embedded_file(read):
    embedded = "_shelx_res_file\n;\ndata_old\nloop_\n" + "REM refined again\n" * 20 + ";"
    text = block("Cu1 Cu2+ 0 0 0 1.", "F m -3 m", embedded).replace("'", "")
    assert read(text).labels == ("Cu2+",) * 4


@pytest.mark.parametrize("name", ["lower-case-flags.vasp", "symbol-before-flags.vasp"])
def test_flags_as_people_type_them(name):
    flags = read_crystal(FILES / name).properties["selective_dynamics"]
    assert flags == [[False] * 3] + [[True] * 3] * 3


@pytest.mark.parametrize(
    "ends", [("Li T T F", "F F T T"), ("T T F Li", "F T T F"), (".TRUE. t .f.", "False T T ! F")]
)
def test_fluorine_is_no_flag(read, ends):
    head = "LiF\n4\n1 0 0\n0 1 0\n0 0 1\nLi F\n1 1\nselective\ndirect\n"
    crystal = read(head + "0 0 0 {}\n.5 .5 .5 {}\n".format(*ends), "POSCAR")
    assert crystal.properties["selective_dynamics"] == [[True, True, False], [False, True, True]]
    with pytest.raises(InputError, match="line 11: selective dynamics needs three"):
        read(head + "0 0 0 T T T\n.5 .5 .5\n", "POSCAR")


def test_flags_as_text_in_a_site_property():
    def flags(value):
        host = Structure(Lattice.cubic(3), ["Cu"], [[0, 0, 0]])
        host.add_site_property("selective_dynamics", [value])
        return read_crystal(host).properties["selective_dynamics"][0]

    assert flags(["F", "F", "T"]) == flags("F F T") == [False, False, True]
    assert flags("F") == [False] * 3
    with pytest.raises(InputError, match="selective_dynamics"):
        flags("fixed")


@pytest.mark.parametrize("label", ["CO", "NO", "CN", "NH", "no", "NH4+", "CO_top"])
def test_a_molecule_is_not_taken_for_an_element(copper, label):
    with pytest.raises(InputError, match="could be a molecule"):
        Problem(copper, Sublattice(composition={label: 1, "Vac": "rest"}))
