"""What a model predicts, and the scale on which it is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from api_schemas.datasets import Column
from service.errors import Invalid
from service.tables.reading.types.scalars import as_written
from service.tables.table import Table
from service.terms import survey
from service.terms.categorical import Category, label
from service.terms.choices import require_columns
from service.terms.inputs import as_numbers
from solvers import Floats, Indices, Mask

Transform = Literal["log", "log1p"]
MAX_CLASSES = 1000

_FORWARD = {"log": np.log, "log1p": np.log1p}
_BACKWARD = {"log": np.exp, "log1p": np.expm1}


@dataclass(frozen=True, eq=False)
class Target:
    """Numbers, fitted as `transform(y) − offset`, or classes, fitted as ±1."""

    fields: Sequence[Column]
    levels: Category | None = None  # a classifier's classes, as a table loads them
    transform: Transform | None = None
    offset: str | None = None
    weight: str | None = None
    role_columns: Sequence[Column] = ()  # how the offset and the weight were read

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.fields]

    @property
    def columns(self) -> list[str]:
        """The columns that `encode` and `weights` read."""
        return list(dict.fromkeys([*self.names, *filter(None, [self.offset, self.weight])]))

    @cached_property
    def classes(self) -> list[Any] | None:
        """The class labels, as the data spelled them."""
        if self.levels is None:
            return None
        column, levels = self.fields[0], list(self.levels.levels)
        if column.labels:
            return [as_written(level, column) for level in levels]
        whole = column.integer and all(abs(level) <= 2**53 for level in levels)
        return [int(level) for level in levels] if whole else levels

    @cached_property
    def outputs(self) -> list[str]:
        if self.classes is None:
            return self.names
        return [label(name) for name in self.classes[len(self.classes) == 2 :]]

    def values(self, frame: pl.DataFrame) -> Floats:
        """The numbers in their own units, NaN where missing."""
        return as_numbers(frame, self.names)

    def class_indices(self, frame: pl.DataFrame) -> Indices:
        """Each row's index among the classes, which is −1 for a missing or unknown label."""
        assert self.levels is not None
        return self.levels.codes(frame.get_column(self.levels.column))

    def forward(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return _FORWARD[self.transform](values) if self.transform else values

    def backward(self, values: Floats) -> Floats:
        return _BACKWARD[self.transform](values) if self.transform else values

    def encode(self, frame: pl.DataFrame) -> Floats:
        """The values that the solvers fit, with one column for each output."""
        if self.levels is not None:
            return self.signs(self.class_indices(frame))
        y = self.forward(self.values(frame))
        return y - as_numbers(frame, [self.offset]) if self.offset else y

    def signs(self, indices: Indices) -> Floats:
        outputs = len(self.outputs)
        return np.where(indices[:, None] == np.arange(outputs) + (outputs == 1), 1.0, -1.0)

    def offsets(self, frame: pl.DataFrame, start: int = 0, keep: Any = True) -> Floats | None:
        """The offsets as a column. `start` is the index of the frame's first row in its table."""
        if self.offset is None:
            return None
        values = as_numbers(frame, [self.offset])
        rule = "An offset cannot be imputed: give every row one."
        _refuse(np.isnan(values[:, 0]) & keep, values[:, 0], self.offset, start, "offset", rule)
        return values

    def weights(self, frame: pl.DataFrame, start: int = 0, keep: Any = True) -> Floats | None:
        if self.weight is None:
            return None
        values = as_numbers(frame, [self.weight])[:, 0]
        rule = "Give every row a weight of 0 or more."
        _refuse(~(values >= 0) & keep, values, self.weight, start, "weight", rule)
        return values


def has_target(table: Table, columns: Sequence[str]) -> Mask:
    """The rows in which no target is missing."""
    require_columns(table, columns, "target")
    table.require(columns)
    present = np.ones(table.rows, bool)
    for name in columns:
        if table.by_name[name].missing:
            present &= table.column(name).is_not_null().to_numpy()
    return present


def learn_target(
    table: Table,
    columns: Sequence[str],
    mask: Mask,
    *,
    classify: bool = False,
    transform: Transform | None = None,
    offset: str | None = None,
    weight: str | None = None,
) -> Target:
    """Learns the target from the rows of `mask`, and refuses values that cannot be fitted."""
    roles = [("target", name) for name in columns] + [("offset", offset), ("weight", weight)]
    for role, name in roles:
        if name is not None:
            require_columns(table, [name], role)
            table.require([name])
            if not (classify and role == "target"):
                _require_numbers(table.by_name[name], role)
    fields = [table.by_name[name] for name in columns]
    levels = _classes(table, fields[0], mask) if classify else None
    role_columns = [table.by_name[name] for name in (offset, weight) if name]
    target = Target(fields, levels, transform, offset, weight, role_columns)
    for part, start, keep in (
        survey.masked_parts(table, mask) if transform or offset or weight else ()
    ):
        frame = part.load(target.columns)
        target.offsets(frame, start, keep)
        target.weights(frame, start, keep)
        if transform:
            floor = 0 if transform == "log" else -1
            rule = f"`{transform}` needs values above {floor}. Correct it, or drop the transform."
            for name, values in zip(target.names, target.values(frame).T, strict=True):
                _refuse((values <= floor) & keep, values, name, start, "target", rule)
    return target


def _require_numbers(column: Column, role: str) -> None:
    if column.type not in ("number", "boolean"):
        advice = "Choose a column of numbers"
        if role == "target" and column.type != "date":
            advice += ", or the type `ridge-classifier-cv` to predict labels"
        detail = f'The {role} "{column.name}" is a {column.type} column. {advice}.'
        raise Invalid(f"{role}_not_numeric", detail, column.name)


def _classes(table: Table, column: Column, mask: Mask) -> Category:
    name = column.name
    if column.type == "date":
        detail = f'The target "{name}" holds dates. Read it with types="{name}:category".'
        raise Invalid("date_as_category", detail, name)
    values = next(survey.count_values(table, [name], mask, MAX_CLASSES)).keys() - {None}
    if len(values) < 2:
        detail = f'The target "{name}" has one class in the training rows. Add rows of another.'
        raise Invalid("single_class", detail, name)
    if len(values) > min(MAX_CLASSES, max(50, int(mask.sum()) // 2)):
        detail = (
            f'The target "{name}" has too many values to be classes: over {MAX_CLASSES:,}, or '
            "nearly one a row. Merge them, or use a type such as `ridge-cv` to predict a number."
        )
        raise Invalid("too_many_classes", detail, name)
    return Category(name, sorted(values))


def _refuse(faults: Mask, values: Floats, column: str, start: int, role: str, rule: str) -> None:
    if faults.any():
        place = int(faults.argmax())
        held = "is empty" if np.isnan(values[place]) else f"holds {values[place]:g}"
        row = start + place + 1
        detail = f'Column "{column}" {held} in row {row}. {rule}'
        raise Invalid(f"invalid_{role}", detail, column, row)
