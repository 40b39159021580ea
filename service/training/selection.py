"""Decides which rows train a model, which are held out, and which are dropped."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from api_schemas.models import RowCounts
from api_schemas.options import Holdout
from api_schemas.specs import AnySpec
from service.errors import Invalid
from service.tables.table import Table
from service.terms.target import has_target, require_numbers
from service.training.incremental.splits import stable_group_holdout, stable_holdout
from service.training.roles import require_role, roles
from solvers import Indices, Mask

_TRAIN_WORDS = ["true", "t", "yes", "y", "1", "1.0", "train", "training"]
_TEST_WORDS = ["false", "f", "no", "n", "0", "0.0", "test", "testing", "holdout", "validation"]


@dataclass(frozen=True)
class Selection:
    train: Mask
    holdout: Mask | None
    counts: RowCounts


def select_rows(table: Table, spec: AnySpec) -> Selection:
    """Rows are dropped before the holdout is drawn, as if the file had never held them."""
    targets: set[str] = set()
    for field, name in roles(spec):
        require_role(table, name, field, targets)
        if field == "target":
            targets.add(name)
    usable = has_target(table, spec.targets)
    with_target = int(np.count_nonzero(usable))
    if not with_target:
        name = spec.targets[0]
        raise Invalid("no_rows", f'No row has a target value ("{name}"). Check `target`.', name)
    if spec.weight is not None:
        usable = _weighted(table, spec.weight, usable)
    if exposure := getattr(spec, "exposure", None):
        usable = _exposed(table, exposure, spec.targets[0], usable)
    holdout = holdout_rows(table, spec.holdout, usable) if spec.holdout else None
    train = usable if holdout is None else usable & ~holdout
    kept, trained = int(np.count_nonzero(usable)), int(np.count_nonzero(train))
    counts = RowCounts(
        train=trained,
        holdout=kept - trained,
        no_target=table.rows - with_target,
        zero_weight=with_target - kept,
    )
    return Selection(train, holdout, counts)


def narrowed(rows: Mask, kept: Mask) -> Mask:
    """Returns `rows` without those that `kept` rejects. `kept` has an entry for each of them."""
    result = np.zeros_like(rows)
    result[rows] = kept
    return result


def complete_column(table: Table, name: str, rows: Mask, role: str) -> pl.Series:
    """Returns the column's values in the chosen rows, all of which must have one."""
    values = table.column(name).filter(pl.Series(rows))
    if values.null_count():
        row = _row_number(rows, values.is_null().to_numpy())
        detail = f'Column "{name}" gives no {role} in row {row}. Fill it in, or remove the row.'
        raise Invalid("missing_value", detail, name, row)
    return values


def groups_of(table: Table, name: str, rows: Mask) -> Indices:
    return complete_column(table, name, rows, "group").rank("dense").cast(pl.Int32).to_numpy() - 1


def times_of(table: Table, name: str, rows: Mask) -> pl.Series:
    if table.by_name[name].type not in ("number", "date"):
        raise Invalid(
            "wrong_column_type",
            f'Column "{name}" holds neither numbers nor dates, so it cannot order the rows. '
            "Write it as dates such as 2024-01-31, or choose another `time`.",
            name,
        )
    return complete_column(table, name, rows, "time").to_physical()


def _weighted(table: Table, name: str, rows: Mask) -> Mask:
    if table.by_name[name].type != "number":
        detail = f'Column "{name}" does not hold numbers. Choose another `weight`.'
        raise Invalid("wrong_column_type", detail, name)
    weights = complete_column(table, name, rows, "weight").to_numpy()
    if weights.min() < 0:
        row = _row_number(rows, weights < 0)
        detail = f'Column "{name}" has a negative weight in row {row}. Use 0 to leave a row out.'
        raise Invalid("invalid_weight", detail, name, row)
    if not weights.any():
        detail = f'Every weight in "{name}" is 0, which leaves no rows. Choose another `weight`.'
        raise Invalid("invalid_weight", detail, name)
    return narrowed(rows, weights > 0)


def _exposed(table: Table, exposure: str, target: str, rows: Mask) -> Mask:
    """Drops the rows with no exposure and a target of 0, which every model predicts exactly."""
    for role, name in (("exposure", exposure), ("target", target)):
        require_numbers(table.by_name[name], role)
    exposed = rows & (
        (table.column(exposure).to_numpy() != 0) | (table.column(target).to_numpy() != 0)
    )
    if not exposed.any():
        detail = f'Every exposure in "{exposure}" is 0, which leaves no rows. Choose another.'
        raise Invalid("invalid_exposure", detail, exposure)
    return exposed


def holdout_rows(table: Table, holdout: Holdout, rows: Mask) -> Mask:
    name = holdout.train_column
    if name is None:
        test = _drawn(table, holdout, rows)
        advice = "Lower `holdout.fraction`, or remove `holdout`."
    else:
        test = marked_for_testing(table, name, rows)
        advice = f'Mark rows of both kinds in "{name}", or remove `holdout`.'
    if test.all() or not test.any():
        side = "train" if test.all() else "test"
        raise Invalid("too_few_rows", f"The holdout leaves no rows to {side} on. {advice}", name)
    return narrowed(rows, test)


def _drawn(table: Table, holdout: Holdout, rows: Mask) -> Mask:
    fraction, seed = holdout.fraction or 0, holdout.seed or 0
    if holdout.group is not None:
        return stable_group_holdout(
            table, rows, groups_of(table, holdout.group, rows), fraction, seed
        )
    if holdout.time is None:
        return stable_holdout(table, rows, fraction, seed)
    times = times_of(table, holdout.time, rows).to_numpy()
    start = np.sort(times)[-math.ceil(fraction * len(times))]
    # Rows of one time stay together, and those of the first time always train.
    return (times >= start) & (times > times.min())


def marked_for_testing(table: Table, name: str, rows: Mask) -> Mask:
    marks = complete_column(table, name, rows, "mark for the holdout").cast(pl.String)
    words = marks.str.to_lowercase()
    test = words.is_in(_TEST_WORDS).to_numpy()
    unclear = ~(test | words.is_in(_TRAIN_WORDS).to_numpy())
    if unclear.any():
        row = _row_number(rows, unclear)
        raise Invalid(
            "invalid_holdout",
            f'Column "{name}" holds "{marks[int(unclear.argmax())][:40]}" in row {row}. Mark '
            "training rows with true, 1 or train, and the others with false, 0 or test.",
            name,
            row,
        )
    return test


def _row_number(rows: Mask, faults: Mask) -> int:
    return int(np.flatnonzero(rows)[faults.argmax()]) + 1
