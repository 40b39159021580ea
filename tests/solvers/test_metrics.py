"""Cross-validation by AUC, error rate or absolute error."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special
from sklearn import metrics

from solvers.config import FitConfig
from solvers.data.folds import Folds
from solvers.errors import Unsolvable
from solvers.fitting import fit
from solvers.objectives import metrics as solver_metrics
from solvers.quadratic import layouts
from tests.solvers.family_oracles import drawn, family_named
from tests.solvers.oracles import folds_of

FOLDS = folds_of(600, 3)


def judged(metric, name, test, model):
    eta = test.x @ model.coefficients.T + model.intercepts
    eta += 0 if test.offset is None else test.offset[:, None]
    if name == "multinomial":
        y, mean = test.y, special.softmax(eta, axis=1)
    elif name == "binomial":
        y, mean = np.hstack([1 - test.y, test.y]), special.expit(eta * [-1, 1])
    else:
        y, mean = test.y, np.exp(eta) if name == "poisson" else eta
    if metric == "auc":
        return 1 - metrics.roc_auc_score(y, mean, sample_weight=test.weight)
    if metric == "error":
        return metrics.zero_one_loss(y.argmax(1), mean.argmax(1), sample_weight=test.weight)
    return metrics.mean_absolute_error(y, mean, sample_weight=test.weight)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("name", "metric"),
    [
        *((name, metric) for name in ("binomial", "multinomial") for metric in ("auc", "error")),
        *((name, "mae") for name in ("binomial", "poisson", "gaussian")),
    ],
)
def test_the_curve_is_the_metric_of_each_folds_refit(name, metric, streamed, monkeypatch):
    if streamed:
        monkeypatch.setattr(layouts, "MAX_HELD_CELLS", 0)
        monkeypatch.setattr(solver_metrics, "_RANKED_CELLS", 700)
    sample = drawn("huber", 2, 600, 8) if name == "gaussian" else drawn(name, 1, 600, 8)
    family = None if name == "gaussian" else family_named(name)
    alphas = (5.0, 0.03, 0.01, 0.003)
    config = FitConfig("elastic-net", alphas, family=family, metric=metric)
    found, expected = fit(sample.rows(parts=2), config, FOLDS), []
    for alpha in alphas:
        alone, errors = replace(config, alphas=(alpha,)), []
        for fold in range(3):
            model = fit(sample.take(FOLDS.labels != fold).rows(), alone)
            errors.append(judged(metric, name, sample.take(FOLDS.labels == fold), model))
        expected.append(np.mean(errors))
    assert found.curve.mean == pytest.approx(expected, rel=2e-4)
    assert found.selected == np.argmin(found.curve.mean)
    by_loss = fit(sample.rows(), replace(config, metric="deviance"), FOLDS).curve
    at = found.selected
    assert found.cv_loss == pytest.approx((by_loss.mean[at], by_loss.se[at]), rel=1e-3)


def test_auc_is_refused_where_no_fold_holds_both_classes():
    sample = drawn("binomial", 2, 12, 4)
    config = FitConfig("ridge", (9.0, 1.0), family=family_named("binomial"), metric="auc")
    with pytest.raises(Unsolvable, match="both classes"):
        fit(sample.rows(), config, Folds(np.arange(12), 12))
