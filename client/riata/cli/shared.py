"""What the commands have in common: options, the connection, progress and failure."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from riata.cli import display
from riata.clients import DEFAULT_URL, Client
from riata.errors import RiataError, ServiceError
from riata.tables import Data, Stored

if TYPE_CHECKING:
    from riata.types import Model

Url = Annotated[
    str | None,
    typer.Option(envvar="RIATA_URL", help="The service's address.", show_default=DEFAULT_URL),
]
AsJson = Annotated[
    bool, typer.Option("--json", help="Print the service's answer, or its error, as JSON.")
]
Reference = Annotated[str, typer.Argument(help="An id, a name, name:3 or name@alias.")]
TableFile = Annotated[Path | None, typer.Argument(help="A table, or - for standard input.")]
Limit = Annotated[int, typer.Option(min=1, help="The largest number of entries to list.")]
DatasetId = Annotated[str | None, typer.Option(help="A stored dataset's id, in place of a file.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=VALUE",
        help="An option for reading the file, such as sheet=Q3. Repeat it for several.",
    ),
]


@contextmanager
def connected(url: str | None, as_json: bool = False) -> Iterator[Client]:
    """Opens a client whose failures end the command with a message and status 1."""
    try:
        with Client(url) as client:
            yield client
    except (RiataError, OSError, ValueError) as error:
        if as_json:
            local = {"code": "client_error", "detail": str(error)}
            display.print_json(error.problem if isinstance(error, ServiceError) else local)
        display.complain("Error", str(error), "red")
        raise typer.Exit(1) from None


def progress_bars() -> Progress:
    return Progress(
        TextColumn("{task.description}"),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=display.stderr,
        transient=True,
        disable=not display.stderr.is_terminal,
    )


def follow(client: Client, bars: Progress, job: str) -> "Model":
    bar = bars.add_task("Training", total=1)
    try:
        return client.wait(job, lambda done: bars.update(bar, completed=done))
    except KeyboardInterrupt:
        client.cancel(job)
        raise


@contextmanager
def opened(file: Path | None, dataset: str | None, bars: Progress) -> Iterator[Data]:
    if dataset and not file:
        yield Stored(dataset)
    elif dataset or not file:
        raise typer.BadParameter("Give either a file or --dataset.")
    elif str(file) == "-":
        yield sys.stdin.buffer.read()
    elif not file.is_file():  # a pipe has no length to show; a wrong path fails here
        yield file.read_bytes()
    else:
        with bars.open(file, "rb", description="Uploading") as reader:
            yield reader


def read_options(texts: list[str] | None) -> dict[str, Any]:
    """A name may repeat, as na_values does."""
    options: dict[str, list[str]] = {}
    for text in texts or []:
        name, equals, value = text.partition("=")
        if not equals:
            raise typer.BadParameter(f"Write {json.dumps(text)} as NAME=VALUE.")
        options.setdefault(name, []).append(value)
    return options
