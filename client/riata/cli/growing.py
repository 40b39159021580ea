"""`riata upload`, `riata append` and `riata refresh`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.progress import Progress

from riata.cli import display, shared
from riata.clients import Client

if TYPE_CHECKING:
    from riata.types import Dataset

Uri = Annotated[
    str | None, typer.Option(help="A file or folder for the service to fetch, in place of a file.")
]
Repeat = Annotated[
    bool, typer.Option("--repeat", help="Append rows even if the dataset holds them already.")
]


def upload(
    file: shared.TableFile = None,
    uri: Uri = None,
    name: Annotated[str | None, typer.Option(help="A label for `riata datasets`.")] = None,
    read: shared.Overrides = None,
    url: shared.Url = None,
    as_json: shared.AsJson = False,
) -> None:
    """Store a table, and print its id for --dataset."""
    with shared.connected(url, as_json) as client, shared.progress_bars() as bars:
        dataset = _store(client, bars, None, file, uri, read, name=name)
    display.show(dataset, as_json, _print_id)


def append(
    dataset: Annotated[str, typer.Argument(help="A stored dataset's id.")],
    file: shared.TableFile = None,
    uri: Uri = None,
    repeat: Repeat = False,
    read: shared.Overrides = None,
    url: shared.Url = None,
    as_json: shared.AsJson = False,
) -> None:
    """Add rows to a dataset, and print the id of the longer one."""
    with shared.connected(url, as_json) as client, shared.progress_bars() as bars:
        longer = _store(client, bars, dataset, file, uri, read, repeat)
    display.show(longer, as_json, _print_id)


def refresh(
    model: shared.Reference,
    file: shared.TableFile = None,
    uri: Uri = None,
    dataset: Annotated[str | None, typer.Option(help="An id that `append` gave.")] = None,
    repeat: Repeat = False,
    force: Annotated[
        bool,
        typer.Option(
            "--force", help="Refresh even if that leaves out rows which a newer version has."
        ),
    ] = False,
    read: shared.Overrides = None,
    url: shared.Url = None,
    as_json: shared.AsJson = False,
) -> None:
    """Fit a model again with new rows added to its dataset. Ctrl-C cancels the job."""
    if sum(source is not None for source in (file, uri, dataset)) != 1:
        raise typer.BadParameter("Give one of a file, --uri and --dataset.")
    with shared.connected(url, as_json) as client, shared.progress_bars() as bars:
        old = client.model(model)
        if dataset is None:
            longer = _store(client, bars, old["dataset"], file, uri, read, repeat)
            dataset = longer["id"]
            if not as_json:
                display.print_warnings(longer["warnings"])
        job = client.start_refresh(old["id"], dataset, force=force)
        new = shared.follow(client, bars, job["id"])
    display.show(new, as_json, display.print_model)


def _store(
    client: Client,
    bars: Progress,
    parent: str | None,
    file: Path | None,
    uri: str | None,
    read: list[str] | None,
    repeat: bool = False,
    name: str | None = None,
) -> "Dataset":
    if (file is None) == (uri is None):
        raise typer.BadParameter("Give either a file or --uri.")
    options = shared.read_options(read)
    if uri is not None:
        if parent is None:
            return client.upload_from(uri, name=name, read=options)
        return client.append_from(parent, uri, read=options, repeat=repeat)
    with shared.opened(file, None, bars) as data:
        if parent is None:
            return client.upload(data, name=name, read=options)
        return client.append(parent, data, read=options, repeat=repeat)


def _print_id(dataset: "Dataset") -> None:
    display.print_warnings(dataset["warnings"])
    display.stdout.print(dataset["id"])
