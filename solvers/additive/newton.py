"""Takes a fit whose penalties are chosen to its exact optimum, and certifies it."""

import numpy as np
import scipy  # It loads `optimize` on first use, so an idle worker does without it.
from scipy.linalg import solve_triangular
from scipy.sparse.linalg import LinearOperator, cg

from solvers.additive.bases import Hats
from solvers.additive.smoothing import Smoother, cholesky, solve
from solvers.arrays import Floats

MOST_STEPS, MOST_PRODUCTS = 40, 50


def converge(fit: Smoother, tolerance: float) -> float:
    """Minimise the penalised loss under the monotone constraints, and give the KKT residual.

    That is the Lagrangian's largest derivative, relative to the loss's largest in the null model.
    """
    design, likelihood, penalties = fit.design, fit.likelihood, fit.penalties
    null_scores = likelihood.derivatives(np.zeros_like(fit.eta))[0]
    scale = max(np.abs(design.correlate(null_scores)).max(), np.linalg.norm(null_scores)) or 1.0
    constraints = _constraints(fit)
    factors = [cholesky(fit.grams[output], row) for output, row in enumerate(penalties)]
    if len(constraints):  # Steps stay feasible from a feasible start.
        fit.coordinates[:], fit.eta[:] = 0.0, 0.0
    for _ in range(MOST_STEPS):
        scores, curvature = likelihood.derivatives(fit.eta)
        gradient = design.correlate(scores) + penalties * fit.coordinates
        if len(constraints):
            factor = cholesky(fit.gram(0, curvature[0]), penalties[0])
            multipliers = _multipliers(factor, constraints, fit.coordinates[0], gradient[0])
            gradient -= multipliers @ constraints
            slack = constraints @ fit.coordinates[0]
            residual = max(np.abs(gradient).max(), np.abs(multipliers * slack).max()) / scale
            residual = max(residual, -slack.min())
        else:
            residual = np.abs(gradient).max() / scale
        if residual <= tolerance:
            break
        if len(constraints):
            fit.move(-solve(factor, gradient[0])[None])
        elif likelihood.family is None:
            fit.move(-solve(factors[0], gradient[0])[None])
        else:
            accuracy = min(0.1, max(residual, 0.3 * tolerance / residual))
            fit.move(_newton_step(fit, factors, gradient, accuracy))
    return float(residual)


def _newton_step(fit: Smoother, factors: list[Floats], gradient: Floats, accuracy: float) -> Floats:
    """Conjugate gradients on the exact Hessian, preconditioned by each output's earlier one."""
    hessian, penalties = fit.likelihood.hessian_at(fit.eta), fit.penalties

    def multiply(flat: Floats) -> Floats:
        step = flat.reshape(gradient.shape)
        return fit.design.correlate(hessian(fit.design.predict(step))) + penalties * step

    def precondition(flat: Floats) -> Floats:
        return np.concatenate(list(map(solve, factors, flat.reshape(gradient.shape))))

    shape = (gradient.size, gradient.size)
    step, _ = cg(
        LinearOperator(shape, multiply, dtype=float),
        -gradient.ravel(),
        rtol=accuracy,
        maxiter=MOST_PRODUCTS,
        M=LinearOperator(shape, precondition, dtype=float),
    )
    return step.reshape(gradient.shape)


def _constraints(fit: Smoother) -> Floats:
    """The matrix C for which C·u ≥ 0 says that every monotone curve is so."""
    design, rows = fit.design, [np.zeros((0, fit.design.size))]
    for block, span in zip(design.blocks, design.spans, strict=True):
        match block.bases:
            case [Hats(feature)] if sign := design.terms.sample.features[feature].monotone:
                rows.append(np.zeros((len(block.shapes) - 1, design.size)))
                rows[-1][:, span] = sign * np.diff(block.shapes, axis=0)
    return np.vstack(rows)


def _multipliers(factor: Floats, constraints: Floats, start: Floats, gradient: Floats) -> Floats:
    """The Lagrange multipliers of a Newton step: its dual is non-negative least squares."""
    whitened = solve_triangular(factor, constraints.T, lower=True)
    target = solve_triangular(factor, gradient, lower=True) - factor.T @ start
    return scipy.optimize.nnls(whitened, target, maxiter=30 * len(constraints))[0]
