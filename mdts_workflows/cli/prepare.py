"""`mdts init`, `check` and `evaluate`: what comes before a campaign is queued."""

import json
import re
from typing import Annotated

import typer

from mdts_workflows.cli.options import File, Fworker, Json
from mdts_workflows.errors import CalculationError

app = typer.Typer()


@app.command()
def evaluate(
    file: File,
    labels: Annotated[
        list[str], typer.Option(help="One label a variable site, as in Si,Ge,Ge,Si. Repeatable.")
    ],
    as_json: Json = False,
    fworker: Fworker = None,
) -> None:
    """Compute given patterns here, storing nothing."""
    from mdts_workflows import Campaign
    from mdts_workflows.campaign.halting import describe

    patterns = [re.findall(r"[^,;\s]+", pattern) for pattern in labels]
    results = Campaign.from_file(file).evaluate(patterns, fworker)
    if as_json:
        print(json.dumps(results))
    for result in [] if as_json else results:
        error = f" ± {result['uncertainty']:.2g}" if result["uncertainty"] else ""
        value = "failed" if result["failure"] else f"{result['value']:.8g}{error} {result['unit']}"
        print(f"{' '.join(result['labels'])}: {value}".strip())
    if failures := [describe(result["failure"]) for result in results if result["failure"]]:
        raise CalculationError("\n".join(failures))
