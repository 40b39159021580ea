"""Tables for people. Names and labels come from data, so each is shown as text, never markup."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # a terminal obeys these
_MOST_TERMS = 25


def print_json(document: object) -> None:
    print(json.dumps(document))


def show(document: Any, as_json: bool, for_people: Callable[[Any], object]) -> None:
    (print_json if as_json else for_people)(document)


def complain(kind: str, message: str, colour: str) -> None:
    stderr.print(Text.assemble((f"{kind}: ", colour), _cell(message)), soft_wrap=True)


def print_warnings(warnings: Iterable[Mapping[str, Any]]) -> None:
    for warning in warnings:
        complain("Warning", warning["message"], "yellow")


def print_table(headings: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        numeric = any(isinstance(row[index], int | float) for row in rows)
        table.add_column(
            _cell(heading),
            justify="right" if numeric else "left",
            overflow="fold",
            no_wrap=heading == "id",  # to be copied whole
        )
    for row in rows:
        table.add_row(*map(_cell, row))
    stdout.print(table)


def print_metrics(sets: Mapping[str, Mapping[str, Any]]) -> None:
    """A column for each set of rows, and a line for each figure."""
    figures = {name: dict(_flatten(metrics)) for name, metrics in sets.items()}
    names = dict.fromkeys(name for column in figures.values() for name in column)
    print_table(
        ["metric", *figures],
        ([name, *(column.get(name) for column in figures.values())] for name in names),
    )


def print_model(model: Mapping[str, Any]) -> None:
    spec, targets = model["spec"], model["spec"]["target"]
    facts = [f"{spec['type']} of {targets if isinstance(targets, str) else ', '.join(targets)}"]
    facts += [spec["family"]] if spec.get("family", "gaussian") != "gaussian" else []
    facts += [f"alpha {model['alpha']:.6g}"] if model["alpha"] is not None else []
    facts += [f"{model['nonzero']} non-zero terms"]
    name = f" ({versioned_name(model)})" if model["name"] else ""
    stdout.print(Text(f"Model {model['id']}{name}", "bold"), soft_wrap=True)
    stdout.print(_cell(", ".join(facts)), soft_wrap=True)
    stdout.print(_cell(_origin(model["lineage"])), soft_wrap=True)
    sets = {name: metrics for name, metrics in model["metrics"].items() if metrics}
    if previous := model.get("previous"):
        sets["old model, new rows"] = previous["metrics"]
    print_metrics(sets)
    _print_coefficients(model.get("outputs") or {"coefficient": model})
    print_warnings(model["warnings"])


def minute(timestamp: str | None) -> str:
    return (timestamp or "")[:16].replace("T", " ")


def versioned_name(model: Mapping[str, Any]) -> str:
    return f"{model['name']}:{model['version']}" if model.get("name") else ""


def _origin(lineage: Mapping[str, Any]) -> str:
    dataset = lineage["datasets"][0]
    labels = ", ".join(filter(None, (dataset.get("name"), dataset.get("filename"))))
    text = f"Trained on dataset {dataset['id']}" + f" ({labels})" * bool(labels)
    if not lineage["models"]:
        return text
    parent = lineage["models"][0]
    how = "as a refresh of" if lineage["made_by"] == "refresh" else "from the path of"
    return f"{text}, {how} {versioned_name(parent) or parent['id']}"


def _print_coefficients(outputs: Mapping[str, Mapping[str, Any]]) -> None:
    columns = [output["coefficients"] for output in outputs.values()]
    terms = [term for term in columns[0] if any(column.get(term) for column in columns)]
    intercepts = [output["intercept"] for output in outputs.values() if "intercept" in output]
    rows = [["(intercept)", *intercepts]] if intercepts else []
    rows += [[term, *(column.get(term) for column in columns)] for term in terms[:_MOST_TERMS]]
    print_table(["term", *outputs], rows)
    if len(terms) > _MOST_TERMS:
        stdout.print(f"… and {len(terms) - _MOST_TERMS:,} more terms, which --json lists.")


def _flatten(metrics: Mapping[str, Any], prefix: str = "") -> Iterable[tuple[str, object]]:
    for name, value in metrics.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name} ")
        elif value is not None and not isinstance(value, list):
            # The folds' deviance is a mean, and must not share a line with the others' sums.
            yield (
                prefix + ("mean " if name == "deviance" and "folds" in metrics else "") + name,
                value,
            )


def _cell(value: object) -> Text:
    if isinstance(value, float):
        return Text(f"{value:,.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}")
    text = "" if value is None else str(value)
    return Text(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], text))
