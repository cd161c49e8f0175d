"""Each method calls `evaluate` with patterns until that raises `Finished`."""

import contextlib
import io
from functools import partial

import numpy as np

from mdts_workflows import Search


def guided(case, seed, evaluate, limit):
    names = [f"output {n}" for n in range(case.outputs.shape[1])]
    goal = dict.fromkeys(names, "max")
    search = Search(case.problem, goal=goal, symmetry=case.symmetry, seed=seed)
    while True:
        (candidate,) = search.ask()
        outputs = evaluate(case.problem.encode(candidate.labels))
        search.tell(candidate, dict(zip(names, outputs, strict=True)))


def physbo(case, seed, evaluate, limit, score):
    """Handed only the distinct patterns, and outputs that are already standardised."""
    from physbo.search.discrete_multi import Policy

    features = np.eye(len(case.problem.species))[case.patterns][:, :, 1:]
    features = features.reshape(len(features), -1)
    features = features[:, features.std(axis=0) > 0]
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    centre, scale = case.outputs.mean(axis=0), case.outputs.std(axis=0)
    policy = Policy(test_X=features, num_objectives=len(centre))
    policy.set_seed(seed)

    def simulator(actions):
        return np.array([(evaluate(case.patterns[action]) - centre) / scale for action in actions])

    with contextlib.redirect_stdout(io.StringIO()):
        policy.random_search(max_num_probes=5, simulator=simulator, is_disp=False)
        policy.bayes_search(
            max_num_probes=limit,
            simulator=simulator,
            score=score,
            interval=10,
            num_rand_basis=500 if score == "TS" else 0,
            is_disp=False,
        )


def optuna(case, seed, evaluate, limit, sampler):
    """A choice for each site, moved to the nearest valid pattern. Repeats and copies are free."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    made = {
        "TPE": partial(optuna.samplers.TPESampler, multivariate=True),
        "NSGA-II": partial(optuna.samplers.NSGAIISampler, population_size=12),
        "GP": partial(optuna.samplers.GPSampler, deterministic_objective=False),
    }[sampler](seed=seed)
    study = optuna.create_study(directions=["maximize"] * case.outputs.shape[1], sampler=made)
    valid, rng = case.problem.space.all_patterns(10**6), np.random.default_rng(seed)
    species = list(range(len(case.problem.species)))
    for _ in range((2 if sampler == "GP" else 4) * limit):  # the GP takes seconds for each
        trial = study.ask()
        wish = [trial.suggest_categorical(f"site {n}", species) for n in range(valid.shape[1])]
        misses = (valid != np.array(wish, np.int8)).sum(axis=1)
        study.tell(trial, list(evaluate(valid[rng.choice(np.flatnonzero(misses == misses.min()))])))


PEERS = {f"PHYSBO {score}": partial(physbo, score=score) for score in ("HVPI", "EHVI", "TS")}
PEERS |= {f"Optuna {name}": partial(optuna, sampler=name) for name in ("TPE", "NSGA-II", "GP")}
