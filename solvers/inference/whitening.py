"""The change of basis under which some weighted rows' terms are uncorrelated, with variance 1."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from solvers.arrays import Floats, Mask
from solvers.config import FitConfig
from solvers.data.rows import Block, Rows
from solvers.data.scaling import Scaling
from solvers.errors import Unsolvable
from solvers.quadratic.fold_problems import make_problems
from solvers.quadratic.problem import SparseProblem
from solvers.quadratic.rank_revealing import RankRevealingFactor, factorise
from solvers.threads import serial_blas

# A linear map of arrays that have a row for the intercept and then one a term.
Basis = Callable[[Floats], Floats]

_MOST_TERMS_FOR_SVD = 500  # Past it, the condition number is the factor's estimate.


@dataclass(frozen=True, eq=False)
class Whitening:
    """It gives square roots of covariances, which lose no digits under a change of basis."""

    scaling: Scaling
    factor: RankRevealingFactor
    whiten: Floats  # (terms, rank): `(x − centre) @ whiten` has the identity as its mean square

    @property
    def centre(self) -> Floats:
        return self.scaling.means[: self.scaling.terms] * self.scaling.intercept

    @property
    def size(self) -> int:
        """The number of coefficients that the rows determine, with the intercept."""
        return len(self.factor.basic) + self.scaling.intercept

    def columns(self, block: Block) -> Floats:
        """(rows, rank + 1): the whitened terms, and last the intercept's column."""
        terms = self.scaling.centred_product(block, np.arange(self.scaling.terms), self.whiten)
        return np.column_stack([terms, np.full(len(terms), float(self.scaling.intercept))])

    def root(self) -> Floats:
        """(1 + terms, rank + 1): from the coefficients of `columns` to the model's."""
        root = np.zeros((1 + len(self.whiten), self.whiten.shape[1] + 1))
        root[1:, :-1] = self.whiten
        root[0] = np.append(-self.centre @ self.whiten, float(self.scaling.intercept))
        return root

    def unit_root(self, basis: Basis) -> tuple[Floats, Floats]:
        """The root after `basis` with rows of length 1, and lengths whose squares may overflow."""
        root = basis(self.root())
        largest = np.maximum(root.max(axis=1), -root.min(axis=1))
        root /= np.where(largest > 0, largest, 1.0)[:, None]
        lengths = np.sqrt(np.einsum("ij,ij->i", root, root))
        root /= np.maximum(lengths, 1.0)[:, None]
        return root, largest * lengths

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

    def estimable(self) -> Mask:
        """Whether the rows determine the intercept, and then each term's coefficient."""
        factor, terms = self.factor, np.zeros(self.scaling.terms, bool)
        terms[factor.basic] = ~factor.null.any(axis=1)
        # The intercept is estimable if every dependency holds at zero as it does in the data.
        offsets = self.centre / self.scaling.norm
        drift = offsets[factor.dependent] - offsets[factor.basic] @ factor.null
        anchored = np.abs(drift).max(initial=0.0) <= 1e-9 * (1 + np.abs(offsets).max(initial=0.0))
        return np.append(self.scaling.intercept and anchored, terms)

    def inflation_factors(self) -> Floats:
        """Each term's variance inflation factor, or NaN where it is not estimable."""
        equilibrated = self.whiten * self.scaling.norm[:, None]
        squares = np.einsum("ij,ij->i", equilibrated, equilibrated)
        return np.where(self.estimable()[1:], squares, np.nan)

    def condition(self) -> float:
        if 0 < len(self.factor.basic) <= _MOST_TERMS_FOR_SVD:
            return float(np.linalg.cond(self.factor.upper))
        return self.factor.condition


def whitening_of(rows: Rows, config: FitConfig) -> Whitening:
    plain = FitConfig(
        "ols", standardize=config.standardize, intercept=config.intercept, memory=config.memory
    )
    problem = make_problems(rows, plain).whole
    if isinstance(problem, SparseProblem):
        raise Unsolvable(
            "This model has too many sparse terms for standard errors. Use fewer features or "
            "levels."
        )
    scaling = problem.scaling
    with serial_blas():  # The threads of these routines spend longer waiting than working.
        factor = factorise(problem, scaling.varying)
        inverse = lapack.dtrtri(factor.upper)[0] if len(factor.basic) else np.empty((0, 0))
    whiten = factor.shortest(inverse, scaling.penalty_scale)
    whiten /= scaling.norm[:, None]
    return Whitening(scaling, factor, whiten)
