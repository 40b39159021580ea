"""The covariance of least-squares coefficients, as a square root, and the noise that scales it."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.linalg import lapack

from solvers.arrays import EPSILON, Floats
from solvers.config import FitConfig
from solvers.data.rows import Block, Rows
from solvers.data.scaling import Scaling, chunks
from solvers.errors import Unsolvable
from solvers.linalg.rank_revealing import RankRevealingFactor, factorise
from solvers.quadratic.fold_problems import make_problems
from solvers.quadratic.problem import SparseProblem
from solvers.quadratic.refinement import ExtendedResiduals
from solvers.quadratic.squared_errors import residuals
from solvers.results import Fit
from solvers.threads import serial_blas

_RESIDUAL_ROUNDING = 1e-10  # of their size; past it, they are worked out in twice the precision


@dataclass(frozen=True, eq=False)
class Covariance:
    """Roots, unlike covariances, lose no digits under a change of basis."""

    scaling: Scaling
    factor: RankRevealingFactor
    whiten: Floats  # (terms, rank): `(x − centre) @ whiten` has the identity as its mean square
    residuals: "Residuals"
    rss: Floats  # (outputs,) Σw·r²
    residual_df: int

    @property
    def centre(self) -> Floats:
        return self.scaling.means[: self.scaling.terms] * self.scaling.intercept

    def inverse_gram(self) -> Floats:
        """`whiten @ whiten.T`. At full rank, a triangle's product takes a third of the work."""
        if len(self.factor.basic) < self.scaling.terms:
            return self.whiten @ self.whiten.T
        with serial_blas():
            # Its transpose L is lower triangular, and LAPACK gives the lower half of LᵀL.
            triangle = self.whiten[self.factor.basic].T
            half = lapack.dlauum(triangle, lower=1, overwrite_c=1)[0].T
        half[np.diag_indices_from(half)] /= 2
        order = np.argsort(self.factor.basic)
        half = half[order].take(order, axis=1)
        return half + half.T

    @cached_property
    def sigma(self) -> Floats:
        if self.residual_df < 1:
            return np.full(len(self.rss), np.nan)
        return np.sqrt(self.rss / self.residual_df)


@dataclass(frozen=True)
class Residuals:
    """Gives a block's residuals, (rows, outputs). `exact` outputs get twice the precision."""

    scaling: Scaling
    coefficients: Floats
    exact: tuple[int, ...] = ()

    def __call__(self, block: Block) -> Floats:
        scaling, varying = self.scaling, self.scaling.varying
        coefficients = self.coefficients[:, varying]
        found = residuals(scaling, varying, coefficients[None], block)[:, 0]
        for output in self.exact:
            found[:, output] = ExtendedResiduals(
                scaling, output, varying, coefficients[output]
            ).evaluate(block)[0]
        return found

    def mean_squares(self, rows: Rows) -> Floats:
        mean, squares = sum(rows.map(partial(_sums, self)), np.zeros((2, rows.outputs)))
        # Exact residuals are about the rounded means; their own mean belongs to the intercept.
        return np.maximum(squares - self.scaling.intercept * mean**2, 0.0)


def covariance_of(rows: Rows, config: FitConfig, fit: Fit) -> Covariance:
    problem = make_problems(rows, config).whole
    if isinstance(problem, SparseProblem):
        raise Unsolvable(
            "Inference needs the inverse of a matrix too large for this many sparse terms."
        )
    scaling = problem.scaling
    with serial_blas():  # The threads of these routines spend longer waiting than working.
        factor = factorise(problem, scaling.varying)
        rank = len(factor.basic)
        inverse = lapack.dtrtri(factor.upper)[0] if rank else np.empty((0, 0))
    whiten = factor.shortest(inverse, scaling.penalty_scale)
    whiten /= scaling.norm[:, None]

    found = Residuals(scaling, fit.coefficients)
    squares = found.mean_squares(rows)
    rounding = EPSILON * (np.abs(fit.coefficients) @ scaling.norm + scaling.spread[rows.terms :])
    if (doubtful := rounding > _RESIDUAL_ROUNDING * np.sqrt(squares)).any():
        found = Residuals(scaling, fit.coefficients, tuple(np.flatnonzero(doubtful).tolist()))
        squares = found.mean_squares(rows)
    rss, residual_df = squares * scaling.moments.weight, rows.count - rank - config.intercept
    return Covariance(scaling, factor, whiten, found, rss, residual_df)


def _sums(residuals_of: Residuals, block: Block) -> Floats:
    sums = np.zeros((2, block.y.shape[1]))
    for piece in chunks(block, block.dense.shape[1] + block.y.shape[1], 1024):
        share, found = residuals_of.scaling.relative_weights(piece), residuals_of(piece)
        sums += share @ found, share @ found**2
    return sums
