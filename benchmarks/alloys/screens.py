"""What a cheap objective saves, beside computing its shortlist in order."""

import argparse
import pickle
from pathlib import Path

import numpy as np
from ase.neighborlist import neighbor_list

from benchmarks.alloys.problems import DRAWN, Energies
from benchmarks.alloys.runs import calculations, guided
from mdts_workflows import Search

SCREENED = ["CuPd-32", "AgAuCu-32", "AuPd-48", "AlCuNiPdPt-32", "CuNiPt-45", "AgAuPd-55"]
KINDS = ("biased", "unrelaxed", "negated", "noise")


def bias(energies, rng):
    """Random errors in the bonds to the near shells, as a potential has beside DFT.

    Over random patterns they are a third as large as the energy's own differences.
    """
    space, count = energies.problem.space, len(energies.problem.species)
    first, second, lengths = neighbor_list("ijd", energies.alloy.host, 5.0)
    shell = np.unique(lengths.round(1), return_inverse=True)[1]
    errors = rng.normal(size=(shell.max() + 1, count, count))

    def error(pattern):
        return errors[shell, pattern[first], pattern[second]] @ lengths**-3.0

    patterns = [space.complete(space.empty(), rng) for _ in range(20)]
    scale = (
        np.nanstd([energies(p) for p in patterns]) * space.size / np.std([*map(error, patterns)])
    )
    return lambda pattern: scale / 3 * error(pattern)


def screen_rows(energies, kind, seed, folder):
    """The results of the screen's own search, as `Search(screen=function)` gets them."""
    path = Path(folder) / f"{energies.name} {kind} {seed}.pickle"
    if not path.exists():
        rng, sign = np.random.default_rng(seed), -1 if kind == "negated" else 1
        error = kind == "biased" and bias(energies, rng)

        def cheap(structure):
            if kind == "noise":
                return rng.normal()
            symbols = [site.specie.symbol for site in structure]
            if kind == "biased":
                return energies.relaxer(symbols, steps=2) + error(energies.problem.encode(symbols))
            return sign * energies.relaxer(symbols, steps=0)

        screen = Search(energies.problem, symmetry="crystal", seed=seed, screen=cheap).screen
        path.write_bytes(pickle.dumps([(r.labels, r.value) for r in screen.ranking(10**6)]))
    return pickle.loads(path.read_bytes())


def shortlist(energies, seed, screen):
    for labels, _ in screen:
        yield energies(energies.problem.encode(labels))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="the folder of unep-v1.txt")
    parser.add_argument("--runs", default="build/alloys", help="where energies are kept")
    parser.add_argument("--alloys", nargs="*", default=SCREENED)
    parser.add_argument("--drawn", dest="alloys", action="store_const", const=list(DRAWN))
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--screens", type=int, default=2, help="that the seeds take turns with")
    parser.add_argument("--limit", type=int, default=60)
    given = parser.parse_args()
    Path(given.runs).mkdir(parents=True, exist_ok=True)
    columns = [(guided, None), (shortlist, KINDS[0]), *((guided, kind) for kind in KINDS)]
    print("| Alloy | No screen | Shortlist |", " | ".join(KINDS), "|")
    table = []
    for name in given.alloys:
        energies = Energies(name, given.data, given.runs)

        def count(method, kind, seed, energies=energies):
            rows = kind and screen_rows(energies, kind, seed % given.screens, given.runs)
            return min(calculations(method, energies, seed, given.limit, screen=rows), given.limit)

        table.append([np.median([count(*c, seed) for seed in range(given.seeds)]) for c in columns])
        print(f"| {name} |", " | ".join(f"{count:g}" for count in table[-1]), "|", flush=True)
    print("| Geometric mean |", " | ".join(f"{m:.1f}" for m in np.exp(np.log(table).mean(0))), "|")


if __name__ == "__main__":
    main()
