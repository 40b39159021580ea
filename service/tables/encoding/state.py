"""An encoding and a target as plain data: arrays, and JSON text for names and levels."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import orjson
from pydantic import TypeAdapter

from api_schemas.datasets import Column
from service.tables.encoding.categories import Category
from service.tables.encoding.encoding import Encoding
from service.tables.encoding.polynomial import Polynomial
from service.tables.encoding.target import Target

State = dict[str, Any]

_COLUMNS = TypeAdapter(list[Column])
_KEPT = {"name", "type", "missing", "labels", "date_order", "na_values", "integer", "unit"}


def encoding_state(encoding: Encoding) -> State:
    polynomial = encoding.polynomial
    return {
        "inputs": _dump_columns(encoding.inputs),
        "categories": orjson.dumps([_plain(category) for category in encoding.factors]),
        "sparse": encoding.sparse,
        "low": encoding.low,
        "high": encoding.high,
        "polynomial": polynomial and _plain(polynomial),
    }


def encoding_from(state: State) -> Encoding:
    return Encoding(
        _COLUMNS.validate_json(state["inputs"]),
        [Category(**category) for category in orjson.loads(state["categories"])],
        state["sparse"],
        state["low"],
        state["high"],
        state["polynomial"] and Polynomial(**state["polynomial"]),
    )


def target_state(target: Target) -> State:
    levels = target.levels and _plain(target.levels)
    return _plain(target) | {"fields": _dump_columns(target.fields), "levels": levels}


def target_from(state: State) -> Target:
    levels = state["levels"] and Category(**state["levels"])
    columns = _COLUMNS.validate_json(state["fields"])
    return Target(columns, levels, state["transform"], state["offset"], state["weight"])


def _plain(record: Any) -> State:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _dump_columns(columns: Sequence[Column]) -> bytes:
    return _COLUMNS.dump_json(list(columns), include={"__all__": _KEPT}, exclude_defaults=True)
