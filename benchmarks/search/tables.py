"""The comparisons. Each table is a generator of rows, the first being its header."""

from dataclasses import dataclass

import numpy as np

from benchmarks.search import held_out, problems
from benchmarks.search.case import load
from benchmarks.search.methods import TUNING_SEEDS, Runs, design_time, quantile

CASES = {case.name: case for case in problems.CASES + held_out.CASES}
DISTINCT = {"symmetry": "z", "starts": 5}  # PHYSBO's two set-ups
EVERY = {"symmetry": "none", "starts": 20}
IN_FLIGHT = 16


@dataclass
class Plan:
    """How many seeds and evaluations everything gets. `quick` only shows that it all runs."""

    runs: Runs
    quick: bool

    def get(self, case, method, seeds, limit, **settings):
        if method in ("annealing", "genetic"):
            tuning = TUNING_SEEDS[:1] if self.quick else TUNING_SEEDS
            settings = self.runs.tuned(case, method, 11 if self.quick else limit, tuning)
        if self.quick:
            seeds, limit = 1, 11
        return self.runs.get(case, method, range(seeds), limit, **settings)

    def cases(self, *kinds):
        chosen = [case for case in CASES.values() if case.kind in kinds]
        return chosen[:1] if self.quick else chosen

    def on_table(self, goal):
        """Every method's runs on the paper's table."""
        symmetric, plain = CASES[f"table-{goal}"], CASES[f"table-{goal}-none"]
        return {
            "guided": self.get(symmetric, "guided", 100, 400),
            "PHYSBO, distinct patterns": self.get(symmetric, "physbo", 20, 300, **DISTINCT),
            "PHYSBO, all patterns": self.get(symmetric, "physbo", 11, 300, **EVERY),
            "bayes": self.get(symmetric, "bayes", 20, 1070),
            "mdts": self.get(symmetric, "mdts", 100, 1070),
            "Annealing": self.get(symmetric, "annealing", 100, 2000),
            "Genetic": self.get(symmetric, "genetic", 100, 2000),
            "guided, no symmetry": self.get(plain, "guided", 100, 400),
            "bayes, no symmetry": self.get(plain, "bayes", 11, 400),
            "mdts, no symmetry": self.get(plain, "mdts", 100, 2000),
            "random, no symmetry": self.get(plain, "random", 200, 12870),
        }

    def on_large(self, case, **settings):
        limit = 500 if case.kind == "energy" else 1000
        seeds = 31 if case.kind == "rugged" and not settings else 9  # their runs scatter widely
        return self.get(case, "guided", seeds, limit, **settings)


def _rounded(number):
    return f"{float(f'{number:.2g}'):,g}"


def effort(runs, share=0.5, measure="evaluations"):
    value = quantile(runs, share, measure)
    if np.isfinite(value):
        return f"{value:,.1f}".removesuffix(".0")
    return f"> {min(getattr(run, measure) for run in runs if not run.found):,}"


def median(runs, measure="evaluations"):
    found = sum(run.found for run in runs)
    return effort(runs, 0.5, measure) + (f" ({found}/{len(runs)})" if found < len(runs) else "")


def ratio(slow, fast, measure="evaluations"):
    """A lower bound if the slow method mostly failed."""
    over = quantile(fast, 0.5, measure)
    if np.isinf(over):
        return "–"
    bound = "> " if np.isinf(quantile(slow, 0.5, measure)) else ""
    return bound + _rounded(np.median([getattr(run, measure) for run in slow]) / over)


def the_table(plan):
    spreads = ("Maximum: median", "90%", "worst", "Minimum: median", "90%", "worst")
    yield "Method", "Seeds", *spreads, "Design, ms"
    highs, lows = plan.on_table("max"), plan.on_table("min")
    for name in highs:
        both = highs[name], lows[name]
        efforts = [effort(runs, share) for runs in both for share in (0.5, 0.9, 1)]
        yield name, len(both[0]), *efforts, _rounded(1e3 * design_time(both[0] + both[1]))


def listable(plan):
    yield "Problem", "Distinct patterns", "guided", "bayes", "mdts"
    for case in plan.cases("listable"):
        count = load(case, plan.runs.data)[0].count(case.symmetry)
        runs = (plan.get(case, method, 11, 500) for method in ("guided", "bayes", "mdts"))
        yield case.name, f"{count:,}", *map(median, runs)


def large(plan):
    methods = ("guided", "Annealing", "Genetic", "mdts")
    yield "Problem", "Patterns", *methods, "Annealing ÷ guided", "Design, ms"
    for case in plan.cases("energy", "rugged"):
        ours = plan.on_large(case)
        annealing, genetic = (plan.get(case, peer, 30, 20000) for peer in ("annealing", "genetic"))
        yield (
            case.name + (" (held out)" if case.held_out else ""),
            f"{load(case, plan.runs.data)[0].count():.0e}".replace("e+0", "e").replace("e+", "e"),
            *map(median, (ours, annealing, genetic, plan.get(case, "mdts", 5, 2000))),
            ratio(annealing, ours),
            f"{1e3 * design_time(ours):.0f}",
        )


def in_flight(plan):
    yield "Problem", "Serial rounds", f"Rounds with {IN_FLIGHT} in flight", "Ratio"
    for case in plan.cases("energy", "rugged"):
        serial = plan.on_large(case)
        if 100 <= quantile(serial, 0.5) < np.inf or plan.quick:
            parallel = plan.on_large(case, batch=IN_FLIGHT)
            rounds = (median(runs, "rounds") for runs in (serial, parallel))
            yield case.name, *rounds, ratio(serial, parallel, "rounds")


def optima(plan):
    yield "Problem", "What is sought", "Optimum", "Found by"
    for case in plan.cases("listable", "energy", "rugged"):
        yield case.name, case.about, f"{case.optimum:.4f}", case.found_by
