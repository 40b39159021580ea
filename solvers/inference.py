"""The sampling theory of ordinary least squares."""

from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from solvers.arrays import Floats
from solvers.errors import Unsolvable
from solvers.problem import SparseProblem
from solvers.recipe import Recipe
from solvers.refinement import Exact
from solvers.results import Fit, Inference
from solvers.root import factorise
from solvers.rows import Block, Rows
from solvers.scaling import Scaling, chunks
from solvers.study import prepare


def infer(rows: Rows, recipe: Recipe, fit: Fit) -> Inference:
    problem = prepare(rows, recipe).whole
    if isinstance(problem, SparseProblem):
        raise Unsolvable(
            "Inference needs the inverse of a matrix too large for this many sparse terms."
        )
    scaling, weight = problem.scaling, problem.scaling.moments.weight
    root = factorise(problem, scaling.live)
    rank = len(root.basic)
    inverse = root.solve(np.eye(rank))
    whiten = root.shortest(inverse, scaling.stretch) / scaling.norm[:, None]
    centre = scaling.means[: rows.terms] * recipe.intercept

    covariance_root = np.zeros((1 + rows.terms, rank + 1))
    covariance_root[1:, :-1] = whiten
    covariance_root[0] = np.append(-centre @ whiten, float(recipe.intercept))
    covariance_root /= np.sqrt(weight)

    exact = [
        Exact(scaling, at, scaling.live, own[scaling.live])
        for at, own in enumerate(fit.coefficients)
    ]
    sums = reduce(add, rows.map(partial(_sums, scaling, whiten, exact)))
    # The residuals are about the rounded means; their own mean belongs to the intercept.
    rss = np.maximum(sums.squares - recipe.intercept * sums.residuals**2, 0.0) * weight
    residual_df = rows.count - rank - recipe.intercept
    hc3 = None
    if sums.least_free > max(1e-10, 100 * root.noise):
        values, vectors = np.linalg.eigh(sums.meat)
        hc3 = (
            covariance_root
            @ (vectors * np.sqrt(np.maximum(values, 0.0))[:, None])
            * np.sqrt(weight)
        )

    estimable, vif = np.zeros(rows.terms, bool), np.full(rows.terms, np.nan)
    estimable[root.basic] = ~root.null.any(axis=1)
    vif[root.basic] = np.einsum("ij,ij->i", inverse, inverse)
    vif[~estimable] = np.nan
    # The intercept is estimable if every dependency holds at zero as it does in the data.
    offsets = centre / scaling.norm
    drift = offsets[root.dependent] - offsets[root.basic] @ root.null
    anchored = np.abs(drift).max(initial=0.0) <= 1e-9 * (1 + np.abs(offsets).max(initial=0.0))
    singular = np.linalg.svd(root.upper, compute_uv=False) if rank else np.ones(1)
    with np.errstate(divide="ignore"):
        likelihood = (
            sums.log_weights - rows.count * (np.log(2 * np.pi * rss / rows.count) + 1)
        ) / 2
    return Inference(
        root=covariance_root,
        hc3_roots=hc3,
        sigma=np.sqrt(rss / residual_df) if residual_df > 0 else np.full(len(rss), np.nan),
        rss=rss,
        tss=scaling.spread[rows.terms :] ** 2 * weight,
        residual_df=residual_df,
        log_likelihood=likelihood,
        estimable=np.append(recipe.intercept and anchored, estimable),
        vif=vif,
        condition=float(singular[0] / singular[-1]),
        centre=centre,
        centre_leverage=recipe.intercept / weight,
    )


@dataclass(frozen=True)
class _Sums:
    """Over rows, each weighted by its share."""

    residuals: Floats
    squares: Floats
    meat: Floats  # (outputs, rank + 1, rank + 1), for HC3
    log_weights: float
    least_free: float  # the smallest `1 − leverage`

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(
            self.residuals + other.residuals,
            self.squares + other.squares,
            self.meat + other.meat,
            self.log_weights + other.log_weights,
            min(self.least_free, other.least_free),
        )


def _sums(scaling: Scaling, whiten: Floats, exact: list[Exact], block: Block) -> _Sums:
    def of_chunk(own: Block) -> _Sums:
        share = scaling.shares(own)
        scores = scaling.centred_product(own, np.arange(scaling.terms), whiten)
        scores = np.column_stack([scores, np.full(len(share), float(scaling.intercept))])
        free = 1.0 - share * np.einsum("ij,ij->i", scores, scores)
        residuals = np.array([one.evaluate(own)[0] for one in exact])
        influence = (scores * pull[:, None] for pull in residuals * share / np.maximum(free, 1e-10))
        meat = np.array([rows.T @ rows for rows in influence])
        logs = 0.0 if own.weight is None else float(np.log(own.weight).sum())
        return _Sums(residuals @ share, residuals**2 @ share, meat, logs, float(free.min()))

    return reduce(add, map(of_chunk, chunks(block, scaling.terms, 1024)))
