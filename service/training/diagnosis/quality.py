"""Warns of faults in the fit as a whole."""

from collections.abc import Iterator

import numpy as np

from api_schemas.metrics import ClassifierMetrics
from api_schemas.models import ModelMetrics
from api_schemas.notices import Notice
from service.terms.categorical import label
from service.training.diagnosis.gaps import (
    ROWS_A_COEFFICIENT,
    Check,
    harder_holdout,
    of_classifier_cv,
    of_family_cv,
    of_metrics,
    of_squares,
)
from service.training.fitted import Fitted
from service.wording import listed

# Errors here are shares of the target's variance, so that predicting the mean scores 1.
_NO_BETTER, _NO_BETTER_DEVIANCE = 0.99, 0.9999


def solver_faults(fitted: Fitted) -> Iterator[Notice]:
    fit = fitted.fit
    if not fit.converged:
        advice = "Raise `max_iter`, or remove it"
        if fitted.data.config.max_iter is None:
            advice = "The terms are nearly dependent, so centre large values or exclude some terms"
        message = (
            f"The solver stopped short of the optimum, at a KKT residual of "
            f"{fit.kkt_residual:.1e}. {advice}."
        )
        yield Notice(code="not_converged", message=message)
    if fit.on_edge:
        message = (
            f"The best alpha, {fit.alpha:g}, is at an end of `alphas`, so a better one may lie "
            "beyond. Extend the list, or remove it for an automatic grid."
        )
        yield Notice(code="alpha_on_edge", message=message)


def generalisation(fitted: Fitted, metrics: ModelMetrics) -> Iterator[Notice]:
    outputs = fitted.data.target.outputs
    spreads = fitted.fit.summary.deviations[-len(outputs) :]
    for place in np.flatnonzero(spreads == 0):
        name = outputs[place]
        message = (
            f'The target "{name}" is the same in every training row, so there is nothing to learn.'
        )
        yield Notice(code="constant_target", column=name, message=message)
    if not spreads.any():
        return
    checks = _checks(fitted, metrics, float(np.mean(spreads**2)))
    yield from _no_better(fitted, [check for _, check in checks])
    yield from _never_predicted(fitted, metrics)
    yield from _wide_gap(fitted, metrics, checks)


def _checks(fitted: Fitted, metrics: ModelMetrics, variance: float) -> list[tuple[float, Check]]:
    """Pairs each check with its training error. Cross-validation comes first."""
    data, fit, checks = fitted.data, fitted.fit, []
    rows = data.rows.count
    train = of_metrics("", metrics.train, data).error
    if metrics.cv and data.target.family:
        checks.append((train, of_family_cv("In cross-validation", metrics.cv, metrics.train, data)))
    elif metrics.cv and data.classes is not None:
        checks.append((train, of_classifier_cv("In cross-validation", metrics.cv, data)))
    elif metrics.cv and metrics.cv.mse is not None:
        fitting, error = np.array([fit.error, metrics.cv.mse]) / variance
        checks.append((fitting, of_squares("In cross-validation", error, rows)))
    if metrics.holdout is not None:
        checks.append((train, of_metrics("On the holdout", metrics.holdout, data)))
    if not checks and (spare := rows - fit.degrees_of_freedom) >= 1:
        # As in adjusted R², so that fitting noise earns nothing.
        adjusted = train * (rows - 1) / spare
        checks.append((adjusted, of_squares("On the training rows", adjusted, rows)))
    return checks


def _no_better(fitted: Fitted, checks: list[Check]) -> Iterator[Notice]:
    target = fitted.data.target
    # Rare events leave most of the deviance to chance, however much the features matter.
    least = _NO_BETTER_DEVIANCE if target.family and not target.classes else _NO_BETTER
    if target.is_survival and checks:  # Noise ranks the rows a little better than half, by luck.
        least = 1 - checks[0].log_se
    if check := next((check for check in checks if check.error >= least), None):
        baseline, error = "the mean", "error"
        if target.classes is not None:
            baseline, error = "each class's share of the rows", "log loss"
        elif target.family:
            baseline, error = "a constant", "discordance" if target.is_survival else "deviance"
        alternative = "or more rows" if fitted.data.spec.type == "gam" else "or `splines`"
        message = (
            f"{check.where}, the model does little or no better than predicting {baseline}: its "
            f"{error} is {check.error:.0%} as large. For better predictions, try other features, "
            f"{alternative}."
        )
        yield Notice(code="no_better_than_mean", message=message)


def _never_predicted(fitted: Fitted, metrics: ModelMetrics) -> Iterator[Notice]:
    if not isinstance(train := metrics.train, ClassifierMetrics):
        return
    if missed := [label(each.label) for each in train.per_class if each.precision is None]:
        advice = "Set a `threshold` or" if len(train.classes) == 2 else "Set"
        message = (
            f"The model gives no training row the label {listed(missed)}, though `probabilities` "
            f"may still rank the rows well. {advice} a `class_weight` that reflects what a miss "
            "costs."
        )
        column = fitted.data.target.names[0]
        yield Notice(code="class_never_predicted", column=column, message=message)


def _wide_gap(
    fitted: Fitted, metrics: ModelMetrics, checks: list[tuple[float, Check]]
) -> Iterator[Notice]:
    """A hard holdout shows overfitting only where the model had the freedom to overfit."""
    wide = [check.is_well_above(train) for train, check in checks]
    counts = fitted.data.selection.counts
    crowded = counts.train < ROWS_A_COEFFICIENT * fitted.fit.degrees_of_freedom
    if any(wide) and wide[0] and (metrics.cv or crowded):
        train, check = checks[0]
        message = (
            f"{check.where}, the model's error is {check.error:.0%} of a constant prediction's, "
            f"but in training it is only {train:.0%}. Expect the larger figure on new rows. More "
            "rows or fewer features would narrow the gap."
        )
        yield Notice(code="overfit", message=message)
    elif any(wide):
        yield Notice(code="harder_holdout", message=harder_holdout(counts.holdout))
