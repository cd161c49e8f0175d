"""`mdts db`: the private database in ./mdts-data."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from mdts_workflows.errors import InputError

if TYPE_CHECKING:
    from mdts_workflows.database.private import PrivateServer

app = typer.Typer(
    help="Keep the private database in ./mdts-data up, or stop it.", no_args_is_help=True
)


@app.command()
def start(
    serve: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS[:PORT]",
            help="Also listen on this address of this machine, for a cluster's other nodes. "
            "A generated password is then always required.",
        ),
    ] = None,
) -> None:
    """Start the database and leave it up, for lpad, rlaunch and qlaunch."""
    from mdts_workflows.database.connection import connect
    from mdts_workflows.database.folder import PRIVATE_FOLDER
    from mdts_workflows.database.private import PrivateServer

    server = PrivateServer(PRIVATE_FOLDER)
    server.keep_up(None if serve is None else _parse_address(serve))
    connect(server.folder.launchpad_file).close()  # readies a new database for FireWorks
    _describe(server)


@app.command()
def stop() -> None:
    """Stop the database, as soon as no mdts command is using it. Its data stays."""
    if server := _existing_server():
        was_up = server.folder.process("mongod")
        if not server.let_down():
            typer.echo(
                "The database will stop when the mdts commands that are using it have ended."
            )
        else:
            typer.echo("The database has stopped." if was_up else "The database was not running.")


@app.command()
def status() -> None:
    """Say whether the database is running, and who can reach it."""
    if server := _existing_server():
        _describe(server)


def _existing_server() -> "PrivateServer | None":
    from mdts_workflows.database.folder import PRIVATE_FOLDER
    from mdts_workflows.database.private import PrivateServer

    server = PrivateServer(PRIVATE_FOLDER)
    if server.folder.identity_file.exists():
        return server
    typer.echo(f"There is no private database in {server.folder.path}.")
    _name_other_launchpad(server)
    return None


def _describe(server: "PrivateServer") -> None:
    from mdts_workflows.database.folder import PRIVATE_FOLDER

    folder = server.folder
    host, process = folder.other_host(), folder.process("mongod")
    if host or process:
        where = f"as process {process.pid}" if process else f"on the host {host}"
        until = "`mdts db stop`" if folder.is_kept_up() else "no mdts command needs it"
        typer.echo(f"The database in {folder.path} is running {where}, until {until}.")
        if address := server.address():
            typer.echo(
                f"It listens on {address[0]}:{address[1]}, without TLS. Its password is in the "
                "launchpad file, which only you can read."
            )
        else:
            typer.echo("Only you can reach it, and only from that machine.")
        typer.echo(f"Try: lpad -l {PRIVATE_FOLDER / folder.launchpad_file.name} get_fws")
    else:
        typer.echo(f"The database in {folder.path} is not running.")
    _name_other_launchpad(server)


def _name_other_launchpad(server: "PrivateServer") -> None:
    from mdts_workflows.database.launchpad_file import configured_launchpad

    configured = configured_launchpad()
    if configured and configured.resolve() != server.folder.launchpad_file:
        typer.echo(f"Without -l, mdts commands use the database that {configured} names.")


def _parse_address(text: str) -> tuple[str, int | None]:
    parts = re.fullmatch(r"([A-Za-z0-9][\w.-]*)(?::([0-9]{1,5}))?", text.strip(), re.ASCII)
    if not parts or parts[1].isdecimal() or not 0 < int(parts[2] or 1) < 65536:
        raise InputError(
            f"--serve: '{text}' is no address; give a host name or an IPv4 address of this "
            "machine, and a port if you like, as in login1:27117"
        )
    return parts[1], int(parts[2]) if parts[2] else None
