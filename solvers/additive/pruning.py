"""Drops the blocks of an additive model that do not help, by backward elimination."""

import numpy as np
from scipy.linalg import blas, solve_triangular

from solvers.additive.smoothing import Smoother
from solvers.arrays import Floats

NEGLIGIBLE = 0.1  # degrees of freedom
NEGLIGIBLE_SHARE = 0.05  # of all the degrees of freedom
LEAST_EVIDENCE = -0.3  # a log Bayes factor


def prune(fit: Smoother) -> None:
    """Drop each block whose Bayes factor is against it, and each component that is penalised flat.

    The others take up what a dropped block explained, so that one of two twins always stays.
    """
    design, coordinates = fit.design, fit.coordinates.copy()
    covariances = fit.covariances()
    # In a wide table each component has little freedom, and yet together they make the fit.
    freedom, each = fit.component_freedom().max(axis=0), fit.freedom.max(axis=0)
    order = np.argsort(freedom)
    spared = freedom[order][np.argmax(each[order].cumsum() > NEGLIGIBLE_SHARE * each.sum())]
    kept = freedom >= min(NEGLIGIBLE, spared)

    def evidence(span: slice) -> float:
        total = 0.0
        for u, variances, covariance in zip(coordinates, fit.variances, covariances, strict=True):
            root = _root(covariance, span)
            score = solve_triangular(root, u[span], lower=True, check_finite=False)
            total += score @ score + np.log(root.diagonal() ** 2 / variances[span]).sum()
        return total / 2

    doubtful = []
    for block, span in zip(design.blocks, design.spans, strict=True):
        if block.required:
            kept[span] = True
        elif kept[span].any() and (found := evidence(span)) < LEAST_EVIDENCE:
            doubtful.append((found, span))
    for _, span in sorted(doubtful, key=lambda entry: entry[0]):
        if evidence(span) < LEAST_EVIDENCE:
            kept[span] = False
            for u, covariance in zip(coordinates, covariances, strict=True):
                root = _root(covariance, span)
                links = solve_triangular(
                    root, covariance[:, span].T, lower=True, check_finite=False
                )
                u -= solve_triangular(root, u[span], lower=True, check_finite=False) @ links
                blas.dgemm(-1.0, links, links, 1.0, covariance, trans_a=True, overwrite_c=True)
    if not kept.all():
        fit.keep(kept, coordinates)


def _root(covariance: Floats, span: slice) -> Floats:
    block = covariance[span, span]
    return np.asarray(np.linalg.cholesky(block + np.diag(1e-9 * block.diagonal())), float)
