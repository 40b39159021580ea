"""`riata train`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from riata.cli import display, shared


def train(
    file: shared.TableFile = None,
    target: Annotated[
        list[str] | None, typer.Option(help="The column to predict. Repeat it for several.")
    ] = None,
    kind: Annotated[
        str | None, typer.Option("--type", help="The model type.", show_default="lasso-cv")
    ] = None,
    family: Annotated[
        str | None,
        typer.Option(help="The loss, such as poisson or cox.", show_default="by the target"),
    ] = None,
    exposure: Annotated[
        str | None, typer.Option(help="A column to which a count's mean is proportional.")
    ] = None,
    event: Annotated[
        str | None,
        typer.Option(
            help="For Cox, the column that is 1 at an event, and 0 where a row is censored."
        ),
    ] = None,
    spline: Annotated[
        list[str] | None, typer.Option(help="A column that gets a curve. Repeat it for several.")
    ] = None,
    interaction: Annotated[
        list[str] | None,
        typer.Option(help="A pair of columns, as variant*device. Repeat it for several."),
    ] = None,
    date_parts: Annotated[
        bool, typer.Option("--date-parts", help="Add the months, weekdays and hours that recur.")
    ] = False,
    missing_indicators: Annotated[
        bool,
        typer.Option(
            "--missing-indicators", help="Add a term that marks each number's missing values."
        ),
    ] = False,
    name: Annotated[str | None, typer.Option(help="Save as this name's next version.")] = None,
    alpha: Annotated[float | None, typer.Option(help="The strength of the penalty.")] = None,
    holdout: Annotated[
        float | None, typer.Option(help="The share of the rows to hold out and score on.")
    ] = None,
    spec: Annotated[
        str | None, typer.Option(help="A spec, as JSON or a file's path. Other options add to it.")
    ] = None,
    dataset: shared.DatasetId = None,
    read: shared.Overrides = None,
    url: shared.Url = None,
    as_json: shared.AsJson = False,
) -> None:
    """Fit a model to a table, and store it. Ctrl-C cancels the job."""
    flags = {
        "type": kind,
        "target": target[0] if target and len(target) == 1 else target or None,
        "family": family,
        "exposure": exposure,
        "event": event,
        "splines": spline or None,
        "interactions": [pair.split("*") for pair in interaction or ()] or None,
        "date_parts": date_parts or None,
        "missing_indicators": missing_indicators or None,
        "name": name,
        "alpha": alpha,
        "holdout": None if holdout is None else {"fraction": holdout},
    }
    with shared.connected(url, as_json) as client, shared.progress_bars() as bars:
        whole = {"type": "lasso-cv"} | load_spec(spec)
        whole |= {field: value for field, value in flags.items() if value is not None}
        if "target" not in whole:
            raise typer.BadParameter("Name the column to predict with --target.")
        with shared.opened(file, dataset, bars) as data:
            job = client.start_training(data, whole, read=shared.read_options(read))
        model = shared.follow(client, bars, job["id"])
    display.show(model, as_json, display.print_model)


def load_spec(spec: str | None) -> dict[str, Any]:
    if spec is None:
        return {}
    try:
        document = json.loads(spec if spec.lstrip().startswith("{") else Path(spec).read_bytes())
    except json.JSONDecodeError as error:
        raise ValueError(f"--spec is not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise ValueError('--spec must be a JSON object, such as {"type": "ols", "target": "y"}.')
    return document
