"""`riata inference`."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from riata.cli import display, shared

_ESTIMATES = ("estimate", "odds_ratio", "rate_ratio", "hazard_ratio", "selection_frequency")
_TESTS = ("standard_error", "p", "lower", "upper")


def inference(
    model: shared.Reference,
    cluster: Annotated[
        str | None,
        typer.Option(help="A column, such as a store, that groups rows which are not independent."),
    ] = None,
    level: Annotated[float, typer.Option(help="The confidence of the intervals.")] = 0.95,
    subsamples: Annotated[
        int | None,
        typer.Option(help="Refit on this many random halves of the rows, to see which terms stay."),
    ] = None,
    url: shared.Url = None,
    as_json: shared.AsJson = False,
) -> None:
    """Show a model's coefficients with their standard errors, tests and ratios."""
    given: dict[str, Any] = {"cluster": cluster, "level": level, "subsamples": subsamples}
    asked = {name: value for name, value in given.items() if value is not None}
    with shared.connected(url, as_json) as client:
        display.show(client.inference(model, **asked), as_json, _print)


def _print(found: Mapping[str, Any]) -> None:
    """Clustered errors take the place of the classical ones, where they were asked for."""
    outputs, lines = found.get("outputs") or {"": found}, []
    for output, each in outputs.items():
        for term, record in [("(intercept)", each["intercept"]), *each["coefficients"].items()]:
            if record:
                name = f"{output}: {term}" if output else term
                lines.append((name, record | record.get("clustered", {})))
    fields = [
        field
        for field in (*_ESTIMATES, *_TESTS)
        if any(record.get(field) is not None for _, record in lines)
    ]
    rows = ([name, *map(record.get, fields)] for name, record in lines)
    display.print_table(["term", *fields], rows)
    display.print_warnings(found["warnings"])
