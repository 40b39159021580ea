"""`riata compare` and `riata comparisons`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from riata.cli import display, shared
from riata.cli.training import load_spec

if TYPE_CHECKING:
    from riata import Client
    from riata.types import Comparison, Entry

Report = Annotated[Path | None, typer.Option(help="Also save the report to this HTML file.")]


def compare(
    data: Annotated[str, typer.Argument(help="A table's file, or an id that `riata upload` gave.")],
    spec: Annotated[
        list[str] | None, typer.Option(help="A spec, as JSON or a file's path. Give two or more.")
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(help="A stored model to rank, in place of specs. Give two or more."),
    ] = None,
    target: Annotated[str | None, typer.Option(help="The target of every spec.")] = None,
    report: Report = None,
    read: shared.Overrides = None,
    url: shared.Url = None,
    as_json: shared.AsJson = False,
) -> None:
    """Rank several specs on the same folds, or stored models on the same new rows."""
    if len(spec or model or ()) < 2 or (model and (spec or target)):
        raise typer.BadParameter(
            "Give --spec two or more times, or --model two or more times, but not both."
        )
    with shared.connected(url, as_json) as client:
        specs = [load_spec(each) | ({"target": target} if target else {}) for each in spec or ()]
        with shared.progress_bars() as bars:
            if not data.isalnum() or Path(data).exists():
                with shared.opened(Path(data), None, bars) as table:
                    data = client.upload(table, read=shared.read_options(read))["id"]
            bars.add_task("Comparing", total=None)
            comparison = (
                client.compare_models(data, model) if model else client.compare(data, specs)
            )
        _show(client, comparison, report, as_json)


def comparisons(
    comparison: Annotated[
        str | None, typer.Argument(help="The id of a comparison to show in full.")
    ] = None,
    report: Report = None,
    delete: Annotated[
        bool, typer.Option("--delete", help="Delete the comparison, and keep its models.")
    ] = False,
    limit: shared.Limit = 100,
    url: shared.Url = None,
    as_json: shared.AsJson = False,
) -> None:
    """List the stored comparisons, newest first, or show or delete one."""
    if (report or delete) and not comparison:
        raise typer.BadParameter("Give the id of a comparison.")
    with shared.connected(url, as_json) as client:
        if comparison:
            if report or not delete:
                _show(client, client.comparison(comparison), report, as_json)
            return client.delete_comparison(comparison) if delete else None
        found = client.comparisons(limit=limit)
    if as_json:
        return display.print_json(found)
    return display.print_table(
        ["id", "target", "models", "created"],
        (
            [each["id"], each["target"], len(each["models"]), each["created_at"][:10]]
            for each in found
        ),
    )


def _label(entry: "Entry") -> str:
    """The spec's place among those given, from 1, and its name or type."""
    return f"{entry['index'] + 1}: {entry['name'] or entry['spec']['type']}"


def _show(client: "Client", comparison: "Comparison", report: Path | None, as_json: bool) -> None:
    if as_json:
        display.print_json(comparison)
    else:
        display.stdout.print(f"Comparison {comparison['id']}")
        rows = [
            [each["model"], _label(each), each["error"], each["se"], each["gap"], each["gap_se"]]
            for each in comparison["models"]
        ]
        if baseline := comparison.get("baseline"):
            rows.append(
                [
                    None,
                    "a constant",
                    baseline["error"],
                    baseline["se"],
                    baseline["gap"],
                    baseline["gap_se"],
                ]
            )
        display.print_table(["id", "model", comparison["metric"], "se", "gap", "gap se"], rows)
        display.print_warnings(comparison["models"][0]["warnings"])
    if report:
        report.write_text(client.comparison_report(comparison["id"]), "utf-8")
