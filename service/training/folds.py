"""Makes the folds that a spec's `cv` asks for."""

import numpy as np

from api_schemas.options import CrossValidation
from service.errors import Invalid
from service.tables.table import Table
from service.training import splitting
from service.training.incremental.splits import stable_folds
from service.training.selection import complete_column, groups_of, narrowed, times_of
from solvers import Folds, Indices, Mask


def make_folds(table: Table, rows: Mask, cv: CrossValidation, classes: Indices | None) -> Folds:
    """Assigns the chosen rows to folds, which are stratified if their `classes` are given."""
    if not table.segments or cv.time is not None or cv.folds == "loo":
        return _split(table, rows, cv, classes)
    groups = None if cv.group is None else groups_of(table, cv.group, rows)
    return stable_folds(table, rows, cv, classes, groups, _split)


def _split(table: Table, rows: Mask, cv: CrossValidation, classes: Indices | None) -> Folds:
    seed = cv.seed if cv.shuffle else None
    if cv.time is not None:
        times = times_of(table, cv.time, rows)
        count = _count(cv, times.n_unique(), f'distinct times in "{cv.time}"', spare=1)
        return Folds(splitting.time_spans(times.to_numpy(), count), count, forward=True)

    if cv.group is None:
        units, what = int(np.count_nonzero(rows)), "training rows"
        groups = None
    else:
        groups = groups_of(table, cv.group, rows)
        units, what = int(groups.max()) + 1, f'groups in "{cv.group}"'
    count = _count(cv, units, what)
    if cv.folds == "loo":
        return Folds(np.arange(units, dtype=np.int32) if groups is None else groups, count)
    if classes is not None and np.bincount(classes).max() < count:
        raise Invalid(
            "too_few_rows",
            f"No class has the {count} rows that {count} stratified folds need. Use fewer "
            "`cv.folds`, or a regression type if the target is a quantity.",
        )
    if groups is not None:
        return Folds(splitting.group_folds(groups, classes, count, seed), count)
    if classes is not None:
        return Folds(splitting.stratified_folds(classes, count, seed), count)
    return Folds(splitting.plain_folds(units, count, seed), count)


def most_folds(table: Table, rows: Mask, cv: CrossValidation) -> int:
    """Says how many folds the chosen rows have the groups, times or number for."""
    if cv.time is not None:
        return times_of(table, cv.time, rows).n_unique() - 1
    if cv.group is not None:
        return complete_column(table, cv.group, rows, "group").n_unique()
    return int(np.count_nonzero(rows))


def training_rows(rows: Mask, folds: Folds, fold: int) -> Mask:
    """Returns a fold's training rows in the whole table, where `folds` labels `rows`."""
    return narrowed(rows, folds.split(fold)[0])


def _count(cv: CrossValidation, units: int, what: str, spare: int = 0) -> int:
    count = cv.folds if isinstance(cv.folds, int) else max(units, 2)
    if units < count + spare:
        raise Invalid(
            "too_few_rows",
            f"{count} folds need at least {count + spare} {what}, and there are {units}. "
            "Use fewer `cv.folds`, or more data.",
            cv.group or cv.time,
        )
    return count
