import numpy as np
import pytest
from sklearn import model_selection as sk

from service.training import splitting

SIZES = [(7, 2), (23, 5), (256, 3), (300, 10), (70_001, 7)]


def labels_of(splits, rows):
    labels = np.full(rows, -1)
    for fold, (_, test) in enumerate(splits):
        labels[test] = fold
    return labels


@pytest.mark.parametrize("fraction", [0.1, 0.25, 0.3, 1 / 3, 0.7])
@pytest.mark.parametrize(("rows", "seed"), SIZES)
def test_the_holdout_is_that_of_train_test_split(rows, seed, fraction):
    _, test = sk.train_test_split(np.arange(rows), test_size=fraction, random_state=seed)
    assert np.array_equal(np.flatnonzero(splitting.held_out(rows, fraction, seed)), np.sort(test))


@pytest.mark.parametrize("seed", [None, 0, 2**32 - 1])
@pytest.mark.parametrize(("rows", "folds"), SIZES)
def test_plain_folds_are_those_of_kfold(rows, folds, seed):
    splits = sk.KFold(folds, shuffle=seed is not None, random_state=seed).split(np.arange(rows))
    assert np.array_equal(splitting.plain_folds(rows, folds, seed), labels_of(splits, rows))


@pytest.mark.parametrize("seed", [None, 0, 5])
def test_group_folds_are_those_of_group_kfold(seed):
    names = np.random.default_rng(1).choice(list("qwertyuiopasd"), 200)
    splitter = sk.GroupKFold(4, shuffle=seed is not None, random_state=seed)
    groups = np.unique(names, return_inverse=True)[1]
    expected = labels_of(splitter.split(names, groups=names), 200)
    assert np.array_equal(splitting.group_folds(groups, None, 4, seed), expected)


@pytest.mark.parametrize(("rows", "folds"), SIZES)
def test_spans_of_distinct_times_are_those_of_time_series_split(rows, folds):
    times = np.random.default_rng(0).permutation(rows)
    expected = labels_of(sk.TimeSeriesSplit(folds).split(times), rows) + 1
    assert np.array_equal(splitting.time_spans(times, folds), expected[times])


@pytest.mark.parametrize("counts", [[5] * 11, [90, 1, 1, 1], [1, 1, 1, 90], [2, 50, 3, 4, 1]])
def test_rows_of_one_time_share_a_span_and_no_span_is_empty(counts):
    times = np.repeat(np.arange(len(counts)), counts)
    spans = splitting.time_spans(times, 3)
    assert set(spans) == {0, 1, 2, 3}
    assert np.all(np.diff(spans) >= 0)
    assert all(len(set(spans[times == time])) == 1 for time in set(times))
