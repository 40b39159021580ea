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
from solvers import Family, Floats, Indices, Mask

Transform = Literal["log", "log1p"]
MAX_CLASSES = 1000

_FORWARD = {"log": np.log, "log1p": np.log1p}
_BACKWARD = {"log": np.exp, "log1p": np.expm1}


@dataclass(frozen=True, eq=False)
class Target:
    """A family fits numbers or 0/1 classes through its link, with the offsets beside them.

    With no family, squared error fits numbers as `transform(y) − offset`, and classes as ±1.
    """

    fields: Sequence[Column]
    levels: Category | None = None  # a classifier's classes, as a table loads them
    transform: Transform | None = None
    offset: str | None = None
    weight: str | None = None
    role_columns: Sequence[Column] = ()  # how the offset and the other such columns were read
    family: Family | None = None
    exposure: str | None = None
    event: str | None = None

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.fields]

    @property
    def columns(self) -> list[str]:
        """Gives the columns that `encode` and `weights` read."""
        others = filter(None, [*self.offset_columns, self.event, self.weight])
        return list(dict.fromkeys([*self.names, *others]))

    @cached_property
    def offset_columns(self) -> list[str]:
        """Gives the columns that `offsets` reads, which every row to be predicted must hold."""
        return [name for name in (self.offset, self.exposure) if name is not None]

    @property
    def offset_name(self) -> str | None:
        return " and ".join(self.offset_columns) or None

    @property
    def link(self) -> str:
        return self.family.link.name if self.family else "identity"

    @property
    def is_survival(self) -> bool:
        return self.event is not None

    @cached_property
    def classes(self) -> list[Any] | None:
        """Gives the class labels, as the data spelled them."""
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
        return [
            label(name)
            for name in self.classes[len(self.classes) == 2 and self.link != "softmax" :]
        ]

    def values(self, frame: pl.DataFrame) -> Floats:
        """Gives the numbers in their own units, NaN where missing."""
        return as_numbers(frame, self.names)

    def class_indices(self, frame: pl.DataFrame) -> Indices:
        """Gives each row's index among the classes, which is −1 for a missing or unknown label."""
        assert self.levels is not None
        return self.levels.codes(frame.get_column(self.levels.column))

    def forward(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            if self.family:
                return self.family.link.forward(values)
            return _FORWARD[self.transform](values) if self.transform else values

    def backward(self, values: Floats) -> Floats:
        """Scores as predictions: a mean, the probabilities of classes, or a relative hazard."""
        if self.family:
            return self.family.link.inverse(values)
        return _BACKWARD[self.transform](values) if self.transform else values

    def encode(self, frame: pl.DataFrame) -> Floats:
        """Gives the values that the solvers fit, with one column for each output."""
        if self.levels is not None:
            return self.encode_classes(self.class_indices(frame))
        if self.family:
            return self.values(frame)
        y = self.forward(self.values(frame))
        return y - as_numbers(frame, [self.offset]) if self.offset else y

    def encode_classes(self, indices: Indices) -> Floats:
        outputs = len(self.outputs)
        members = indices[:, None] == np.arange(outputs) + (outputs == 1)
        return np.where(members, 1.0, 0.0 if self.family else -1.0)

    def offsets(self, frame: pl.DataFrame, start: int = 0, keep: Any = True) -> Floats | None:
        """Says what each row adds to its score. `start` is the index of the frame's first row."""
        if not self.offset_columns:
            return None
        values = as_numbers(frame, self.offset_columns)
        if self.offset:
            rule = "An offset cannot be imputed: give every row one."
            _refuse(np.isnan(values[:, 0]) & keep, values[:, 0], self.offset, start, "offset", rule)
        if self.exposure:
            exposures, rule = values[:, -1], "Give every row an exposure of 0 or more."
            _refuse(~(exposures >= 0) & keep, exposures, self.exposure, start, "exposure", rule)
        return self.offsets_from(values)

    def offsets_from(self, values: Floats) -> Floats:
        """Gives the offset plus the log of the exposure, from the values of `offset_columns`."""
        if self.exposure is None:
            return values
        with np.errstate(all="ignore"):
            logs = np.log(values[:, -1:])
        return logs if self.offset is None else logs + values[:, :1]

    def events(self, frame: pl.DataFrame) -> Floats | None:
        return None if self.event is None else as_numbers(frame, [self.event])[:, 0]

    def check_domain(self, frame: pl.DataFrame, start: int, keep: Mask) -> None:
        """Refuses the first kept row whose target the family cannot have."""
        if self.family is None or self.levels is not None:
            return
        y, family = self.values(frame)[:, 0], self.family
        rule = f"Under `{family.name}` it must be {family.domain}. Correct it, or change `family`."
        _refuse(~family.in_domain(y) & keep, y, self.names[0], start, "target", rule)
        if self.exposure:
            exposures = as_numbers(frame, [self.exposure])[:, 0]
            rule = "With no exposure the target must be 0, and it is not. Correct one of them."
            _refuse(
                (exposures == 0) & (y > 0) & keep, exposures, self.exposure, start, "exposure", rule
            )
        if self.event:
            events = as_numbers(frame, [self.event])[:, 0]
            rule = "Write 1 where the event happened, and 0 where the row is censored."
            _refuse((events != 0) & (events != 1) & keep, events, self.event, start, "event", rule)

    def weights(self, frame: pl.DataFrame, start: int = 0, keep: Any = True) -> Floats | None:
        if self.weight is None:
            return None
        values = as_numbers(frame, [self.weight])[:, 0]
        rule = "Give every row a weight of 0 or more."
        _refuse(~(values >= 0) & keep, values, self.weight, start, "weight", rule)
        return values


def has_target(table: Table, columns: Sequence[str]) -> Mask:
    """Gives the rows in which no target is missing."""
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
    family: Family | None = None,
    exposure: str | None = None,
    event: str | None = None,
) -> Target:
    """Learns the target from the rows of `mask`, and refuses values that cannot be fitted."""
    others = {"offset": offset, "weight": weight, "exposure": exposure, "event": event}
    for role, name in [*(("target", name) for name in columns), *others.items()]:
        if name is not None:
            require_columns(table, [name], role)
            table.require([name])
            if not (classify and role == "target"):
                require_numbers(table.by_name[name], role)
    fields = [table.by_name[name] for name in columns]
    levels = _classes(table, fields[0], mask) if classify else None
    role_columns = [table.by_name[name] for name in others.values() if name]
    target = Target(
        fields, levels, transform, offset, weight, role_columns, family, exposure, event
    )
    if levels and len(levels.levels) > 2 and target.link == "logit":
        _refuse_third_class(table, target, mask)
    has_rules = transform or role_columns or (family and not classify)
    for part, start, keep in survey.masked_parts(table, mask) if has_rules else ():
        frame = part.load(target.columns)
        target.check_domain(frame, start, keep)
        target.offsets(frame, start, keep)
        target.weights(frame, start, keep)
        if transform:
            floor = 0 if transform == "log" else -1
            rule = f"`{transform}` needs values above {floor}. Correct it, or drop the transform."
            for name, values in zip(target.names, target.values(frame).T, strict=True):
                _refuse((values <= floor) & keep, values, name, start, "target", rule)
    if event and not table.column(event).filter(pl.Series(mask)).sum():
        detail = f'Column "{event}" marks no event in the training rows. Add rows that have one.'
        raise Invalid("invalid_event", detail, event)
    return target


