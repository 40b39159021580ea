"""The `riata` command of a full install: the client's commands, and those of an operator."""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from service.errors import RiataError

if TYPE_CHECKING:  # imported when needed, so that the client's commands start quickly
    from service.settings import Settings

if sys.argv[1:2] == ["serve"]:  # A server starts sooner, and stays smaller, without the client.
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
else:
    from riata.cli import app

DataDir = Annotated[
    Path | None, typer.Option(help="Where datasets and models live.", show_default="riata-data")
]


@app.command()
def serve(
    host: Annotated[
        str | None,
        typer.Option(
            help="The address to listen on. Any but loopback needs API keys.",
            show_default="127.0.0.1",
        ),
    ] = None,
    port: Annotated[
        int | None, typer.Option(help="The port to listen on.", show_default="8000")
    ] = None,
    data_dir: DataDir = None,
    workers: Annotated[
        int | None, typer.Option(help="The number of HTTP processes.", show_default="1")
    ] = None,
) -> None:
    """Run the service. Each option is also an environment variable, such as RIATA_DATA_DIR."""
    from service import kernel_cache, server
    from service.telemetry import logs

    settings = _read_settings(host=host, port=port, data_dir=data_dir, workers=workers)
    logs.configure(settings)
    kernel_cache.ensure_writable(fallback=settings.data_dir / "kernels")
    server.serve(settings)


@app.command()
def backup(
    folder: Annotated[Path, typer.Argument(help="A folder to create.")], data_dir: DataDir = None
) -> None:
    """Copy all that the service stores into a new data folder, and check it, even while it runs."""
    from service.storage.backup import back_up

    _copy(back_up, _read_settings(data_dir=data_dir), folder)


@app.command()
def restore(
    folder: Annotated[Path, typer.Argument(help="The folder of a backup.")],
    data_dir: DataDir = None,
    allow_damaged: Annotated[
        bool, typer.Option("--allow-damaged", help="Restore the rest if some files are damaged.")
    ] = False,
) -> None:
    """Check a backup, and copy it into empty storage: a data folder, or PostgreSQL and S3."""
    from service.storage.backup import restore as restore_from

    _copy(
        partial(restore_from, allow_damaged=allow_damaged),
        _read_settings(data_dir=data_dir),
        folder,
    )


def _copy(
    copy: Callable[["Settings", Path], list[str]], settings: "Settings", folder: Path
) -> None:
    try:
        lost = copy(settings, folder)
    except (RiataError, OSError, RuntimeError) as error:
        typer.echo(f"No copy was made. {error}", err=True)
        raise typer.Exit(1) from None
    if lost:
        detail = f"These files are missing or damaged in the source: {', '.join(lost)}"
        typer.echo(f"The copy is incomplete. {detail}", err=True)
        raise typer.Exit(1)
    typer.echo("The copy is complete, and every file matches its hash.")


def _read_settings(**flags: object) -> "Settings":
    from pydantic import ValidationError

    from service.settings import Settings

    # Through the environment, which is how the settings reach every worker process.
    given = {name: value for name, value in flags.items() if value is not None}
    os.environ.update({f"RIATA_{name.upper()}": str(value) for name, value in given.items()})
    try:
        return Settings()
    except ValidationError as error:
        for problem in error.errors(include_input=False):  # the input may be a key
            name = "".join(f"RIATA_{field}: ".upper() for field in problem["loc"][:1])
            typer.echo(name + problem["msg"].removeprefix("Value error, "), err=True)
        raise typer.Exit(2) from None


if __name__ == "__main__":
    app(prog_name="riata")
