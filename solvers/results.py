"""What the solvers give back. Coefficients are in the data's own units."""

from dataclasses import dataclass

import numpy as np

from solvers.arrays import Floats, Indices


@dataclass(frozen=True)
class Points:
    """Places on a path. Forward selection and forward stagewise go by step, the rest by alpha."""

    alphas: Floats
    l1_ratio: float = 1.0
    steps: Indices | None = None


@dataclass(frozen=True)
class Path:
    """Models from the most penalised to the least.

    For the stepwise methods a point is a step or a knot, and its alpha the lowest that the largest
    gradient has been so far.
    """

    alphas: Floats  # (points,)
    terms: Indices  # those that are not zero along the whole path, ascending
    coefficients: Floats  # (points, outputs, len(terms))
    intercepts: Floats  # (points, outputs)
    errors: Floats  # (points,) mean squared error on the training rows
    kkt_residuals: Floats  # (points,)
    events: tuple[tuple[int, bool], ...] = ()  # (term, True as it enters or False as it drops)

    def through(self, fit: "Fit", point: int) -> "Path":
        """Overwrites one point with the model that was refined there, so that the two agree."""
        self.coefficients[point] = fit.coefficients[:, self.terms]
        self.intercepts[point] = fit.intercepts
        return self


@dataclass(frozen=True)
class ValidationCurve:
    """Validation error along a path: weighted mean squared error, averaged over the outputs."""

    mean: Floats  # (points,)
    se: Floats  # (points,)


@dataclass(frozen=True)
class Summary:
    """The training rows in brief: the terms first, then the outputs."""

    weight: float
    means: Floats  # weighted, over the values present; a missing value stands for this
    deviations: Floats  # weighted population standard deviations; exactly 0 where constant
    target_correlations: Floats  # (terms, outputs); 0 where either is constant
    correlations: Floats | None  # (terms, terms), where the solver had the Gram matrix


@dataclass(frozen=True)
class Fit:
    coefficients: Floats  # (outputs, terms)
    intercepts: Floats  # (outputs,)
    alpha: float | None  # None for OLS, forward selection and forward stagewise
    l1_ratio: float
    relax: float
    kkt_residual: float
    converged: bool  # False where `max_iter` stopped the solver short
    degrees_of_freedom: float  # effective, with the intercept; the mean over the outputs
    summary: Summary
    rank: int | None = None  # OLS: of the terms, without the intercept
    condition: float | None = None  # OLS: of the equilibrated terms
    path: Path | None = None  # where the fit chose among points or took steps, if within its limit
    path_alphas: Floats | None = None  # those of `path`, which are kept even where it is left out
    selected: int | None = None  # the chosen point of `path`
    curve: ValidationCurve | None = None  # along `path`, where there was validation
    error: float | None = None  # the mean squared error on the training rows, at that point
    loss_beside_metric: tuple[float, float] | None = None  # where `curve` is not of the loss
    on_edge: bool = False  # the best alpha is the first or last of a list that the caller gave
    # An additive model has these. `held_out` is not stored, and is NaN where no fold held a row.
    term_errors: Floats | None = None  # (outputs, terms) posterior standard deviations
    held_out: Floats | None = None  # (rows, outputs) scores, without offsets

    @property
    def cv_loss(self) -> tuple[float, float] | None:
        """The folds' mean loss at the chosen point and its standard error, if there were folds."""
        if self.curve is None or self.loss_beside_metric:
            return self.loss_beside_metric
        return self.curve.mean[self.selected or 0], self.curve.se[self.selected or 0]

    @property
    def point(self) -> Points:
        """Where this model lies on its path, so that it can be refitted to other rows."""
        return Points(np.array([self.alpha or 0.0]), self.l1_ratio, np.array([self.selected or 0]))


@dataclass(frozen=True)
class Likelihood:
    """Each array has one value an output, or one in all where the outputs are fitted together."""

    deviance: Floats  # Σw·d, which for squared error is Σw·r²
    null_deviance: Floats  # of the model with no terms
    log_likelihood: Floats  # NaN where the loss belongs to no distribution
