"""What the model and the course of a search say about patterns that are not yet computed."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from mdts_workflows.arrays import Floats, Pattern
from mdts_workflows.goals.base import Goal, Marked
from mdts_workflows.goals.improvement import log_chance
from mdts_workflows.goals.table import Table
from mdts_workflows.model.models import Models
from mdts_workflows.model.threads import one_thread
from mdts_workflows.search.across.strategy import GuidedAcrossCells
from mdts_workflows.search.guided.acquisition import Acquisition
from mdts_workflows.search.guided.strategy import Guided
from mdts_workflows.search.strategy import SearchContext, Strategy

CONTENDERS = 150
DRAWS = 2000
TAIL = 3  # the chance that the model errs x times more than it thinks falls as this power


@runtime_checkable
class Scout(Protocol):
    def contenders(
        self, acquisition: Acquisition, rng: np.random.Generator
    ) -> tuple[Pattern, Floats]:
        """Untried patterns that may gain, and their correlations."""


def scout_for(context: SearchContext, strategy: Strategy) -> Scout:
    """The strategy itself if it can serve, so that its caches do."""
    if isinstance(strategy, Scout):
        return strategy
    return GuidedAcrossCells(context) if context.models.is_on_lattice else Guided(context)


@dataclass(frozen=True)
class Evidence:
    results: int
    in_vain: int
    """Those that the search computed after it had come within the margin of where it now is."""
    skill: float
    """The share of the results' variance that was foreseen."""
    by_model: float
    asymmetry: float
    """The chance that copies differ, where the search has taken them to be alike."""


def evidence(
    context: SearchContext, scout: Scout, goal: Goal, table: Table, margin: float
) -> Evidence:
    """`table` is what the goal judges, and has a feasible row."""
    judged = table.rows(goal.feasible(table))
    rng = np.random.default_rng([context.seed, len(context.history), 2])
    with one_thread():
        acquisition = Acquisition(context.models, context.history, goal, is_for_next=False)
        patterns, correlations = scout.contenders(acquisition, rng)
        pending = context.models.look_up(
            np.array(sorted(context.history.pending)[-CONTENDERS:], int)
        )
        by_model = [
            _by_model(context, goal, judged, margin, *rows, rng)
            for rows in ((patterns, correlations), pending)
        ]
    complete = goal.complete(table)
    decisive = np.flatnonzero(goal.feasible(table))[_first_near(goal, judged, margin)]
    # Known results were not sought, and their order means nothing: a table may have its best first.
    in_vain = (complete & ~context.history.imported)[decisive + 1 :].sum()
    skill, asymmetry = acquisition.posteriors[0].skill, acquisition.copies.doubt
    return Evidence(int(complete.sum()), int(in_vain), skill, max(by_model), asymmetry)


def _by_model(
    context: SearchContext,
    goal: Goal,
    judged: Table,
    margin: float,
    patterns: Pattern,
    correlations: Floats,
    rng: np.random.Generator,
) -> float:
    """The share of joint draws in which one of these patterns gains, with heavy tails."""
    if not len(patterns):
        return 0.0
    models = context.models
    surrogate, aim = models.of(goal.outputs[0]), goal.aim(judged)
    assert isinstance(aim, Marked)
    posterior = surrogate.posterior()
    features = posterior.fit.describe(patterns, correlations)
    mean, variance = posterior.predict(features)
    is_noisy = (context.history.errors_of(surrogate.output) > 0).any()
    misfit = 0.0 if is_noisy else posterior.kernel.noise
    atoms = models.lattice.atoms(correlations) if goal.needs_atoms else {}
    gain, deviation = aim.gains(
        surrogate.sign * surrogate.in_units(mean)[:, None],
        posterior.fit.scale * np.sqrt(variance + misfit)[:, None],
        atoms,
    )
    allowed = _log_chance_within_limits(models, goal, patterns, correlations)
    lead = (gain - margin) / deviation
    if (lead + allowed).max() > 0:
        return 1.0
    rows = np.argsort(-(lead + allowed), kind="stable")[:CONTENDERS]
    covariance = posterior.covariance(features[rows]) + misfit * np.eye(len(rows))
    weights, axes = np.linalg.eigh(covariance)
    draws = rng.standard_normal((DRAWS, len(rows))) @ (axes * np.sqrt(weights.clip(0))).T
    draws /= np.sqrt(variance[rows] + misfit)
    draws[np.log(rng.random(draws.shape)) > allowed[rows]] = 0
    # Each draw gains once the model's errors are 1 / reach times what it thinks.
    reach = (draws / np.maximum(-lead[rows], 1e-9)).max(axis=1) * posterior.doubt
    odds = reach.clip(0, 1e6) ** TAIL
    return float(np.mean(odds / (1 + odds)))


def _log_chance_within_limits(
    models: Models, goal: Goal, patterns: Pattern, correlations: Floats
) -> Floats:
    total = np.zeros(len(patterns))
    for limit in goal.limits:
        model = models.of(limit.output)
        posterior = model.posterior()
        mean, variance = posterior.predict(posterior.fit.describe(patterns, correlations))
        bounds = np.sort(model.standardised(np.array(limit.bounds(model.values()))))
        total += log_chance(*(bounds[:, None] - mean) / np.sqrt(variance))
    return total


def _first_near(goal: Goal, judged: Table, margin: float) -> int:
    """The row with which the results came within the margin of their present front."""
    front = judged.rows(goal.behind(judged) == 0)
    signed = goal.signed(front)

    def is_near(count: int) -> bool:
        aim = goal.aim(judged.rows(slice(count)))
        assert isinstance(aim, Marked)
        return bool(aim.gains(signed, 0 * signed, front.atoms)[0].max() <= margin)

    return bisect_left(range(1, len(judged)), True, key=is_near)
