"""Run the strategies beside their peers; print Markdown tables and draw the figure."""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.search import figure, scale, tables
from benchmarks.search.methods import Runs
from mdts_workflows.errors import InputError

TABLES = {
    "table": tables.the_table,
    "listable": tables.listable,
    "large": tables.large,
    "in-flight": tables.in_flight,
    "scale": scale.scale,
    "optima": tables.optima,
}
PARTS = [*TABLES, "figure"]


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.search", description=__doc__)
    parser.add_argument("--data", required=True, help="the folder of sige16-conductance.csv")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--quick", action="store_true", help="one short run of everything")
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("build/search"),
        help="where the figure goes, and the runs, which are reused until their files are deleted",
    )
    given = parser.parse_args(arguments)
    plan = tables.Plan(Runs(given.output, given.data), given.quick)
    try:
        with threadpool_limits(1):
            for part in given.only:
                print(f"\n## {part}\n")
                report(part, plan, given.output)
    except InputError as error:
        parser.error(str(error))


def report(part, plan, output):
    if part == "figure":
        figure.draw(plan, output / "search-benchmarks.png")
        print(output / "search-benchmarks.png")
        return
    for number, row in enumerate(TABLES[part](plan)):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
        if not number:
            print("|---" * len(row) + "|")


if __name__ == "__main__":
    main()
