"""Writes short labels that tell the models of a comparison apart."""

import json
from typing import Any

from api_schemas.comparisons import Entry
from service.wording import shortened

_WIDTH = 60


def entry_labels(entries: list[Entry]) -> list[str]:
    """A label has the rank, the name or type, and the settings that differ among its namesakes."""
    names = [entry.name or entry.spec.type for entry in entries]
    specs = [dict(_settings(entry.spec.model_dump(mode="json"))) for entry in entries]
    labels = []
    for entry, name, spec in zip(entries, names, specs, strict=True):
        namesakes = [other for each, other in zip(names, specs, strict=True) if each == name]
        differences = ", ".join(
            f"{field} {value}"
            for field, value in spec.items()
            if any(other.get(field) != value for other in namesakes)
        )
        suffix = f" ({shortened(differences, _WIDTH)})" if differences else ""
        labels.append(f"#{entry.rank} {name}{suffix}")
    return labels


def _settings(options: dict[str, Any], prefix: str = "") -> list[tuple[str, str]]:
    """Lists the fields that are set, as text. A nested field has a dotted name."""
    settings = []
    for field, value in options.items():
        if isinstance(value, dict):
            settings += _settings(value, f"{prefix}{field}.")
        elif value is not None and value != []:
            items = value if isinstance(value, list) else [value]
            settings.append((prefix + field, " ".join(map(_text, items))))
    return settings


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")
