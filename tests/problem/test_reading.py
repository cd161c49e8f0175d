import gzip

import ase.io
import numpy as np
import pytest
from ase.build import bulk, fcc111
from ase.constraints import FixAtoms
from pymatgen.core import Lattice, Structure
from pymatgen.io.cif import CifWriter

from mdts_workflows import Problem, Sublattice
from mdts_workflows.errors import InputError
from mdts_workflows.problem.reading.read import read_crystal

ORIGIN_2 = "O1 O 0.263 0.263 0.263 1\nMg1 Mg 0.125 0.125 0.125 1\nAl1 Al 0.5 0.5 0.5 1\n"
ORIGIN_1 = "O1 O 0.388 0.388 0.388 1\nMg1 Mg 0 0 0 1\nAl1 Al 0.625 0.625 0.625 1\n"
IDENTITY = "loop_\n_symmetry_equiv_pos_as_xyz\nx,y,z\n"
FORMULA = "_chemical_formula_sum 'Al2 Mg O4'\n"


def cif(rows, group="P m -3 m", more="", a=8.08):
    cell = "".join(f"_cell_length_{x} {a}(2)\n" for x in "abc")
    cell += "".join(f"_cell_angle_{x} 90\n" for x in ("alpha", "beta", "gamma"))
    tags = ("label", "type_symbol", "fract_x", "fract_y", "fract_z", "occupancy")
    loop = "loop_\n" + "".join(f"_atom_site_{tag}\n" for tag in tags)
    return f"data_x\n_symmetry_space_group_name_H-M '{group}'\n{more}{cell}{loop}{rows}"


