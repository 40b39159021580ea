"""Draws folds and a holdout for a table that has grown by appending.

The first rows are split as any table is, and each later batch is assigned with a seed of its own.
So a row's place depends on no row after it, and appending never moves one.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from api_schemas.options import CrossValidation
from service.errors import Invalid
from service.tables.table import Table
from service.training.splitting import held_out
from solvers import Folds, Indices, Mask

Split = Callable[[Table, Mask, CrossValidation, Indices | None], Folds]


def stable_holdout(table: Table, rows: Mask, fraction: float, seed: int) -> Mask:
    """Marks each chosen row. The share held out is right after every batch, however small."""
    return _test_rows(_ends(table, rows), fraction, seed)


def stable_group_holdout(
    table: Table, rows: Mask, groups: Indices, fraction: float, seed: int
) -> Mask:
    """Holds out whole groups. Each is assigned with the batch that first holds it."""
    batches = np.searchsorted(_ends(table, rows), np.unique(groups, return_index=True)[1], "right")
    ends = np.unique(batches, return_counts=True)[1].cumsum().tolist()
    test = np.empty(len(batches), bool)
    test[np.argsort(batches, kind="stable")] = _test_rows(ends, fraction, seed)
    return test[groups]


def _test_rows(ends: list[int], fraction: float, seed: int) -> Mask:
    test = np.zeros(ends[-1], bool)
    test[: ends[0]] = held_out(ends[0], fraction, seed)
    for start, stop in pairwise(ends):
        test[start : start + math.ceil(fraction * stop) - math.ceil(fraction * start)] = True
        np.random.RandomState([seed, start]).shuffle(test[start:stop])
    return test


def stable_folds(
    table: Table,
    rows: Mask,
    cv: CrossValidation,
    classes: Indices | None,
    groups: Indices | None,
    split: Split,
) -> Folds:
    """`classes` and `groups` have one entry a chosen row."""
    ends = _ends(table, rows)
    first = _first_folds(table, rows, cv, classes, split)
    labels = np.empty(ends[-1], first.labels.dtype)
    done, count = len(first.labels), first.count
    labels[:done] = first.labels
    if groups is not None:
        fold_of = np.full(groups.max() + 1, -1, labels.dtype)
        fold_of[groups[:done]] = first.labels
    for start, stop in pairwise(end for end in ends if end >= done):
        random = np.random.RandomState([cv.seed, start]) if cv.shuffle else None
        if groups is not None:
            batch = groups[start:stop]
            unseen = np.unique(batch[fold_of[batch] < 0])
            fold_of[unseen] = _round_robin(int((fold_of >= 0).sum()), len(unseen), count, random)
            labels[start:stop] = fold_of[batch]
        elif classes is not None:
            earlier = np.bincount(classes[:start], minlength=classes.max() + 1)
            for kind in np.unique(classes[start:stop]):
                members = start + np.flatnonzero(classes[start:stop] == kind)
                labels[members] = _round_robin(earlier[kind], len(members), count, random)
        else:
            labels[start:stop] = _round_robin(start, stop - start, count, random)
    return Folds(labels, count)


def _round_robin(
    earlier: int, count: int, folds: int, random: np.random.RandomState | None
) -> Indices:
    """Goes round the folds from where the `earlier` rows stopped, to keep their sizes even."""
    labels = np.resize((earlier + np.arange(folds, dtype=np.int32)) % folds, count)
    return np.sort(labels) if random is None else random.permutation(labels)


def _first_folds(
    table: Table, rows: Mask, cv: CrossValidation, classes: Indices | None, split: Split
) -> Folds:
    """Splits the fewest batches that have enough rows to be split by themselves."""
    for end in np.cumsum(table.segments[:-1]):
        first = rows.copy()
        first[end:] = False
        if count := np.count_nonzero(first):
            try:
                return split(table, first, cv, None if classes is None else classes[:count])
            except Invalid as error:
                if error.code != "too_few_rows":
                    raise
    return split(table, rows, cv, classes)


def _ends(table: Table, rows: Mask) -> list[int]:
    """Says where, among the chosen rows, each batch that has any ends."""
    batches = np.split(rows, np.cumsum(table.segments[:-1], dtype=int))
    return np.cumsum([count for count in map(np.count_nonzero, batches) if count]).tolist()
