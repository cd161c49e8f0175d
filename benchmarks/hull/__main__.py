"""Median calculations until the hull is within 5, 3 and 1 meV a site, as a Markdown table.

A peer gets the one of its settings that does best over the tuning tables, on other seeds.
"""

import argparse
import pickle
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.hull.methods import PEERS, SETTINGS, cluster_vectors, guided
from benchmarks.hull.tables import HELD_OUT, TOLERANCES, TUNING, load
from mdts_workflows.model.threads import one_thread


def run(method, table, seed, limit):
    """The calculations to each tolerance; `limit` + 1 for one that was not reached."""
    rows, errors = [], []
    for row in islice(method(table, seed), limit):
        rows.append(row)
        errors.append(table.error(rows))
        if errors[-1] <= min(TOLERANCES):
            break
    return [1 + int((np.array(errors) > tolerance).sum()) for tolerance in TOLERANCES]


def medians(method, table, seeds, limit):
    return np.median([run(method, table, seed, limit) for seed in seeds], axis=0)


def score(counts):
    return float(np.exp(np.log(counts).mean()))


def kept(path, compute):
    if not path.exists():
        path.write_bytes(pickle.dumps(compute()))
    return pickle.loads(path.read_bytes())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder of agpd-dft.extxyz")
    parser.add_argument(
        "--runs", type=Path, default="build/hull", help="for tables and peers' runs"
    )
    parser.add_argument("--tables", nargs="*", default=[*TUNING, *HELD_OUT])
    parser.add_argument("--peers", nargs="*", default=list(PEERS))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--batch", type=int, default=1, help="of ours; 0 leaves ours out")
    parser.add_argument("--limit", type=int, default=150)
    given = parser.parse_args()
    given.runs.mkdir(parents=True, exist_ok=True)
    names = [*given.tables, *(TUNING if given.peers else ())]
    tables = {name: load(name, given.data, given.runs) for name in dict.fromkeys(names)}

    def peer_medians(peer, setting, name, seeds):
        clusters = kept(given.runs / f"{name}.pickle", partial(cluster_vectors, tables[name]))
        method = partial(PEERS[peer], clusters=clusters, **setting)
        path = given.runs / f"{name} {peer} {[*setting.values()]} {seeds} {given.limit}.pickle"
        return kept(path, partial(medians, method, tables[name], seeds, given.limit))

    def tuned(peer):
        seeds = range(100, 103)
        return min(
            SETTINGS[peer], key=lambda s: score([peer_medians(peer, s, n, seeds) for n in TUNING])
        )

    settings, seeds = {peer: tuned(peer) for peer in given.peers}, range(given.seeds)
    print(settings)
    print(
        "| Table | Crystals |",
        " | ".join(["guided"] * bool(given.batch) + given.peers),
        "| Hindsight |",
    )
    for name in given.tables:
        ours = partial(guided, batch=given.batch)
        found = [medians(ours, tables[name], seeds, given.limit)] if given.batch else []
        found += [peer_medians(peer, setting, name, seeds) for peer, setting in settings.items()]
        found.append([tables[name].with_hindsight(tolerance) for tolerance in TOLERANCES])
        cells = [f"**{score(row):.1f}** ({', '.join(f'{n:g}' for n in row)})" for row in found]
        print("|", " | ".join([name, f"{len(tables[name].frames):,}", *cells]), "|", flush=True)


if __name__ == "__main__":
    with one_thread():
        main()