@pytest.fixture
def saved(tmp_path):
    def save(text, name="crystal.cif"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "text",
    [
        cif(ORIGIN_2, "F d -3 m :2"),
        cif(ORIGIN_2, "F d -3 m Z"),
        cif(ORIGIN_1, "Fd3mS"),
        cif(ORIGIN_1, "F d -3 m:1"),
        cif(ORIGIN_1, "Fd-3m", FORMULA),
        cif(ORIGIN_2, "Fd-3m", FORMULA),
        cif(ORIGIN_2, "Fd-3m", "_space_group_name_Hall '-F 4vw 2vw 3'\n"),
        cif(ORIGIN_2 * 2, "F d -3 m :2"),
        cif(ORIGIN_2 + "Mg2 Mg 0.875 0.875 0.875 1\n", "F d -3 m :2"),
        cif(ORIGIN_2, "F d -3 m :2", "_publ_author_name 'M\xfcller'\n").encode("latin-1"),
        cif(ORIGIN_2, "F d -3 m :2").replace("\n", "\r\n").encode("utf-8-sig"),
        cif(ORIGIN_2, "F d -3 m :2").upper(),
    ],
    ids=range(12),
)
def test_spinel_as_people_save_it(saved, text):
    octahedral = Sublattice(sites={"wyckoff": "16d"}, composition={"Al": 8, "Fe": 8})
    problem = Problem(saved(text), octahedral)
    assert [site.specie.symbol for site in problem.host] == ["O"] * 32 + ["Mg"] * 8 + ["Al"] * 16
    assert problem.host.distance_matrix[32, :32].min() == pytest.approx(1.931, abs=1e-3)
    assert problem.count("crystal") == 97


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (cif(ORIGIN_2, "Fd-3m"), "two origin choices"),
        (cif(ORIGIN_2, "Fd-3m:1", FORMULA), "only in origin choice 2"),
        (cif("Fe1 Fe 0 0 0 1\nNi1 Ni 0 0 0 1\n"), "Fe1, Ni1 share a site"),
        (cif("N1 CN 0 0 0 1\n"), "'CN' is a group of atoms"),
        (cif("C1 CO3 0 0 0 1\n"), "'CO3' is a group of atoms"),
        (cif("C1 CO 0 0 0 1\n", more="_chemical_formula_sum 'C O'\n"), "group of atoms"),
        (cif("ST1 ? 0 0 0 1\n"), "no known element"),
        (cif("Fe1 Fe 0 0 0 1\n", "P 6/m m m"), "do not have its symmetry"),
        (cif("Fe1 Fe 0 0 0 1\n", "Fm-3m", IDENTITY), "lists only 1 of its 192"),
        (cif("Fe1 Fe 0 0 0 1\nNi1 Ni 0 0.5\n"), "too few or too many"),
        (cif("Fe1 Fe 0 0,5 0 1\n"), "y of Fe1 is '0,5'"),
        (cif("Qq1 Qq 0 0 0 1\n"), "no known element"),
        (cif("Fe1 Fe 0 0 0 50\n"), "not between 0 and 1"),
        (cif("Fe1 Fe 0 0 0 1\n", "Q 7"), "no space group"),
        (
            cif("Fe1 Fe 0 0 0 1\n", more="loop_\n_symmetry_equiv_pos_as_xyz\nx,y,z\ny,z,x\n"),
            "no group",
        ),
        (cif("Fe1 Fe 0 0 0 1\n") + cif("Ni1 Ni 0 0 0 1\n"), "2 structures"),
        ("<html>Not found</html>", "no atoms"),
        ("", "empty"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_cif_names_its_cause(saved, text, cause):
    with pytest.raises(InputError, match=f"crystal.cif: .*{cause}"):
        read_crystal(saved(text))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("number", [2, 12, 14, 15, 62, 63, 148, 166, 186, 194, 205, 220])
def test_a_group_given_only_by_name(saved, number):
    lattice = Lattice.monoclinic(7, 8, 9, 103) if number < 16 else Lattice.orthorhombic(7, 8, 9)
    lattice = lattice if number < 143 else Lattice.hexagonal(9, 14)
    lattice = lattice if number < 195 else Lattice.cubic(12)
    wanted = Structure.from_spacegroup(
        number, lattice, ["Si", "O"], [[0.11, 0.27, 0.36], [0.41, 0.07, 0.19]]
    )
    block = next(iter(CifWriter(wanted, symprec=0.01, refine_struct=False).cif_file.data.values()))
    listed = read_crystal(saved(str(block)))
    block.loops = [loop for loop in block.loops if "_symmetry_equiv_pos_as_xyz" not in loop]
    del block.data["_symmetry_equiv_pos_as_xyz"], block.data["_symmetry_equiv_pos_site_id"]
    for crystal in (listed, read_crystal(saved(str(block)))):
        assert len(crystal) == len(wanted)
        distances = lattice.get_all_distances(crystal.fractions, wanted.frac_coords)
        assert distances.min(axis=1).max() < 1e-4


@pytest.mark.parametrize(
    "name", ["a.cif", "POSCAR", "a.vasp", "a.xyz", "a.traj", "a.xsf", "a.json"]
)
def test_every_reader_gives_the_same_sites_in_the_files_order(tmp_path, name):
    atoms = bulk("ZnO", "wurtzite", a=3.25, c=5.2)[[1, 0, 3, 2]]
    atoms.wrap()
    ase.io.write(tmp_path / name, atoms)
    zinc = Sublattice(sites={"species": "Zn"}, composition=["Zn", "Mg"])
    host = Problem(tmp_path / name, zinc, supercell=(2, 1, 2)).host
    wanted = atoms * (2, 1, 2)
    assert [site.specie.symbol for site in host] == wanted.get_chemical_symbols()
    assert (
        np.diag(
            host.lattice.get_all_distances(host.frac_coords, wanted.get_scaled_positions())
        ).max()
        < 1e-4
    )


def test_other_files(saved, tmp_path):
    assert len(read_crystal(saved(gzip.compress(cif("Fe1 Fe 0 0 0 1").encode()), "a.cif.gz"))) == 1
    with pytest.raises(InputError, match=r"no such file; did you mean 'a\.cif\.gz'"):
        read_crystal(tmp_path / "b.cif.gz")
    with pytest.raises(InputError, match="no structure can be read"):
        read_crystal(saved("Notes\n1.0\n3 0 0\n0 3 0\n0 0 3\n1\nDirect\n0 0 0\n", "POSCAR"))


def test_a_matrix_supercell_is_the_same_crystal():
    matrix = [[-1, 1, 1], [2, -2, 2], [1, 1, -1]]
    primitive = Structure.from_ase_atoms(bulk("NaCl", "rocksalt", a=5.6))
    host = Problem(primitive, Sublattice(sites=0, composition=["Na", "K"]), supercell=matrix).host
    assert host.lattice == (primitive * matrix).lattice
    assert [site.specie.symbol for site in host] == ["Na", "Cl"] * 8
    assert host.matches(primitive)


def test_selective_dynamics_stay_with_the_site():
    slab = fcc111("Pt", (1, 1, 3), vacuum=8)
    slab.set_constraint(FixAtoms([0]))
    built = Problem(slab, Sublattice(composition=["Pt", "Au", "Vac"])).build(["Au", "Vac", "Pt"])
    assert built.site_properties == {"selective_dynamics": [[False] * 3, [True] * 3]}


@pytest.mark.filterwarnings("ignore")
def test_a_magnetic_cif_keeps_its_moments(saved):
    places = [[0, 0, 0], [0.5, 0.5, 0.5]]
    host = Structure(Lattice.cubic(3), ["Ni", "Fe"], places, site_properties={"magmom": [-1, 2]})
    crystal = read_crystal(saved(str(CifWriter(host, write_magmoms=True)), "a.mcif"))
    assert crystal.labels == ("Ni", "Fe")
    assert np.allclose(crystal.properties["magmom"], [[0, 0, -1], [0, 0, 2]])
