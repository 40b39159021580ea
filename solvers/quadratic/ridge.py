"""Ridge at every alpha from one decomposition."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from solvers.arrays import EPSILON, Floats, Indices
from solvers.errors import Unsolvable
from solvers.linalg.triangular import upper_part
from solvers.quadratic.problem import Problem, RowProblem, SparseProblem
from solvers.quadratic.rank_revealing import factorise

SAFE_CONDITION = 1e8  # of the penalised Gram matrix
MAX_SPARSE_KERNEL = 4000  # rows


@dataclass(frozen=True)
class Spectrum:
    """Under `strength·Σ weights·b²/2`, b is `expand(projections/(values + strength))`."""

    terms: int
    values: Floats
    projections: Floats  # (outputs, values)
    expand: Callable[[Floats], Floats]  # one model a row
    noise: float  # the error in a leverage
    basis: Floats | None = None  # `expand` as a matrix, where rows are scored one block at a time
    left: Floats | None = None  # the kernel's eigenvectors, where there are few rows
    from_factor: bool = False  # the quick route was too ill-conditioned

    def solve(self, strengths: Floats) -> Floats:
        """Coefficients of shape (points, outputs, terms)."""
        shrunk = self.projections / (self.values + strengths[:, None, None])
        b = self.expand(shrunk.reshape(len(strengths) * len(self.projections), len(self.values)))
        return b.reshape(*shrunk.shape[:2], b.shape[1])

    def degrees_of_freedom(self, strength: float) -> float:
        return float(np.sum(self.values / (self.values + strength)))


@dataclass(frozen=True)
class PenalisedFactor:
    """`(G + diag(ridge))⁻¹ = inverse·inverseᵀ` on `terms`: the cheap way to one alpha."""

    terms: Indices  # those that do not depend on others
    inverse: Floats
    size: float  # the trace of the hat matrix
    is_safe: bool  # no term was left out, and a solve keeps nine digits

    def solve(self, linear: Floats) -> Floats:
        b = np.zeros(linear.shape)
        b[:, self.terms] = linear[:, self.terms] @ self.inverse @ self.inverse.T
        return b


def factor_penalised(problem: Problem, terms: Indices, ridge: Floats) -> PenalisedFactor:
    gram, scale = problem.gram(terms), 1.0 / np.sqrt(1.0 + ridge)
    if ridge.any():
        gram *= scale
        gram *= scale[:, None]
    np.fill_diagonal(gram, 1.0)
    upper, order, rank, _ = lapack.dpstrf(gram.T, tol=1e-15, overwrite_a=True)
    order = order[:rank] - 1
    inverse = lapack.dtrtri(upper_part(upper, rank), overwrite_c=True)[0]
    inflation = np.einsum("ij,ij->i", inverse, inverse)
    size = rank - float(inflation @ (ridge / (1.0 + ridge))[order])
    inverse *= scale[order, None]
    return PenalisedFactor(
        terms[order], inverse, max(size, 0.0), rank == len(terms) and inflation.sum() < 1e7
    )


def has_spectrum(problem: Problem) -> bool:
    return not isinstance(problem, SparseProblem) or problem.count <= MAX_SPARSE_KERNEL


def decompose(problem: Problem, weights: Floats, strengths: Floats) -> Spectrum:
    """A spectrum that is accurate over the range of `strengths`."""
    quick = quick_spectrum(problem, weights, strengths.min())
    return quick or _from_factor(problem, weights, strengths.max())


def quick_spectrum(problem: Problem, weights: Floats, least: float) -> Spectrum | None:
    """Takes a symmetric eigendecomposition, unless that would lose the small eigenvalues."""
    varying = problem.scaling.varying
    if not len(varying) or not weights[varying].all():
        return None
    spectrum = (kernel_spectrum if isinstance(problem, RowProblem) else _from_gram)(
        problem, weights
    )
    values = spectrum.values
    return (
        spectrum
        if len(values) and values[-1] + least < SAFE_CONDITION * (values[0] + least)
        else None
    )


def _from_gram(problem: Problem, weights: Floats) -> Spectrum:
    varying = problem.scaling.varying
    inverse = 1.0 / np.sqrt(weights[varying])
    values, vectors = np.linalg.eigh(problem.gram(varying) * np.outer(inverse, inverse))
    basis = np.zeros((problem.terms, len(varying)))
    basis[varying] = vectors * inverse[:, None]
    values = np.maximum(values, 0.0)
    noise = EPSILON * values[-1] / max(values[0], values[-1] / SAFE_CONDITION)
    return Spectrum(
        problem.terms, values, problem.linear @ basis, lambda w: w @ basis.T, noise, basis
    )


def kernel_spectrum(problem: Problem, weights: Floats) -> Spectrum:
    assert isinstance(problem, RowProblem)
    inverse = np.divide(1.0, weights, np.ones(len(weights)), where=weights > 0)
    kernel, kept = problem.kernel(inverse), problem.count - problem.scaling.intercept
    if problem.scaling.intercept:
        # Centring leaves a null direction. Lifted above all the others, it is cut off cleanly.
        kernel += np.outer(problem.roots, problem.roots * 2 * np.abs(kernel).sum(axis=0).max())
    values, vectors = np.linalg.eigh(kernel)
    left = vectors[:, :kept]

    def expand(shrunk: Floats) -> Floats:
        b = problem.transposed_product(shrunk @ left.T)
        return np.multiply(b, inverse, out=b)

    return Spectrum(
        problem.terms, np.maximum(values[:kept], 0.0), problem.y @ left, expand, 0.0, left=left
    )


def _from_factor(problem: Problem, weights: Floats, strongest: float) -> Spectrum:
    """Takes the singular values of G's factor, with the rank decided on equilibrated terms."""
    varying = problem.scaling.varying
    if isinstance(problem, SparseProblem) and problem.count * len(varying) > 2**25:
        raise Unsolvable(
            "Ridge on this sparse data is too ill-conditioned to solve exactly. Use larger alphas, "
            "and penalty factors above 0."
        )
    factor = factorise(problem, varying)
    basis, values, projections = (
        np.zeros((problem.terms, len(factor.basic))),
        np.empty(0),
        factor.rotated,
    )
    if len(factor.basic):
        scales = np.sqrt(weights)
        # A term with no penalty gets one too slight to register.
        scales[scales == 0] = max(
            1e-20 * scales[scales > 0].min(initial=(1 + strongest) ** -0.5), 1e-145
        )
        matrix = factor.upper / scales[factor.basic]
        dependencies = factor.dependencies(scales) if len(factor.dependent) else None
        if dependencies:
            matrix[:, dependencies.places] = factor.upper[:, dependencies.places] @ dependencies.mix
        left, singular, right = _svd(
            matrix, graded=scales[varying].max() > 100 * scales[varying].min()
        )
        basis[factor.basic] = right / scales[factor.basic, None]
        if dependencies:
            basis[dependencies.terms] = dependencies.spread @ right[dependencies.places]
        values, projections = singular**2, factor.rotated @ left * singular
    return Spectrum(
        problem.terms,
        values,
        projections,
        lambda w: w @ basis.T,
        factor.noise,
        basis,
        from_factor=True,
    )


def _svd(matrix: Floats, graded: bool) -> tuple[Floats, Floats, Floats]:
    """`matrix = left·diag(singular)·rightᵀ`."""
    if not graded:
        left, singular, right = np.linalg.svd(matrix)
        return left, singular, right.T
    # Jacobi's method keeps small singular values exact however the columns are scaled.
    options = {"joba": 0, "jobu": 0, "jobv": 0, "jobr": 0, "jobt": 0, "jobp": 0}
    singular, left, right, work, _, _ = lapack.dgejsv(matrix, **options)
    return left, singular * (work[0] / work[1]), right
