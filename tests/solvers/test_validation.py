"""Validation errors equal those of refitting from scratch."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

from solvers.config import FitConfig
from solvers.data.folds import Folds
from solvers.data.rows import Block, Rows, rows_of
from solvers.fitting import fit, out_of_fold
from solvers.quadratic.layouts import plan_for
from tests.solvers.oracles import correlated, exact_ridge, folds_of, in_parts

RECIPES = {
    "lasso": FitConfig("elastic-net", (1.0, 0.3, 0.03)),
    "elastic net": FitConfig("elastic-net", (1.0, 0.3, 0.03), (0.5,), standardize=False),
    "relaxed": FitConfig("elastic-net", (1.0, 0.5), relax=(0.25,)),
    "no intercept": FitConfig("elastic-net", (1.0, 0.1), intercept=False),
    "ridge": FitConfig("ridge", (100.0, 1.0, 1e-3)),
}


def refitted_errors(x, y, weight, config, folds):
    errors = []
    for fold in range(folds.count):
        train, test = (
            np.isin(folds.labels, folds.training(fold)),
            folds.labels == folds.validating(fold),
        )
        present = ~np.isnan(x[train]) * weight[train, None]
        means = (np.nan_to_num(x[train]) * present).sum(axis=0) / present.sum(axis=0)
        filled = np.where(np.isnan(x), means, x)
        rows = rows_of(filled[train], y[train], weight[train])
        models = [fit(rows, replace(config, alphas=(alpha,))) for alpha in config.alphas]
        left = [y[test] - filled[test] @ m.coefficients.T - m.intercepts for m in models]
        errors.append([np.average((r**2).mean(axis=1), weights=weight[test]) for r in left])
    return np.mean(errors, axis=0), np.std(errors, axis=0, ddof=1) / np.sqrt(folds.count)


@pytest.mark.parametrize("config", RECIPES.values(), ids=RECIPES)
@pytest.mark.parametrize("shape", [(80, 9), (40, 300)])
@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize("forward", [False, True])
def test_fold_errors_equal_refits(config, shape, missing, forward):
    random = np.random.default_rng(2)
    x, y = correlated(3, *shape)
    y, weight = (
        np.column_stack([y, x[:, 4] + random.standard_normal(len(y))]),
        random.uniform(0.2, 3, len(y)),
    )
    if missing:
        x[:, :3][random.random((len(x), 3)) < 0.2] = np.nan
    folds = Folds(np.arange(len(y)) * 4 // len(y), 3, True) if forward else folds_of(len(y), 5)
    curve = fit(in_parts(x, y, weight, cuts=(1, 17)), config, folds).curve
    mean, se = refitted_errors(x, y, weight, config, folds)
    np.testing.assert_allclose(curve.mean, mean, rtol=1e-9)
    np.testing.assert_allclose(curve.se, se, rtol=1e-8)


@pytest.mark.parametrize("folds", [5, 11, 16])
@pytest.mark.parametrize("forward", [False, True])
def test_the_leanest_route_gives_the_same_fold_errors(folds, forward):
    x, y = correlated(5, 170, 9)
    x[::7, 2] = np.nan
    labels = np.arange(len(y)) * (folds + forward) // len(y)
    split, config = Folds(labels, folds, forward), replace(RECIPES["lasso"], memory=1)
    rows = in_parts(x, y, cuts=(30, 100))
    assert plan_for(rows, config, split.groups).bundle > 1
    mean, _ = refitted_errors(x, y[:, None], np.ones(len(y)), config, split)
    np.testing.assert_allclose(fit(rows, config, split).curve.mean, mean, rtol=1e-9)


def test_a_near_perfect_fit_keeps_the_digits_of_its_error():
    x, y = correlated(4, 60, 5, noise=1e-6)
    config, folds = FitConfig("ridge", (1e-6, 1e-9)), folds_of(60)
    expected = refitted_errors(x, y[:, None], np.ones(60), config, folds)[0]
    np.testing.assert_allclose(fit(rows_of(x, y), config, folds).curve.mean, expected, rtol=1e-7)


@pytest.mark.parametrize("method", ["elastic-net", "ridge"])
@pytest.mark.parametrize("kind", ["plain", "gaps", "category", "far from zero", "no intercept"])
@pytest.mark.parametrize("forward", [False, True])
def test_a_near_perfect_path_reads_the_rows_once_more_for_all_its_errors(method, kind, forward):
    random = np.random.default_rng(6)
    numbers, levels = random.standard_normal((600, 5)), np.eye(3)[random.integers(3, size=600)]
    x = np.hstack([numbers, levels]) if kind == "category" else numbers
    truth, weight = random.standard_normal((x.shape[1], 2)), random.uniform(0.2, 3, 600)
    truth[0] = 0.0
    y = x @ truth + 1e-6 * random.standard_normal((600, 2))
    x[:, 0] += 1.7e9 * (kind == "far from zero")
    if kind == "gaps":
        x[::7, 0] = np.nan
    block, reads = Block(x, y, weight), []
    if kind == "category":
        block = Block(numbers, y, weight, sp.csr_array(levels))
    rows = Rows([lambda: reads.append(1) or block], [600], 5, x.shape[1] - 5, 2)
    rows = replace(rows, categories=[slice(5, 8)] * (kind == "category"))
    alphas = (1.0, 1e-2, 1e-4) if method == "ridge" else (1e-2, 1e-5, 1e-7, 1e-9)
    config = FitConfig(method, alphas, intercept=kind != "no intercept")
    folds = Folds(np.arange(600) // 150, 3, True) if forward else folds_of(600, 5)

    found = fit(rows, config, folds)

    assert len(reads) == 2
    x[:, 0] -= 1.7e9 * (kind == "far from zero")
    expected = refitted_errors(x, y, weight, config, folds)[0]
    np.testing.assert_allclose(found.curve.mean, expected, rtol=1e-8)
    assert found.error == pytest.approx(1e-12, rel=0.2, abs=0)


@pytest.mark.parametrize("shape", [(14, 4), (7, 10), (6, 210)])
@pytest.mark.parametrize("alphas", [(30.0, 0.1), (3.0, 1e-16)])
def test_leave_one_out_equals_exact_refits(shape, alphas):
    x, y = correlated(5, *shape)
    if shape[1] > 200:  # Wide enough for the kernel, yet quick for the oracle.
        x[:, 10:] = 0.0
    x[:, 0] = np.arange(len(y)) == 2  # This row has leverage 1.
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    config, rows, x = (
        FitConfig("ridge", alphas, standardize=False),
        rows_of(x, y, weight),
        x[:, :10],
    )
    model = fit(rows, config, "loo")
    for alpha, error in zip(alphas, model.curve.mean, strict=True):
        held_out = []
        for row in range(len(y)):
            rest = np.arange(len(y)) != row
            held_out.append(
                exact_ridge(x[rest], y[rest], alpha, weight=weight[rest]) @ np.r_[1, x[row]]
            )
        assert error == pytest.approx(np.average((y - held_out) ** 2, weights=weight), rel=1e-9)
        if alpha == model.alpha:
            np.testing.assert_allclose(
                out_of_fold(rows, config, model, "loo")[:, 0], held_out, rtol=1e-8
            )


@pytest.mark.parametrize(
    "method", ["elastic-net", "ridge", "ols", "lars", "forward-selection", "forward-stagewise"]
)
def test_out_of_fold_predictions_give_the_chosen_error(method):
    x, y = correlated(6, 80, 7)
    rows, folds, config = in_parts(x, y, cuts=(30,)), folds_of(80), FitConfig(method, 20)
    model = fit(rows, config, folds)
    error = np.mean((out_of_fold(rows, config, model, folds)[:, 0] - y) ** 2)
    assert error == pytest.approx(model.curve.mean[model.selected], rel=1e-9)


@pytest.mark.parametrize("levels", [6, 2600])
def test_a_level_unseen_in_a_fold_contributes_the_training_average(levels):
    random = np.random.default_rng(7)
    codes = np.r_[levels - 1, random.integers(0, 5, 59)]
    dummies = sp.csr_array((np.ones(60), codes, np.arange(61)), (60, levels))
    x = random.standard_normal((60, 1))
    y, folds, config = (
        x[:, 0] + codes % 5 + random.standard_normal(60),
        folds_of(60),
        FitConfig("elastic-net", (0.05,), (0.5,)),
    )
    rows = in_parts(x, y, sparse=dummies, categories=[slice(1, 1 + levels)])
    train = folds.labels != folds.labels[0]
    alone = fit(rows.selected(train), config)
    average = np.r_[x[0], dummies[train].mean(axis=0)] @ alone.coefficients[0] + alone.intercepts[0]
    assert out_of_fold(rows, config, fit(rows, config), folds)[0, 0] == pytest.approx(
        average, rel=1e-8
    )


def test_one_standard_error_takes_the_largest_alpha_within_it():
    x, y = correlated(8, 100, 12, noise=3)
    model = fit(rows_of(x, y), FitConfig("elastic-net", rule="1se"), folds_of(100))
    best = model.curve.mean.argmin()
    within = model.curve.mean <= model.curve.mean[best] + model.curve.se[best]
    assert model.selected == within.argmax() < best


@pytest.mark.parametrize(("method", "noise"), [("elastic-net", 1e-4), ("ridge", 1e-5)])
def test_an_automatic_grid_widens_while_that_helps(method, noise):
    x, y = correlated(9, 100, 12, noise=noise)
    model = fit(rows_of(x, y), FitConfig(method), folds_of(100))
    assert len(model.path.alphas) > 100
    assert (np.diff(model.path.alphas) < 0).all()
    assert model.curve.mean[model.selected] < 2 * noise**2 < model.curve.mean[99]


def test_a_listed_grid_is_used_as_given_and_says_when_its_edge_wins():
    x, y = correlated(9, 100, 12, noise=1e-3)
    model = fit(rows_of(x, y), FitConfig("elastic-net", (0.1, 1.0)), folds_of(100))
    assert (model.path.alphas.tolist(), model.on_edge) == ([1.0, 0.1], True)


@pytest.mark.parametrize("method", ["elastic-net", "ridge", "ols"])
@pytest.mark.parametrize("cuts", [(1,), (7, 8, 150), tuple(range(10, 300, 10))])
def test_the_partitioning_does_not_matter_even_with_large_offsets(method, cuts):
    random = np.random.default_rng(10)
    x, y = correlated(10, 300, 5)
    x += [1.7e9, 0, 1e12, 0, -5e6]
    x[:20, 2] = x[random.random(300) < 0.1, 0] = np.nan
    dummies = sp.csr_array((np.ones(300), np.sort(random.integers(0, 4, 300)), np.arange(301)))
    whole, parted = (
        fit(in_parts(x, y + 1e8, sparse=dummies, cuts=own), FitConfig(method, 10), folds_of(300))
        for own in ((), cuts)
    )
    np.testing.assert_allclose(parted.curve.mean, whole.curve.mean, rtol=1e-10)
    np.testing.assert_allclose(parted.coefficients, whole.coefficients, rtol=1e-9, atol=1e-12)
