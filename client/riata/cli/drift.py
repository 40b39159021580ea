"""`riata drift`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from riata.cli import display, shared

if TYPE_CHECKING:
    from riata.types import Drift

_MOST_FEATURES = 25
_DRIFTED = 3  # 1 is a failure, and 2 is a mistake in the command.


def drift(
    model: shared.Reference,
    file: shared.TableFile = None,
    dataset: shared.DatasetId = None,
    since: Annotated[
        str | None, typer.Option(help="Count served rows from this date or time, in UTC.")
    ] = None,
    interval: Annotated[
        float | None, typer.Option(help="The level of the intervals whose coverage is measured.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Also draw the served rows' drift to this .svg or .png.")
    ] = None,
    check: Annotated[
        bool,
        typer.Option(
            "--check",
            help="Exit with status 3 if there is drift, or the intervals cover too few rows.",
        ),
    ] = False,
    read: shared.Overrides = None,
    url: shared.Url = None,
    as_json: shared.AsJson = False,
) -> None:
    """Compare a table, or else the rows that a model has served, with its training rows."""
    if (file or dataset) and (since or plot):
        raise typer.BadParameter("--since and --plot apply to served rows. Leave out the table.")
    if interval and not (file or dataset):
        raise typer.BadParameter("--interval needs a table that holds the target.")
    with shared.connected(url, as_json) as client:
        if file or dataset:
            with shared.progress_bars() as bars, shared.opened(file, dataset, bars) as data:
                found = client.drift(model, data, interval=interval, read=shared.read_options(read))
        else:
            found = client.drift(model, since=since)
        display.show(found, as_json, _print_drift)
        if plot:
            kind: Any = plot.suffix.lower().removeprefix(".")
            plot.write_bytes(client.plot(model, "drift", kind, since=since))
    if check and (found["drifted"] or any(w["code"] == "low_coverage" for w in found["warnings"])):
        raise typer.Exit(_DRIFTED)


def _print_drift(found: "Drift") -> None:
    if not found["rows"]:
        return display.stdout.print("There are no rows to compare.")
    features: dict[str, Any] = found["features"]
    names = sorted(
        features, key=lambda name: (not features[name]["drifted"], -features[name]["psi"])
    )
    parts = [(name, features[name]) for name in names[:_MOST_FEATURES]]
    drifted = sum(feature["drifted"] for feature in features.values())
    display.stdout.print(f"In {found['rows']:,} rows, {drifted} of {len(names)} features drifted.")
    display.print_table(
        ["feature", "drifted", "psi", "shift", "missing", "unseen"],
        (_row(name, part) for name, part in [*parts, ("(predictions)", found["predictions"])]),
    )
    if len(names) > _MOST_FEATURES:
        display.stdout.print(f"… and {len(names) - _MOST_FEATURES:,} more, which --json lists.")
    if metrics := found.get("metrics"):
        display.print_metrics({"value": metrics})
    if (coverage := found.get("coverage")) is not None:
        display.stdout.print(
            f"The {found['interval']:.0%} intervals cover {coverage:.1%} of the targets."
        )
    return display.print_warnings(found["warnings"])


def _row(name: str, part: Any) -> list[object]:
    """Of a model's several outputs, the row shows the shift of the one that moves most."""
    shift = part["shift"]
    if isinstance(shift, dict):
        shift = max(filter(None, shift.values()), key=abs, default=0.0)
    figures = [round(part["psi"], 3), shift, part.get("missing"), part.get("unseen")]
    return [name, "yes" if part["drifted"] else "", *figures]
