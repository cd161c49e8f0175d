"""Calculations to within 1 meV an atom of the best known, as a Markdown table."""

import argparse
import json
import time
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.alloys.problems import ALLOYS, DRAWN, TUNING, Energies
from benchmarks.alloys.runs import calculations, guided, score

TUNED = Path(__file__).with_name("tuned_loop.json")
CHOICES = {
    "exploration": (0.0, 0.3, 0.6, 1.0),
    "starts": (3, 2, 4, 6),
    "reach": (2, 1, 3),
    "decay": (4, 2, 6),
    "by_order": (0.3, 0.1, 1.0),
    "ridge": (1e-3, 1e-5, 3e-2),
}


def tuned(alloys, limit):
    """The loop's best settings, one at a time and twice over, on seeds that are not reported."""
    from benchmarks.alloys.expansion import loop

    @cache
    def cost(**settings):
        runs = [
            calculations(loop, a, s, limit, **settings) for a in alloys for s in range(500, 505)
        ]
        print(settings, f"{score(runs, limit):.1f}", flush=True)
        return score(runs, limit)

    best = {name: choices[0] for name, choices in CHOICES.items()}
    for name, choices in [*CHOICES.items()] * 2:
        best = min(({**best, name: choice} for choice in choices), key=lambda each: cost(**each))
    return best


def median(method, energies, seeds, limit, **settings):
    counts = [calculations(method, energies, seed, limit, **settings) for seed in range(seeds)]
    return float(np.median(counts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="the folder of unep-v1.txt")
    parser.add_argument("--runs", default="build/alloys", help="where energies are kept")
    parser.add_argument("--alloys", nargs="*", default=list(ALLOYS))
    parser.add_argument("--drawn", dest="alloys", action="store_const", const=list(DRAWN))
    parser.add_argument("--only", choices=["guided", "loop", "tuning"])
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--seeds", type=int, default=11)
    parser.add_argument("--limit", type=int, default=80)
    given = parser.parse_args()
    Path(given.runs).mkdir(parents=True, exist_ok=True)
    alloys = [Energies(name, given.data, given.runs) for name in given.alloys]
    if given.only == "tuning":
        settings = tuned([alloy for alloy in alloys if alloy.name in TUNING[:6]], 50)
        TUNED.write_text(json.dumps(settings) + "\n")
        return
    methods = {"guided": (guided, {"effort": given.effort})} if given.only != "loop" else {}
    if given.only != "guided":
        from benchmarks.alloys.expansion import loop

        methods["loop"] = loop, json.loads(TUNED.read_text())
    print("| Alloy |", " | ".join(methods), "| CPU s |")
    table = []
    for alloy in alloys:
        start = time.process_time()
        table.append([median(m, alloy, given.seeds, given.limit, **s) for m, s in methods.values()])
        cells = [f"{count:g}" if count < np.inf else f"> {given.limit}" for count in table[-1]]
        print(
            f"| {alloy.name} |",
            " | ".join(cells),
            f"| {time.process_time() - start:.0f} |",
            flush=True,
        )
    means = np.exp(np.log(np.minimum(table, given.limit)).mean(axis=0))
    print("| Geometric mean |", " | ".join(f"{mean:.1f}" for mean in means), "| |")


if __name__ == "__main__":
    main()
