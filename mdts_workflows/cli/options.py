"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

File = Annotated[Path, typer.Argument(metavar="FILE", help="The campaign file.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The campaign's name.")]
Launchpad = Annotated[
    Path | None,
    typer.Option(
        "--launchpad",
        "-l",
        help="A FireWorks launchpad file. Default: FireWorks' own configuration, else ./mdts-data.",
    ),
]
Fworker = Annotated[
    Path | None,
    typer.Option(
        "--fworker", "-w", help="A FireWorks worker file, whose env says how codes start."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Budget = Annotated[int | None, typer.Option(help="Calculations to spend, in all.")]
Parallel = Annotated[int | None, typer.Option(help="Fireworks queued or running at once.")]
