"""Small problems, and a way to compute one pattern without a child process."""

from ase.build import bulk

from mdts_workflows.goals.kinds import make_goal
from mdts_workflows.objectives.base import TrialContext
from mdts_workflows.objectives.kinds import parse_objective
from mdts_workflows.objectives.named import Objectives
from mdts_workflows.problem.problem import Problem


def alloy(composition, repeat=(1, 1, 1), host="Cu", a=3.7, **rules):
    atoms = bulk(host, a=a, cubic=True).repeat(repeat)
    return Problem(atoms, [{"composition": composition}], **rules)


def compute(problem, objective, labels, directory, folder=None, **workspace):
    objective = parse_objective(objective, folder=folder)
    Objectives.of(objective, None).check_serve(make_goal(), problem)
    objective.check(problem)
    stored = parse_objective(objective.model_dump(mode="json"))
    assert stored == objective
    labels = tuple(labels.split())
    context = TrialContext(problem=problem, labels=labels, path=directory, **workspace)
    return stored.compute(problem.build(labels), context)
