"""`riata effects` and `riata plot`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from riata.cli import display, shared
from riata.cli.registry import Output, file_for, save

if TYPE_CHECKING:
    from riata.types import ModelEffects


def effects(
    model: shared.Reference,
    of: Annotated[
        str | None, typer.Option(help="The target or class to describe, if there are several.")
    ] = None,
    top: Annotated[int, typer.Option(help="The largest number of effects to list.")] = 25,
    url: shared.Url = None,
    as_json: shared.AsJson = False,
) -> None:
    """List how far each feature and pair moves the prediction, the most important first."""
    with shared.connected(url, as_json) as client:
        display.show(client.effects(model, output=of, top=top), as_json, _print_effects)


def plot(
    model: shared.Reference,
    name: Annotated[str, typer.Argument(help="The plot, such as effects, roc or coef-path.")],
    format: Annotated[
        Literal["svg", "png", "json"],
        typer.Option(help="The picture's format, or json for its data."),
    ] = "svg",
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A parameter of the plot, such as rows=train."),
    ] = None,
    output: Output = None,
    url: shared.Url = None,
    as_json: shared.AsJson = False,
) -> None:
    """Save one of a model's plots."""
    with shared.connected(url, as_json) as client:
        path = output or file_for(f"{model}-{name}", f".{format}")
        save(client.plot(model, name, format, **shared.read_options(option)), path, as_json)


def _print_effects(found: "ModelEffects") -> None:
    def row(effect: Any) -> list[object]:
        parts = [part for key in ("points", "levels", "cells") for part in effect.get(key, [])]
        values = [part["effect"] or 0.0 for part in parts if part.get("rows", 1)] or [0.0]
        return [effect["name"], effect["kind"], effect["importance"], min(values), max(values)]

    headings = ["effect", "kind", "importance", "lowest", "highest"]
    display.print_table(headings, map(row, found["effects"]))
    if found["omitted"]:
        display.stderr.print(
            f"There are {found['omitted']:,} more effects. Raise --top to list them."
        )
