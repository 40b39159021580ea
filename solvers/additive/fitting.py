"""Fits an additive model, and validates every choice that it makes."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from solvers.additive.bases import Basis, Hats
from solvers.additive.candidates import MOST_PAIRED_FEATURES, most_terms
from solvers.additive.config import AdditiveConfig, Sample
from solvers.additive.design import Terms
from solvers.additive.likelihood import unit_deviance
from solvers.additive.newton import converge
from solvers.additive.smoothing import Smoother
from solvers.additive.stages import ROUNDS, stages
from solvers.additive.validation import validate_additive
from solvers.arrays import Floats, Indices
from solvers.config import Progress
from solvers.data.folds import Folds
from solvers.families import Family
from solvers.results import ValidationCurve
from solvers.threads import serial_blas

TOLERANCE = 1e-10


@dataclass(frozen=True)
class Effect:
    """A main effect, of one basis, or a pair, whose terms run through its second basis first."""

    bases: tuple[Basis, ...]
    coefficients: Floats  # (outputs, terms)
    errors: Floats  # (outputs, terms), posterior standard deviations
    means: Floats  # (terms,), over the rows
    deviations: Floats


@dataclass(frozen=True)
class AdditiveFit:
    effects: list[Effect]
    intercepts: Floats  # (outputs,)
    family: Family | None  # with its θ, if that was estimated
    kkt_residual: float
    degrees_of_freedom: float  # effective, with the intercept; the mean over the outputs
    deviance: float  # the weighted mean, on the training rows
    validated: ValidationCurve  # of one point: that mean over the held-out rows
    wild_rows: Indices  # whose targets were tamed
    # (outputs, rows): η, with the offset, from models that made every choice without the row.
    # It is NaN for a row that no fold validated.
    held_out: Floats

    def predict(self, sample: Sample) -> Floats:
        """The linear predictor, with the offset."""
        terms = Terms(sample, [(), *(effect.bases for effect in self.effects)])
        parts = [self.intercepts[:, None], *(effect.coefficients for effect in self.effects)]
        return terms.predict(np.hstack(parts)) + sample.offset


def fit_additive(
    sample: Sample,
    config: AdditiveConfig,
    folds: Folds,
    enough: float = np.inf,
    progress: Progress | None = None,
) -> AdditiveFit:
    """The model on all the rows, with as many rounds of pairs as the folds favour.

    Folds are validated in turn until they have held out `enough` rows.
    """
    fits = folds.count_to_hold(enough) + 1
    steps = iter(np.linspace(0, 1, fits * (len(ROUNDS) + 1), endpoint=False).tolist())

    def advance() -> None:
        if progress:
            progress(next(steps))

    rounds, held_out = validate_additive(sample, config, folds, enough, advance)
    with serial_blas():
        for fit in islice(stages(sample, config), rounds + 1):  # noqa: B007
            advance()
        return _finished(fit, converge(fit, TOLERANCE), held_out, fits <= folds.count)


def additive_bytes(rows: int, features: int, outputs: int) -> int:
    """About the most memory that a fit takes, with its sample."""
    by_row = 4 * features + 3 * min(features, MOST_PAIRED_FEATURES) + 16 * outputs
    terms = min(most_terms(outputs), 400 * features, rows * features)
    return 8 * (rows * by_row + (2 + outputs) * terms**2 // 2)


def _validated(
    sample: Sample, family: Family | None, held_out: Floats, fitted: Floats | None
) -> ValidationCurve:
    """Where some folds were not validated, the `fitted` deviances correct for their rows' luck."""
    rows = ~np.isnan(held_out[0])
    weights = sample.weights[rows] / sample.weights[rows].sum()
    deviances = unit_deviance(family, sample.targets[:, rows], held_out[:, rows])
    mean = weights @ deviances
    se = np.linalg.norm(weights * (deviances - mean))
    if fitted is not None and (sampled := weights @ fitted[rows]):
        mean *= np.average(fitted, weights=sample.weights) / sampled
    return ValidationCurve(np.array([mean]), np.array([se]))


def _finished(fit: Smoother, residual: float, held_out: Floats, is_sampled: bool) -> AdditiveFit:
    design, coefficients, covariances = fit.design, fit.coefficients(), fit.covariances()
    sample, family, effects = design.terms.sample, fit.likelihood.family, []
    for at, (block, means) in enumerate(zip(design.blocks, design.terms.shares(), strict=True)):
        span, terms = design.spans[at], design.terms.spans[at]
        shapes, values = block.shapes, coefficients[:, terms]
        variances = np.array([((shapes @ c[span, span]) * shapes).sum(axis=1) for c in covariances])
        if fit.likelihood.is_coupled:  # Each class is taken about the mean of the classes.
            classes = len(variances)
            variances = (1 - 2 / classes) * variances + variances.mean(axis=0) / classes
        match block.bases:
            case [Hats(feature)] if sign := sample.features[feature].monotone:
                values = sign * np.maximum.accumulate(sign * values, axis=1)  # against rounding
        errors = np.sqrt(np.maximum(variances, 0.0)) * fit.likelihood.scale
        deviations = np.sqrt(np.maximum(design.terms.squares(at) - means**2, 0.0))
        effects.append(Effect(block.bases, values, errors, means, deviations))
    eta = design.terms.predict(coefficients) + sample.offset
    deviances = unit_deviance(family, sample.targets, eta)
    return AdditiveFit(
        effects[1:],
        coefficients[:, 0],
        family,
        residual,
        float(fit.freedom.sum(axis=1).mean()),
        float(np.average(deviances, weights=sample.weights)),
        _validated(sample, family, held_out, deviances if is_sampled else None),
        fit.likelihood.wild_rows,
        held_out,
    )
