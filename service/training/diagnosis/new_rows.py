"""Warns of appended rows that are unlike the rows before them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from api_schemas.notices import Notice
from service.model.predictor import Predictor
from service.tables.reading.layout.data_rows import RowList
from service.tables.table import Table
from service.terms import survey
from solvers import Floats

_FEWEST_ROWS = 10  # fewer say little about a column's range
_SPANS_BEYOND = 5
# Squared errors here are in units of the old model's usual one, so m sound rows total about m.
_GROWTH, _ALLOWANCE = 3, 100
_WILD = 5**2
_NEGLIGIBLE = 1e-8  # of the target's variance


def out_of_range(old: Table, new: Table) -> Iterator[Notice]:
    """Warns of numbers whose new values lie far beyond the old, as after a change of unit."""
    # A counter or a running total moves on in proportion to the rows.
    spans = _SPANS_BEYOND * max(1, new.rows / old.rows)
    for column in () if old.sparse else new.columns:
        before = old.by_name[column.name]
        if column.type != "number" or old.rows - before.missing < _FEWEST_ROWS:
            continue
        if before.min is None or before.max is None or column.min is None or column.max is None:
            continue
        above, below = column.max - before.max, before.min - column.min
        if max(above, below) > spans * (before.max - before.min) > 0:
            message = (
                f"Among the appended rows {old.rows + 1:,} to {old.rows + new.rows:,}, "
                f'"{column.name}" reaches {column.max if above > below else column.min:g}, while '
                f"the earlier rows run from {before.min:g} to {before.max:g}. Check its unit and "
                "its decimal mark."
            )
            yield Notice(code="new_rows_out_of_range", column=column.name, message=message)


def mispredicted(
    predictor: Predictor, description: dict[str, Any], table: Table, start: int
) -> Iterator[Notice]:
    """Warns of targets that the model being refreshed misses badly in the rows from `start` on."""
    if start == table.rows or predictor.target.is_survival:
        return
    usual = _usual_squared_errors(description)
    if predictor.target.family:
        train = description["metrics"]["train"]
        spare = max(1 - predictor.degrees_of_freedom / train["rows"], 1e-3)
        usual = np.array(
            [train["deviance"] / train["rows"] / predictor.mean_weight / spare**2 + _NEGLIGIBLE]
        )
    with np.errstate(all="ignore"):
        errors = _squared_errors(predictor, table, start) / usual
    target = predictor.target
    if target.classes:
        errors = errors.mean(axis=1, keepdims=True)
    for name, squares in zip(target.names, errors.T, strict=True):
        rows, total = np.count_nonzero(~np.isnan(squares)), np.nansum(squares)
        if total <= _GROWTH * rows + _ALLOWANCE:
            continue
        wild = RowList()
        wild.add(start + 1 + np.flatnonzero(squares > _WILD))
        where = f", above all in {wild} of the dataset" if wild.count else ""
        message = (
            f'The previous model misses "{name}" in the new rows by {np.sqrt(total / rows):,.1f} '
            f"times its usual error{where}. This model is pulled towards those rows, so check "
            "their values and units before you use it. If they are wrong, delete this model, "
            "and append the corrected rows to the previous one's dataset."
        )
        yield Notice(code="new_rows_disagree", column=name, message=message)


def _usual_squared_errors(description: dict[str, Any]) -> Floats:
    """Estimates each target's error on the fitted scale, by generalised cross-validation."""
    train = description["metrics"]["train"]
    outputs = [
        each.get("transformed") or each for each in train.get("outputs", {"": train}).values()
    ]
    figures = [[output[name] for output in outputs] for name in ("mse", "r2")]
    mse, r2 = np.array(figures, float)
    spare = max(1 - (description["degrees_of_freedom"] or 0) / train["rows"], 1e-3)
    variance = np.nan_to_num(mse / np.maximum(1 - r2, np.finfo(float).eps))
    return np.maximum(mse / spare**2, _NEGLIGIBLE * variance + np.finfo(float).tiny)


def _squared_errors(predictor: Predictor, table: Table, start: int) -> Floats:
    """Returns weighted unit deviances by output, with NaN where a row has no target."""
    target, pieces = predictor.target, []
    mask = np.zeros(table.rows, bool)
    mask[start:] = True
    for part, _, _ in survey.masked_parts(table, mask):
        frame = part.load(target.columns)
        y, scores = target.encode(frame), predictor.scores(predictor.encoding.read(part))
        if target.family:
            offsets = target.offsets(frame, keep=False)
            scores += 0.0 if offsets is None else offsets
            squares = target.family.unit_deviance(y, scores)[:, None]
        else:
            squares = (y - scores) ** 2
        if target.classes:
            squares[target.class_indices(frame) < 0] = np.nan
        if (weights := target.weights(frame, keep=False)) is not None:
            squares *= weights[:, None] / predictor.mean_weight
        pieces.append(squares)
    return np.concatenate(pieces)
