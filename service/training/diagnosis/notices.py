"""Gathers all of a model's warnings, the gravest first."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from api_schemas.models import ModelMetrics
from api_schemas.notices import Notice
from service.training.data import TrainingData
from service.training.diagnosis import columns, leaks, misses, quality
from service.training.fitted import Fitted
from service.training.roles import roles
from service.wording import counted
from solvers import Folds

MOST_OF_A_CODE = 20
_WITHOUT_MAE = Notice(
    code="refreshed_from_moments",
    message="Only the new rows were read, so `mae` is null. To get it, score the model on the "
    "whole dataset, or train its spec afresh.",
)


def diagnose(fitted: Fitted, metrics: ModelMetrics) -> list[Notice]:
    data, straight = fitted.data, columns.with_straight_terms(fitted)
    with np.errstate(all="ignore"):
        return _abridged(
            chain(
                leaks.leaks(straight),
                quality.solver_faults(fitted),
                quality.generalisation(fitted, metrics),
                misses.few_rows(fitted, metrics),
                misses.totals(fitted),
                _rows(data),
                columns.constants(straight),
                columns.duplicates(straight),
                columns.collinearity(fitted),
                columns.lone_levels(fitted),
                data.notices,
                _reading(data),
                [_WITHOUT_MAE] if fitted.from_moments and metrics.train.mae is None else [],
            )
        )


def _rows(data: TrainingData) -> Iterator[Notice]:
    spec, counts = data.spec, data.selection.counts
    if counts.no_target:
        message = f"Training left out {counted(counts.no_target, 'row')} with no target value."
        column = spec.targets[0] if len(spec.targets) == 1 else None
        yield Notice(code="missing_target", column=column, message=message)
    cv = spec.cv
    if cv and (column := cv.group or cv.time) and spec.holdout and spec.holdout.by_row:
        message = (
            f'The holdout is drawn at random, with no regard to "{column}", so its metrics may '
            "flatter the model. Remove `holdout.by_row` to have it follow that column."
        )
        yield Notice(code="holdout_ignores_structure", column=column, message=message)
    folds = data.validation
    if (
        cv
        and cv.folds == "loo"
        and not cv.group
        and isinstance(folds, Folds)
        and folds.count < counts.train
    ):
        message = (
            f"This sparse table is too large for leave-one-out, so {folds.count} folds were used."
        )
        yield Notice(code="loo_replaced", message=message)
    if data.classes is not None and data.target.classes is not None:
        sizes = np.bincount(data.classes)
        for place in np.flatnonzero(sizes < 3):
            message = (
                f'The class "{data.target.classes[place]}" has {counted(sizes[place], "row")}, '
                "too few to learn or validate. Check its spelling, or merge it with another."
            )
            yield Notice(code="rare_class", column=spec.targets[0], message=message)


def _reading(data: TrainingData) -> list[Notice]:
    """Returns what the reader had to say about the rows, or about columns that the model uses."""
    notices = data.table.notices
    if not notices:
        return []
    used = {None, *data.encoding.features, *(name for _, name in roles(data.spec))}
    return [notice for notice in notices if notice.column in used]


def _abridged(notices: Iterable[Notice]) -> list[Notice]:
    seen: Counter[str] = Counter()
    kept = []
    for notice in notices:
        seen[notice.code] += 1
        if seen[notice.code] <= MOST_OF_A_CODE:
            kept.append(notice)
    return kept + [
        Notice(
            code=code, message=f"There are {count - MOST_OF_A_CODE:,} more warnings of this kind."
        )
        for code, count in seen.items()
        if count > MOST_OF_A_CODE
    ]
