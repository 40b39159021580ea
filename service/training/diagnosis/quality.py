"""Warnings about the fit as a whole."""

from collections.abc import Iterator

import numpy as np

from api_schemas.metrics import ClassifierMetrics, Metrics
from api_schemas.models import ModelMetrics
from api_schemas.notices import Notice
from service.training.fitted import Fitted

# Errors here are shares of the target's variance, so that predicting the mean scores 1.
_NO_BETTER = 0.99
_WIDE_GAP, _WIDE_RATIO = 0.1, 1.5


def solver_faults(fitted: Fitted) -> Iterator[Notice]:
    fit = fitted.fit
    if not fit.converged:
        mend = "Raise `max_iter`, or remove it"
        if fitted.problem.recipe.max_iter is None:
            mend = "The terms are nearly dependent: centre large values, or exclude some"
        message = (
            f"The solver stopped short of the optimum, at a KKT residual of "
            f"{fit.kkt_residual:.1e}. {mend}."
        )
        yield Notice(code="not_converged", message=message)
    if fit.on_edge:
        message = (
            f"The best alpha, {fit.alpha:g}, is at an end of `alphas`, so a better one may lie "
            "beyond. Extend the list, or remove it for an automatic grid."
        )
        yield Notice(code="alpha_on_edge", message=message)


def generalisation(fitted: Fitted, metrics: ModelMetrics) -> Iterator[Notice]:
    outputs = fitted.problem.target.outputs
    spreads = fitted.fit.summary.deviations[-len(outputs) :]
    for place in np.flatnonzero(spreads == 0):
        name = outputs[place]
        message = f'The target "{name}" is the same in every training row: nothing can be learnt.'
        yield Notice(code="constant_target", column=name, message=message)
    if not spreads.any():
        return
    classifier = fitted.problem.target.classes is not None
    checks = _errors(fitted, metrics, float(np.mean(spreads**2)))
    for where, _, error in checks:
        if error >= _NO_BETTER:
            baseline = "the commonest class" if classifier else "the mean"
            message = (
                f"{where}, the model does no better than to predict {baseline} (its error is "
                f"{error:.0%} of that). Try other features, `polynomial` or a different alpha."
            )
            yield Notice(code="no_better_than_mean", message=message)
            break
    for where, train, error in checks:
        if error - train > _WIDE_GAP and error > _WIDE_RATIO * train:
            message = (
                f"{where}, the error is {error:.0%} of a constant prediction's, against "
                f"{train:.0%} in training. Expect the larger figure. More rows, fewer features or "
                "a stronger penalty would narrow the gap."
            )
            yield Notice(code="overfit", message=message)
            break


def _errors(
    fitted: Fitted, metrics: ModelMetrics, variance: float
) -> list[tuple[str, float, float]]:
    """Each check that was made: where, the training error, and the error there."""
    fit, checks = fitted.fit, []
    train = _unexplained(fitted, metrics.train)
    if metrics.holdout is not None:
        checks.append(("On the holdout", train, _unexplained(fitted, metrics.holdout)))
    if metrics.cv and metrics.cv.mse is not None:
        errors = np.array([fit.error, metrics.cv.mse]) / variance
        checks.append(("In cross-validation", errors[0], errors[1]))
    if not checks:
        # As in adjusted R², so that fitting noise earns nothing.
        rows = fitted.problem.rows.count
        spare = rows - fit.degrees_of_freedom
        if spare < 1:
            return checks
        adjusted = train * (rows - 1) / spare
        checks.append(("On the training rows", adjusted, adjusted))
    return checks


def _unexplained(fitted: Fitted, metrics: Metrics) -> float:
    """The error over that of the best constant; NaN if undefined."""
    problem = fitted.problem
    if problem.classes is not None and isinstance(metrics, ClassifierMetrics):
        if getattr(problem.spec, "class_weight", None) or metrics.accuracy is None:
            return np.nan  # Class weights give up accuracy on purpose.
        sizes = np.bincount(problem.classes, problem.weights)
        return float((1 - metrics.accuracy) / (1 - sizes.max() / sizes.sum()))
    r2 = (metrics.transformed or metrics).r2
    return np.nan if r2 is None else 1 - r2
