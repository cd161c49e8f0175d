"""Finished runs of pw.x and VASP as known results."""

import gzip
import re
import subprocess
from pathlib import Path

import ase.io
import pytest
from ase.build import bulk
from fireworks import FWorker

from mdts_workflows import Campaign, Energy, Problem, Sublattice
from mdts_workflows.campaign.definition.known import gather_known
from mdts_workflows.errors import InputError
from mdts_workflows.search.known.calculations import calculations_in

PSEUDOPOTENTIALS = {"Si": "Si.pz-vbc.UPF", "Al": "Al.pz-vbc.UPF"}
SYSTEM = {"ecutwfc": 8, "occupations": "smearing", "smearing": "cold", "degauss": 0.02}
SCF = "its SCF cycle did not converge"
VASP = Path(ase.__file__).parent / "test" / "testdata" / "vasp"


def test_only_whole_converged_runs_of_pw_x_are_taken(tmp_path, each_espresso_env):
    espresso_env = each_espresso_env
    runs = tmp_path / "runs"

    def run(name, symbols, shift=0.0, **changes):
        (folder := runs / name).mkdir(parents=True)
        atoms = bulk("Si", a=5.43)
        atoms.symbols = symbols
        atoms.positions[1] += shift
        given = {**SYSTEM, "pseudo_dir": str(espresso_env["espresso_pseudo_dir"]), **changes}
        keys = {"input_data": given, "pseudopotentials": PSEUDOPOTENTIALS, "kpts": (2, 2, 2)}
        ase.io.write(folder / "in", atoms, "espresso-in", **keys)
        command = f"{espresso_env['espresso_command']} -in in > log"
        subprocess.run(command, shell=True, cwd=folder, check=False)
        return folder / "log"

    text = run("mixed", "SiAl").read_text()
    (runs / "cut.out").write_text(text[: text.index("JOB DONE")])
    run("pure", "Si2")
    run("rough", "Al2", ecutwfc=6)
    run("stalled", "Al2", electron_maxstep=1)
    run("stopped", "Al2", 0.2, calculation="relax", nstep=1)

    problem = Problem(bulk("Si", a=5.43), Sublattice(composition=["Si", "Al"]))
    calculator = {"kind": "espresso", "pseudopotentials": PSEUDOPOTENTIALS, "kpoints": [2, 2, 2]}
    calculator["parameters"] = {"system": SYSTEM}
    terms = {"references": {"Si": -100, "Al": -50}, "per_atom": True}
    campaign = Campaign("a", problem, Energy(calculator=calculator, **terms), known=runs)
    [reading] = gather_known(campaign.definition, None).readings
    assert {place.split("/")[1]: why for place, why in reading.left_out} == {
        "cut.out": "its output ends early",
        "rough": "it has kinetic-energy cutoff = 6.0000, Exchange-correlation = SLA, and most of "
        "the runs kinetic-energy cutoff = 8.0000, Exchange-correlation = SLA",
        "stalled": SCF,
        "stopped": "its relaxation did not converge",
    }
    mixed = next(row for row in reading.rows if "Al" in row.labels)
    [own] = campaign.evaluate([mixed.labels], FWorker(env=espresso_env))
    assert mixed.outputs["value"] == pytest.approx(own["value"], abs=1e-5)

    other = Campaign("b", problem, Energy(calculator={"kind": "vasp"}, **terms), known=runs)
    with pytest.raises(InputError, match=r"computed with pw\.x.*`screen`"):
        gather_known(other.definition, None)


def test_only_whole_converged_runs_of_vasp_are_taken(tmp_path):
    xml, outcar = (
        (VASP / "vasprun_pstress.xml").read_text(),
        (VASP / "OUTCAR_example_1").read_text(),
    )
    files = {
        "cut/vasprun.xml": xml[:-2000],
        "cut-outcar/OUTCAR": outcar[: len(outcar) // 2],
        "outcar/OUTCAR": outcar,
        "queued/INCAR": "",
        "stalled/vasprun.xml": re.sub(r'(name="NELM"[^>]*>) *\d+', r"\1 2", xml),
        "stalled-outcar/OUTCAR": re.sub(r"NELM *= *\d+", "NELM = 63", outcar),
        "whole/vasprun.xml": xml,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    (tmp_path / "packed").mkdir()
    (tmp_path / "packed/vasprun.xml.gz").write_bytes(gzip.compress(xml.encode()))
    runs = {run.place.split("/")[1]: run for run in calculations_in(tmp_path)}
    assert {name: run.atoms.get_potential_energy() for name, run in runs.items() if run.atoms} == {
        "outcar": pytest.approx(-68.23102426),
        "packed": pytest.approx(-20.24010135),
        "whole": pytest.approx(-20.24010135),
    }
    assert runs["outcar"].settings == "ENCUT = 300"
    assert (runs["stalled"].fault, runs["stalled-outcar"].fault) == (SCF, SCF)
    assert len(runs) == 8
