"""Figure 4 of Dieb et al. (2017), drawn anew."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from benchmarks.search.case import Case
from benchmarks.search.methods import design_time
from benchmarks.search.problems import conductance, mass_chain
from benchmarks.search.tables import DISTINCT

STYLES = {
    "guided": {"color": "#D55E00", "linewidth": 2.6},
    "bayes": {"color": "#009E73"},
    "mdts": {"color": "#0072B2"},
    "mdts, no symmetry": {"color": "#0072B2", "linestyle": "--"},
    "PHYSBO, distinct patterns": {"color": "black"},
    "PHYSBO, all patterns": {"color": "black", "linestyle": "--"},
    "Annealing": {"color": "#E69F00"},
    "Genetic": {"color": "#CC79A7"},
    "random, no symmetry": {"color": "#999999", "linestyle": "--"},
}
LEARNERS = {
    "guided": ("guided", {}),
    "bayes": ("bayes", {}),
    "mdts": ("mdts", {}),
    "PHYSBO, distinct patterns": ("physbo", DISTINCT),
}
LISTED_SITES = (12, 14, 16, 18, 20, 22)
SECONDS = 12


def _chain(sites):
    composition = {"Si": sites // 2, "Ge": sites // 2}
    return Case(f"timed-{sites}", "rugged", "", lambda _: mass_chain(composition), symmetry="z")


def design_times(plan, axes):
    chains = {sites: _chain(sites) for sites in (*LISTED_SITES, 32, 64, 128, 256)}
    for name, (method, settings) in LEARNERS.items():
        sizes = list(LISTED_SITES if method in ("bayes", "physbo") else chains)
        sizes = sizes[:2] if plan.quick else sizes
        plan.get(chains[12], method, 1, 12, **settings)  # imports and compiles
        times = [design_time(plan.get(chains[n], method, 1, 30, **settings)) for n in sizes]
        axes.loglog(sizes, 1e3 * np.array(times), marker="o", markersize=4, **STYLES[name])
    axes.set_xticks([12, 16, 22, 32, 64, 128, 256], [12, 16, 22, 32, 64, 128, 256])
    axes.set_xticks([], minor=True)
    axes.set(title="(a) Design time", xlabel="Sites", ylabel="CPU time a candidate (ms)")


def success(plan, axes, goal, title):
    counts = np.arange(1, 5001)
    for name, runs in plan.on_table(goal).items():
        if name in STYLES:
            limit = min((run.evaluations for run in runs if not run.found), default=counts[-1])
            hits = np.array([run.evaluations if run.found else np.inf for run in runs])
            rate = (hits[:, None] <= counts[:limit]).mean(axis=0)
            axes.semilogx(counts[:limit], 100 * rate, drawstyle="steps-post", **STYLES[name])
    axes.set(title=title, xlabel="Evaluations", ylabel="Runs at the optimum (%)", xlim=(4, 5000))
    axes.set_xticks([10, 100, 1000], ["10", "100", "1,000"])


def best_against_time(plan, axes):
    sites, seconds = (12, 0.3) if plan.quick else (22, SECONDS)
    case = Case(f"interface-{sites}", "rugged", "", lambda _: conductance(sites), symmetry="z")
    times = np.linspace(0, seconds, 300)
    for name, (method, settings) in LEARNERS.items():
        curves = []
        for run in plan.get(case, method, 3, 100_000, seconds=seconds, **settings):
            values = np.array([np.nan, *(value for *_, value in run.gains)])
            curves.append(values[np.searchsorted(run.gain_times, times, side="right")])
        axes.plot(times, np.mean(curves, axis=0), **STYLES[name])
    axes.set(
        title=f"(d) Least conductance, {sites} sites",
        xlabel="Design and simulation time (s)",
        ylabel="Best so far (MW/m²/K)",
    )


def draw(plan, path):
    figure = Figure(figsize=(9.5, 7.4), layout="constrained")
    (a, b), (c, d) = figure.subplots(2, 2)
    design_times(plan, a)
    success(plan, b, "max", "(b) The table's maximum")
    success(plan, c, "min", "(c) The table's minimum")
    best_against_time(plan, d)
    for axes in figure.axes:
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    handles = [Line2D([], [], label=name, **style) for name, style in STYLES.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=5, frameon=False, fontsize=9)
    figure.savefig(path, dpi=100)
