"""How many ionic steps of pw.x are saved by starting from CHGNet's geometry.

python benchmarks/head_start.py    (needs pw.x, Debian's pseudopotentials and chgnet)
"""

from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from ase.build import bulk
from fireworks import FWorker

from mdts_workflows import Campaign, Energy, Problem, Sublattice

WORKER = FWorker(
    env={"espresso_command": "pw.x", "espresso_pseudo_dir": "/usr/share/espresso/pseudo"}
)
PSEUDOPOTENTIALS = {"Al": "Al.pz-vbc.UPF", "Si": "Si.pz-vbc.UPF", "Mg": "Mg.pz-n-vbc.UPF"}
ALLOYS = {"Si": 4.0, "Mg": 4.15}  # in aluminium, with the lattice constant


def compare(solute: str, constant: float) -> None:
    host = bulk("Al", a=constant, cubic=True).repeat((1, 1, 2))
    problem = Problem(host, Sublattice(composition={"Al": 5, solute: 3}))
    calculator = {
        "kind": "espresso",
        "pseudopotentials": {each: PSEUDOPOTENTIALS[each] for each in ("Al", solute)},
        "parameters": {"ecutwfc": 10, "degauss": 0.05},
        "kpoints": [4, 4, 2],
    }
    costly = Energy(calculator=calculator, relax="positions")
    with Campaign(
        solute, problem, Energy(calculator="chgnet", relax="positions"), budget=4
    ) as cheap:
        cheap.run()
        for screen in (None, {"campaign": solute, "head_start": True}):
            name = f"{solute}-from-{'screen' if screen else 'ideal'}"
            with Campaign(name, problem, costly, patterns=cheap.ranking(4), screen=screen) as dft:
                dft.run(fworker=WORKER)
                steps = sum(out.read_text().count("\n!") for out in dft.folder.rglob("pw.out"))
                print(name, steps, "ionic steps; eV:", [t.value for t in dft.trials()], flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(Path(folder)):
        for alloy in ALLOYS.items():
            compare(*alloy)