def require_numbers(column: Column, role: str) -> None:
    if column.type not in ("number", "boolean"):
        advice = "Choose a column of numbers"
        if role == "target" and column.type != "date":
            advice += ", or predict labels with a type such as `lasso-cv` and no `family`"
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
            "nearly one for each row. Merge them, or predict a number with `family: gaussian`."
        )
        raise Invalid("too_many_classes", detail, name)
    return Category(name, sorted(values))


def _refuse_third_class(table: Table, target: Target, mask: Mask) -> None:
    """Names the first row that is of neither of the two commonest classes."""
    assert target.levels is not None
    assert target.classes is not None
    name = target.names[0]
    codes = target.levels.codes(table.column(name))
    usual = np.argsort(-np.bincount(codes[mask]), kind="stable")[:2]
    if {0, 1} <= set(target.levels.levels):
        usual = np.array([target.levels.code_of[0], target.levels.code_of[1]])
    place = int((mask & ~np.isin(codes, usual)).argmax())
    first, second, third = (label(target.classes[code])[:40] for code in (*usual, codes[place]))
    detail = (
        f'Column "{name}" holds "{third}" in row {place + 1}, beside "{first}" and "{second}". '
        "`binomial` takes two classes. Correct it, or use `family: multinomial`."
    )
    raise Invalid("invalid_target", detail, name, place + 1)


def _refuse(faults: Mask, values: Floats, column: str, start: int, role: str, rule: str) -> None:
    if faults.any():
        place = int(faults.argmax())
        held = "is empty" if np.isnan(values[place]) else f"holds {values[place]:g}"
        row = start + place + 1
        detail = f'Column "{column}" {held} in row {row}. {rule}'
        raise Invalid(f"invalid_{role}", detail, column, row)
