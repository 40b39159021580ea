"""These commands list stored models, and save their reports and exports."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from riata.cli import display, shared

if TYPE_CHECKING:
    from riata.types import ModelSummary

Output = Annotated[Path | None, typer.Option("--output", "-o", help="The file to write.")]

_SUFFIXES = {"json": ".json", "sklearn": ".joblib", "onnx": ".onnx", "sql": ".sql"}


def models(
    model: Annotated[str | None, typer.Argument(help="A model to show in full.")] = None,
    name: Annotated[str | None, typer.Option(help="List only this name's versions.")] = None,
    limit: shared.Limit = 100,
    url: shared.Url = None,
    as_json: shared.AsJson = False,
) -> None:
    """List the stored models, newest first, or show one."""
    with shared.connected(url, as_json) as client:
        found: Any = client.model(model) if model else client.models(name=name, limit=limit + 1)
    if model:
        return display.show(found, as_json, display.print_model)
    if as_json:
        display.print_json(found[:limit])
    else:
        display.print_table(
            ["id", "name", "type", "validated", "created"], map(_summary, found[:limit])
        )
    if len(found) > limit:
        display.stderr.print("There are more models. Raise --limit to list them.")
    return None


def report(
    model: shared.Reference,
    output: Output = None,
    url: shared.Url = None,
    as_json: shared.AsJson = False,
) -> None:
    """Save a model's report, one self-contained HTML page."""
    with shared.connected(url, as_json) as client:
        with shared.progress_bars() as bars:
            bars.add_task("Drawing", total=None)
            page = client.report(model)
        save(page.encode(), output or file_for(model, ".html"), as_json)


def export(
    model: shared.Reference,
    format: Annotated[
        Literal["json", "sklearn", "onnx", "sql"], typer.Option(help="The kind of file to make.")
    ] = "json",
    table: Annotated[str | None, typer.Option(help="The table that the SQL reads.")] = None,
    schema: Annotated[str | None, typer.Option(help="The schema of the SQL's table.")] = None,
    dialect: Annotated[
        Literal["postgresql", "sqlite"] | None,
        typer.Option(help="The database that will run the SQL."),
    ] = None,
    names: Annotated[
        Literal["headers", "features"] | None,
        typer.Option(
            help="Name the SQL's columns as the training file does, or as the model does."
        ),
    ] = None,
    output: Output = None,
    url: shared.Url = None,
    as_json: shared.AsJson = False,
) -> None:
    """Save a model in a form that predicts without the service."""
    with shared.connected(url, as_json) as client:
        path = output or file_for(model, _SUFFIXES[format])
        content = client.export(
            model, format, table=table, schema=schema, dialect=dialect, names=names
        )
        save(content, path, as_json)


def _summary(model: "ModelSummary") -> list[object]:
    score = model["validated"]
    fit = f"{score['source']} {score['label']} {score['value']:.4g}" if score else "no"
    created = display.minute(model["created_at"])
    return [model["id"], display.versioned_name(model), model["spec"]["type"], fit, created]


def file_for(model: str, suffix: str) -> Path:
    """Names a new file in this folder. Only a path that the user gave is ever overwritten."""
    path = Path(re.sub(r"[^\w-]", "-", model) + suffix)
    if path.exists():
        raise FileExistsError(f"{path} exists. To replace it, add --output {path}")
    return path


def save(content: bytes, path: Path, as_json: bool) -> None:
    path.write_bytes(content)
    if as_json:
        display.print_json({"path": str(path)})
    else:
        display.stdout.print(f"Wrote {path}", soft_wrap=True)
