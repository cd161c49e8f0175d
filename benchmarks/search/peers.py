"""The methods that we compare with. Each maximises `merit` until that raises `Finished`."""

import contextlib
import io
import math

import numpy as np

from mdts_workflows.goals.kinds import make_goal
from mdts_workflows.search.history import History
from mdts_workflows.search.unseen import Unseen

_STUCK = 30  # a walk that makes this many moves a site without a new pattern starts again


def _random_pattern(problem, rng):
    return problem.space.complete(problem.space.empty(), rng)


def _pairs(size, rng):
    while True:
        yield from zip(*rng.integers(size, size=(2, 512)).tolist(), rng.random(512), strict=True)


def annealing(problem, seed, merit, temperature, sweep):
    """Metropolis swaps, cooled tenfold from `temperature` over `sweep` moves, again and again.

    With `sweep` None the temperature stays as it is.
    """
    rng = np.random.default_rng(seed)
    pattern = _random_pattern(problem, rng)
    current, moves, idle = merit(pattern), 0, 0
    for i, j, chance in _pairs(len(pattern), rng):
        if pattern[i] == pattern[j]:
            continue
        heat = temperature * (0.1 ** (moves % sweep / sweep) if sweep else 1.0)
        moves += 1
        before = merit.run.evaluations
        pattern[i], pattern[j] = pattern[j], pattern[i]
        trial = merit(pattern)
        if trial >= current or chance < math.exp((trial - current) / heat):
            current = trial
        else:
            pattern[i], pattern[j] = pattern[j], pattern[i]
        idle = 0 if merit.run.evaluations > before else idle + 1
        if idle > _STUCK * len(pattern):
            pattern = _random_pattern(problem, rng)
            current, moves, idle = merit(pattern), 0, 0


def genetic(problem, seed, merit, population=20):
    """Steady state: tournaments of two, a crossover that keeps the composition, and swaps.

    A child keeps the sites on which its parents agree and shuffles the rest. The population
    is drawn anew when it has long stopped changing.
    """
    rng = np.random.default_rng(seed)
    size = problem.space.size
    pairs = _pairs(size, rng)
    while True:
        members = [_random_pattern(problem, rng) for _ in range(population)]
        merits = [merit(member) for member in members]
        idle = 0
        while idle < _STUCK * size:
            a, b, c, d = rng.integers(population, size=4).tolist()
            child = members[a if merits[a] > merits[b] else b].copy()
            differing = child != members[c if merits[c] > merits[d] else d]
            if rng.random() < 0.5:
                child[differing] = rng.permutation(child[differing])
            else:
                i, j = next((i, j) for i, j, _ in pairs if child[i] != child[j])
                child[i], child[j] = child[j], child[i]
            value, worst = merit(child), min(merits)
            idle += 1
            if value > worst and value not in merits:
                index = merits.index(worst)
                members[index], merits[index], idle = child, value, 0


def physbo(problem, seed, merit, symmetry, starts):
    """An exact Gaussian process with expected improvement, refitted every 10 results."""
    from physbo.search.discrete import Policy

    patterns = Unseen(problem, symmetry, History(problem, make_goal("max"))).listing
    features = (patterns - patterns.mean(axis=0)) / patterns.std(axis=0)
    policy = Policy(test_X=features)
    policy.set_seed(seed)

    def simulator(actions):
        return np.array([merit(patterns[action]) for action in actions])

    with contextlib.redirect_stdout(io.StringIO()):
        policy.random_search(max_num_probes=starts, simulator=simulator, is_disp=False)
        policy.bayes_search(
            max_num_probes=merit.limit,
            simulator=simulator,
            score="EI",
            interval=10,
            num_rand_basis=0,
            is_disp=False,
        )


def swap_scale(problem, objective):
    """The typical change of the value in one swap, which annealing's temperatures are tried in."""
    rng = np.random.default_rng(0)
    patterns = [_random_pattern(problem, rng) for _ in range(200)]
    changes = [objective(problem.space.mutate(p, rng)) - objective(p) for p in patterns]
    return float(np.median(np.abs(changes)))
