"""Finds how uncertain a model's effects are, in the best way that its kind allows."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import special

from service.analysis.effects.decomposition import Component, Decomposition, Values
from service.analysis.model_analysis import ModelAnalysis
from service.training.data import is_unpenalised
from solvers import Floats, Unsolvable, bootstrap_samples, fit, pinned, sampling_of, serial_blas

_FEWEST_DRAWS, _MOST_DRAWS, _FEWEST_ROWS, _MOST_TERMS = 16, 50, 8, 3000


@dataclass(frozen=True)
class Band:
    method: Literal["covariance", "bootstrap"]
    # `root @ root.T` is the coefficients' covariance. A gam has only their standard errors.
    root: Floats
    degrees_of_freedom: float = np.inf

    def half_widths(
        self, parts: Decomposition, component: Component, values: Values, level: float
    ) -> Floats:
        if self.root.ndim == 2:
            errors = np.hypot.reduce(parts.effects(component, values, self.root), axis=1, initial=0)
        else:  # Its coefficients are values at knots, so their errors are interpolated likewise.
            whole = [s for s in component.slices if len(s.varying) == len(s.product.factors)]
            errors = np.sum([s.columns(values) @ self.root[s.product.terms] for s in whole], axis=0)
        return np.abs(errors) * special.stdtrit(self.degrees_of_freedom, (1 + level) / 2)


def band_of(analysis: ModelAnalysis, output: int) -> Band | None:
    data, chosen = analysis.data, analysis.fitted.fit
    if (errors := getattr(chosen, "term_errors", None)) is not None:
        return Band("covariance", errors[output])
    with suppress(Unsolvable):
        if not is_unpenalised(data.spec):
            return _by_bootstrap(analysis, output)
        # Where terms are dependent, the data do not say which of them an effect belongs to.
        if chosen.rank == data.rows.terms <= _MOST_TERMS:
            sampling = sampling_of(data.rows, data.config, chosen)
            spare = np.inf if analysis.family else sampling.residual_df
            return Band("covariance", sampling.root(output)[1:], spare)
    return None


@serial_blas()
def _by_bootstrap(analysis: ModelAnalysis, output: int) -> Band | None:
    """Refits at the model's own point. Refits to a sample vary more, so they are scaled down."""
    sample, config = analysis.sample, pinned(analysis.data.config, analysis.fitted.fit)
    draws = min(int(sample.affordable_fits), _MOST_DRAWS)
    if draws < _FEWEST_DRAWS or sample.rows.count < _FEWEST_ROWS:
        return None
    if config.method == "ridge":  # Its alpha weighs against a sum over the rows, not a mean.
        config = replace(config, alphas=((analysis.fitted.fit.alpha or 0) * sample.fraction,))
    refits = []
    for rows in bootstrap_samples(sample.rows, draws, 0):
        with suppress(Unsolvable):  # A draw may lack a rare class.
            refits.append(fit(rows, config).coefficients[output])
    if len(refits) < _FEWEST_DRAWS:
        return None
    spare, deviations = len(refits) - 1, np.subtract(refits, np.mean(refits, axis=0))
    return Band("bootstrap", deviations.T * np.sqrt(sample.fraction / spare), spare)
