"""`mdts pause`, `resume`, `retry` and `delete`."""

from typing import Annotated

import typer

from mdts_workflows.cli.options import Budget, Launchpad, Name, Parallel

app = typer.Typer()


@app.command()
def pause(name: Name, launchpad: Launchpad = None) -> None:
    """Hold a campaign's waiting jobs, and queue no more. Running ones finish."""
    from mdts_workflows import Campaign
    from mdts_workflows.cli.progress import headline

    with Campaign.open(name, launchpad) as campaign:
        campaign.pause()
        print(headline(campaign.status()))


@app.command()
def resume(
    name: Name, budget: Budget = None, parallel: Parallel = None, launchpad: Launchpad = None
) -> None:
    """Continue a paused or halted campaign, or raise its budget."""
    from mdts_workflows import Campaign
    from mdts_workflows.cli.progress import headline

    with Campaign.open(name, launchpad) as campaign:
        print(headline(campaign.resume(budget=budget, parallel=parallel)))


@app.command()
def retry(
    name: Name,
    numbers: Annotated[
        list[int] | None, typer.Argument(help="Trial numbers. Default: all that failed.")
    ] = None,
    cancelled: Annotated[bool, typer.Option("--cancelled", help="Cancelled trials too.")] = False,
    launchpad: Launchpad = None,
) -> None:
    """Queue failed or cancelled trials again."""
    from mdts_workflows import Campaign

    with Campaign.open(name, launchpad) as campaign:
        retried = campaign.retry(numbers or [], cancelled)
    if retried:
        print(f"Trials queued again: {len(retried)}. `mdts run`, rlaunch or qlaunch computes them.")
    else:
        print("There is nothing to retry.")


@app.command()
def delete(
    name: Name,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    launchpad: Launchpad = None,
) -> None:
    """Remove a campaign, its trials and its Fireworks. Launch directories stay."""
    from mdts_workflows import Campaign

    with Campaign.open(name, launchpad) as campaign:
        if not yes:
            done = campaign.status().done
            typer.confirm(f"Delete '{name}' and its {done:,} results for good?", abort=True)
        campaign.delete()
    print(f"Deleted '{name}'.")
