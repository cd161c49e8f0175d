"""CPU time of the cheap objectives beside their peers: python -m benchmarks.objectives.speed"""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
from ase.build import bulk
from ase.calculators.tersoff import Tersoff
from pymatgen.analysis.ewald import EwaldSummation

from mdts_workflows import Ewald, Problem, PythonFunction
from mdts_workflows.calculators.core.workspace import Workspace
from mdts_workflows.calculators.lammps.calculator import Lammps
from mdts_workflows.evaluation.evaluator import Evaluator
from mdts_workflows.evaluation.file_watch import FileWatch
from mdts_workflows.objectives.base import TrialContext


def milliseconds(work: Callable[[], object], repeats: int = 1) -> float:
    """Of this process and its children."""

    def used() -> float:
        children = psutil.Process().children()
        ended = os.times().children_user + os.times().children_system
        return time.process_time() + ended + sum(sum(c.cpu_times()[:2]) for c in children)

    start = used()
    for _ in range(repeats):
        work()
    return (used() - start) / repeats * 1e3


def evaluator(folder: Path) -> None:
    crystal = Problem(bulk("Cu", cubic=True) * 2, [{"composition": {"Cu": 16, "Au": 16}}])
    objective = PythonFunction(function="builtins:len").model_dump(mode="json")
    for name, problem in [
        ("32 labels", Problem.from_positions(32, {"Cu": 16, "Au": 16})),
        ("32 sites, built and stored", crystal),
    ]:
        with Evaluator({"problem": problem.to_dict(), "objectives": {"value": objective}}) as child:

            def trial(child: Evaluator = child) -> None:
                assert child.evaluate(["Cu", "Au"] * 16, folder / "trial").value == 32

            trial()
            print(f"Evaluator, {name}: {milliseconds(trial, 1000):.2f} ms a trial")


def file_checks(folder: Path) -> None:
    """A function that opens three data files and appends to a log, unwatched and then watched."""
    for name in "abc":
        (folder / name).write_bytes(bytes(100_000))
    (folder / "reader.py").write_text(
        "from pathlib import Path\ndef read(_):\n"
        " for name, mode in zip('abcd', 'rrra'): Path(__file__).with_name(name).open(mode).close()"
    )
    objective = PythonFunction(function=f"{folder}/reader.py:read")
    read, known = objective.function.load(), {}
    bare = milliseconds(lambda: read(0), 3000)
    watch = FileWatch({"objectives": {"value": objective.model_dump(mode="json")}})

    def trial() -> None:
        with watch.guarding(workspace := Workspace(path=folder / "trial", known_files=known)):
            read(0)
        known.update(workspace.worker_files)

    print(
        f"Checks on three data files and a log: {milliseconds(trial, 3000) - bare:.2f} ms a trial"
    )


def ewald(folder: Path, cells: tuple[int, int, int]) -> None:
    host = bulk("LiO", "rocksalt", a=4.1, cubic=True).repeat(cells)
    quarter = len(host) // 4
    cations = {"sites": {"species": "Li"}, "composition": {"Li+": quarter, "Fe3+": quarter}}
    problem = Problem(host, [cations], charges={"O": -2})
    labels = ("Li+", "Fe3+") * quarter
    structure, objective = problem.build(labels), Ewald()
    context = TrialContext(problem=problem, labels=labels, path=folder)
    first, later = (milliseconds(lambda: objective.compute(structure, context), n) for n in (1, 20))
    line = f"Ewald, {len(host)} sites: {first:.0f} ms once, then {later:.2f} ms"
    if len(host) <= 512:
        line += f"; pymatgen {milliseconds(lambda: EwaldSummation(structure).total_energy):.0f} ms"
    print(line)


def forces(folder: Path, cells: int) -> None:
    settings = Lammps.parse({"pair_style": "tersoff", "pair_coeff": "* * Si.tersoff Si"})
    atoms, rng = bulk("Si", cubic=True) * cells, np.random.default_rng(0)
    calculators = {
        "library": (settings.create(Workspace(path=folder)), 50),
        "command": (settings.create(Workspace(path=folder, env={"lammps_command": "lmp"})), 3),
        "ASE's Tersoff": (Tersoff.from_lammps(settings.files[0].cached_path()), 1),
    }
    for name, (atoms.calc, repeats) in calculators.items():

        def step() -> None:
            atoms.rattle(1e-3, rng=rng)
            atoms.get_forces()

        step()
        print(f"Forces on {len(atoms)} Si, {name}: {milliseconds(step, repeats):.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        os.environ["MDTS_CACHE"] = name
        evaluator(Path(name))
        for shape in [(2, 2, 2), (4, 4, 4), (4, 8, 8)]:
            ewald(Path(name), shape)
        for size in (2, 4):
            forces(Path(name), size)
        file_checks(Path(name))  # last, since its hook stays
