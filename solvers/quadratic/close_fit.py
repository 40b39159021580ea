"""The residuals of one close fit, about which the errors of a nearly perfect path are expanded.

A model's residual is that of the close fit, less the terms times the difference of the two models.
Both parts are small, so nothing cancels in its mean square, and one pass serves every fold.
"""

import threading
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.data.moments import Moments
from solvers.data.rows import Block, Rows
from solvers.data.scaling import Scaling
from solvers.quadratic.problem import GramProblem
from solvers.quadratic.ridge import factor_penalised
from solvers.threads import on_threads, spans_by_core

CHUNK_CELLS = 2**19  # With fewer, the threads mostly wait for each other's Python calls.


@dataclass
class CloseFit:
    """This is least squares on all the rows, which are read when it is first needed.

    It leaves out the terms that have gaps, so that its residuals are the same however a fold fills
    them.
    """

    scaling: Scaling
    rows: Rows
    gaps: Indices
    labels: Indices  # each row's group

    def __post_init__(self) -> None:
        self._lock = threading.Lock()
        self._found: tuple[Floats, Floats] | None = None

    def subtracted(
        self, group: int | None, moments: Moments, fill: Moments, coefficients: Floats
    ) -> tuple[Moments, Floats]:
        """Takes this fit from the targets of a group's moments, and from some models.

        A group of None is all the rows, and the means of `fill` stand in the gaps. The new models
        leave residuals with the same spread as before, but the caller must find their means.
        """
        with self._lock:
            close, by_group = self._found = self._found or self._read()
        terms, gaps, whole = self.scaling.terms, self.gaps, self.scaling.moments
        sums = by_group.sum(axis=0) if group is None else by_group[group]
        sums = sums * (whole.weight / moments.weight)
        mean, square, with_terms = sums[:, -2], sums[:, -1], sums[:, :terms]
        with_terms[:, gaps] += sums[:, terms:-2] * (fill.origin - whole.origin + fill.mean)[gaps]
        centres = (moments.origin - whole.origin + moments.mean)[:terms]
        spread = np.sqrt(np.maximum(square - mean**2, 0.0))
        units = np.outer(spread, moments.deviation[:terms])
        correlation = moments.correlation.copy()
        correlation[terms:, terms:] = np.eye(len(spread))
        correlation[terms:, :terms] = (with_terms - np.outer(mean, centres)) / np.where(
            units > 0, units, np.inf
        )
        correlation[:terms, terms:] = correlation[terms:, :terms].T
        deviation = np.concatenate([moments.deviation[:terms], spread])
        changes = coefficients - close
        for levels in self.rows.categories:  # A shift of every level moves only the mean.
            changes[..., levels] -= (changes[..., levels] @ self.scaling.means[levels])[..., None]
        return replace(moments, deviation=deviation, correlation=correlation), changes

    def _read(self) -> tuple[Floats, Floats]:
        scaling, terms = self.scaling, np.setdiff1d(self.scaling.varying, self.gaps)
        problem = GramProblem(scaling, lambda: self.rows)
        close = np.zeros(problem.linear.shape)
        if len(terms):
            factor = factor_penalised(problem, terms, np.zeros(len(terms)))
            close = factor.solve(problem.linear) / scaling.norm
        work = partial(_block_sums, scaling, self.gaps, close, int(self.labels.max()) + 1)
        return close, np.sum(list(self.rows.map(work, self.labels)), axis=0)


def _block_sums(
    scaling: Scaling, gaps: Indices, close: Floats, groups: int, block: Block, labels: Indices
) -> Floats:
    """Sums the residual's weighted products, for each group and output.

    They are with the terms, with the indicators of their gaps, with 1, and with itself.
    """
    origin, mean, terms = scaling.moments.origin, scaling.moments.mean, scaling.terms
    dense, outputs = block.dense.shape[1], len(close)
    size = max(CHUNK_CELLS // (dense + groups * outputs), 256)
    intercepts = mean[terms:] - close @ mean[:terms] - close[:, dense:] @ origin[dense:terms]

    def of_chunk(rows: slice) -> Floats:
        chunk = block.take(rows)
        x = chunk.dense - origin[:dense]
        missing = np.isnan(x[:, gaps])
        x[:, gaps] = np.where(missing, 0.0, x[:, gaps])
        residuals = (chunk.y - origin[terms:] - intercepts).T - close[:, :dense] @ x.T
        if chunk.sparse is not None:
            residuals -= close[:, dense:] @ chunk.sparse.T
        members = labels[rows] == np.arange(groups, dtype=labels.dtype)[:, None, None]
        weighted = members * (residuals * scaling.relative_weights(chunk))
        flat = weighted.reshape(groups * outputs, -1)
        totals = flat.sum(axis=1, keepdims=True)
        sparse = (
            [] if chunk.sparse is None else [flat @ chunk.sparse - totals * origin[dense:terms]]
        )
        squares = np.einsum("gki,ki->gk", weighted, residuals).reshape(-1, 1)
        return np.hstack([flat @ x, *sparse, flat @ missing, totals, squares])

    def of_span(span: slice) -> Floats:
        starts = range(span.start, span.stop, size)
        return np.sum([of_chunk(slice(at, min(at + size, span.stop))) for at in starts], axis=0)

    spans = spans_by_core(len(labels), block.dense.size)
    sums = np.sum(list(on_threads([partial(of_span, span) for span in spans])), axis=0)
    return sums.reshape(groups, outputs, -1)
