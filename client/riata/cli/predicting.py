"""`riata predict` and `riata score`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from riata.cli import display, shared

if TYPE_CHECKING:
    from riata.types import Predictions

Threshold = Annotated[
    float | None,
    typer.Option(help="Give a row the positive class if its probability is at least this."),
]

_MOST_ROWS = 40
_FORMATS: dict[str, Literal["csv", "parquet", "arrow"]] = {
    ".csv": "csv",
    ".parquet": "parquet",
    ".arrows": "arrow",
}


def predict(
    model: shared.Reference,
    file: shared.TableFile = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .csv, .parquet or .arrows file to write."),
    ] = None,
    interval: Annotated[
        float | None,
        typer.Option(help="Add an interval that covers this share of new rows, such as 0.9."),
    ] = None,
    threshold: Threshold = None,
    time: Annotated[
        list[float] | None,
        typer.Option(
            help="For Cox, add the chance of survival beyond this time. Repeat it for several."
        ),
    ] = None,
    dataset: shared.DatasetId = None,
    read: shared.Overrides = None,
    url: shared.Url = None,
    as_json: shared.AsJson = False,
) -> None:
    """Predict each row of a table. The output is CSV when it goes to a pipe or a file."""
    if output and (as_json or output.suffix.lower() not in _FORMATS):
        raise typer.BadParameter(
            "--output takes a .csv, .parquet or .arrows file, and cannot be used with --json."
        )
    options: dict[str, Any] = {
        "interval": interval,
        "threshold": threshold,
        "times": time or None,
        "read": shared.read_options(read),
    }
    with shared.connected(url, as_json) as client:
        if not output and (as_json or sys.stdout.isatty()):
            with shared.progress_bars() as bars, shared.opened(file, dataset, bars) as data:
                answer = client.predict(model, data, **options)
            return display.print_json(answer) if as_json else _print_predictions(answer)
        kind = _FORMATS[output.suffix.lower() if output else ".csv"]
        with shared.progress_bars() as bars, shared.opened(file, dataset, bars) as data:
            table = client.predict_file(model, data, kind, **options)
        (output.write_bytes if output else sys.stdout.buffer.write)(table.content)
        return display.print_warnings(table.warnings)


def score(
    model: shared.Reference,
    file: shared.TableFile = None,
    threshold: Threshold = None,
    dataset: shared.DatasetId = None,
    read: shared.Overrides = None,
    url: shared.Url = None,
    as_json: shared.AsJson = False,
) -> None:
    """Measure a model on a table that includes the target."""
    with (
        shared.connected(url, as_json) as client,
        shared.progress_bars() as bars,
        shared.opened(file, dataset, bars) as data,
    ):
        metrics = client.score(model, data, threshold=threshold, read=shared.read_options(read))
    if as_json:
        display.print_json(metrics)
    else:
        display.print_metrics({"value": metrics})
        display.print_warnings(metrics["warnings"])


def _print_predictions(answer: "Predictions") -> None:
    fields: dict[str, Any] = dict(answer)
    columns = {name: fields[name] for name in ("predictions", "lower", "upper") if fields.get(name)}
    for place, time in enumerate(answer.get("times") or ()):
        columns[f"survival to {time:g}"] = [row[place] for row in fields["survival"]]
    count = len(answer["predictions"])
    rows = zip(range(1, _MOST_ROWS + 1), *columns.values(), strict=False)
    display.print_table(["row", *columns], rows)
    if count > _MOST_ROWS:
        display.stdout.print(f"… and {count - _MOST_ROWS:,} more rows, which --output saves.")
    display.print_warnings(answer["warnings"])
