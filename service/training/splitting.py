"""Gives scikit-learn's splits as one label a row.

The plain ones are written out, because its splitters take longer than a small fit and hold
sixteen bytes a row. The tests hold them equal.
"""

import math
import warnings
from collections.abc import Iterable

import numpy as np

from solvers import Floats, Indices, Mask


def held_out(rows: int, fraction: float, seed: int) -> Mask:
    """Returns the test rows of `train_test_split`."""
    test = np.zeros(rows, bool)
    test[_permutation(rows, seed)[: math.ceil(fraction * rows)]] = True
    return test


def plain_folds(rows: int, folds: int, seed: int | None) -> Indices:
    """Matches `KFold`, shuffled if there is a seed."""
    sizes = rows // folds + (np.arange(folds) < rows % folds)
    runs: Indices = np.repeat(np.arange(folds).astype(np.int8 if folds < 128 else np.int32), sizes)
    if seed is None:
        return runs
    labels = np.empty_like(runs)
    labels[_permutation(rows, seed)] = runs
    return labels


def stratified_folds(classes: Indices, folds: int, seed: int | None) -> Indices:
    from sklearn.model_selection import StratifiedKFold

    splitter = StratifiedKFold(folds, shuffle=seed is not None, random_state=seed)
    return _labels(splitter.split(classes, classes), len(classes))


def group_folds(groups: Indices, classes: Indices | None, folds: int, seed: int | None) -> Indices:
    """Matches `GroupKFold` or `StratifiedGroupKFold`. Groups count from 0 in sorted order."""
    if classes is None and seed is not None:
        return plain_folds(int(groups.max()) + 1, folds, seed)[groups]
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    kind = GroupKFold if classes is None else StratifiedGroupKFold
    splitter = kind(folds, shuffle=seed is not None, random_state=seed)
    labels = _labels(splitter.split(groups, classes, groups), len(groups))
    # Balancing the classes can leave a fold with no group at all.
    return (
        labels
        if np.bincount(labels, minlength=folds).all()
        else group_folds(groups, None, folds, seed)
    )


def time_spans(times: Floats | Indices, folds: int) -> Indices:
    """Matches `TimeSeriesSplit` of the rows in time order. Rows of one time share a span.

    There must be more distinct times than folds.
    """
    ordered = np.sort(times)
    starts = _span_starts(ordered, folds)
    if starts[0] == ordered[0] or (starts[1:] == starts[:-1]).any():
        # One time fills a whole span, so share out the times and not the rows.
        starts = _span_starts(np.unique(ordered), folds)
    return np.searchsorted(starts, times, side="right").astype(np.int32)


def _span_starts(ordered: np.ndarray, folds: int) -> np.ndarray:
    size = len(ordered) // (folds + 1)
    return ordered[len(ordered) - folds * size :: size]


def _permutation(rows: int, seed: int) -> Indices:
    order = np.arange(rows, dtype=np.min_scalar_type(rows))
    np.random.RandomState(seed).shuffle(order)
    return order


def _labels(splits: Iterable[tuple[Indices, Indices]], rows: int) -> Indices:
    labels = np.empty(rows, np.int32)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # `rare_class` says so.
        for fold, (_, test) in enumerate(splits):
            labels[test] = fold
    return labels
