"""`riata datasets` lists, shows and deletes stored tables."""

from typing import TYPE_CHECKING, Annotated

import typer

from riata.cli import display, shared

if TYPE_CHECKING:
    from riata.types import Dataset, DatasetSummary


def datasets(
    dataset: Annotated[
        str | None, typer.Argument(help="The id of a dataset whose columns to show.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="List only the datasets of this name.")] = None,
    delete: Annotated[
        bool, typer.Option("--delete", help="Delete the dataset, if no model uses it.")
    ] = False,
    limit: shared.Limit = 100,
    url: shared.Url = None,
    as_json: shared.AsJson = False,
) -> None:
    """List the stored datasets, newest first, or show or delete one."""
    if delete and not dataset:
        raise typer.BadParameter("Give the id of a dataset.")
    with shared.connected(url, as_json) as client:
        if not dataset:
            display.show(client.datasets(name=name, limit=limit), as_json, _print_list)
        elif delete:
            client.delete_dataset(dataset)
        else:
            display.show(client.dataset(dataset), as_json, _print_columns)


def _print_list(found: "list[DatasetSummary]") -> None:
    rows = (
        [each["id"], each["name"], each["filename"], each["rows"], each["created_at"][:10]]
        for each in found
    )
    display.print_table(["id", "name", "file", "rows", "created"], rows)


def _print_columns(dataset: "Dataset") -> None:
    display.stdout.print(f"Dataset {dataset['id']}, of {dataset['rows']:,} rows")
    fields = ["name", "type", "missing", "distinct"]
    display.print_table(
        fields, ([column.get(each) for each in fields] for column in dataset["columns"])
    )
    display.print_warnings(dataset["warnings"])
