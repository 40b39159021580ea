"""The sampling theory of Cox's partial likelihood."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.data.rows import Block, rows_of
from solvers.families.cox import risk_sets
from solvers.inference.coupled import CoupledSampling, hessian_of
from solvers.inference.sandwich import Sandwich, cluster_errors, squared_influences
from solvers.inference.whitening import Basis


class CoxSampling(CoupledSampling):
    """The sandwich is Lin and Wei's (1989), which has no correction for leverage."""

    def sandwich(self, basis: Basis) -> Sandwich:
        order, block = self._by_time
        influences = np.empty((len(order), len(self._inverse_hessian)))
        scores = _score_residuals(block, self.whitening.columns(block), self._predictor(block))
        influences[order] = scores @ self._inverse_hessian
        return _HeldSandwich(influences, *self.whitening.unit_root(basis))

    @cached_property
    def _by_time(self) -> tuple[Indices, Block]:
        """The rows from the latest time to the earliest, and where each came from."""
        block = self.rows.load()
        order = np.argsort(-block.y[:, 0], kind="stable")
        return order, block.take(order)

    def _hessian(self) -> Floats:
        hessian = hessian_of(self._family, self.whitening, self._predictor, self._by_time[1])
        hessian[-1] = hessian[:, -1] = 0.0  # The intercept's entries are only rounding error.
        return hessian


def _score_residuals(block: Block, z: Floats, eta: Floats) -> Floats:
    """Each row's share of the gradient, under Efron's rule. The last column of `z` holds ones."""
    assert block.event is not None
    weights = block.weights
    sets = risk_sets(weights, block.y[:, 0], block.event)
    risk = weights * np.exp(np.maximum(eta[:, 0] - eta.max(), -700.0))
    at_risk = sets.sums(risk)
    means = (sets.sums(z.T * risk) / at_risk).T  # of the terms over each event's risk set
    hazards = means * (sets.mean_weight / at_risk)[:, None]

    def from_each_on(values: Floats) -> Floats:
        return np.vstack([np.cumsum(values[::-1], axis=0)[::-1], np.zeros(z.shape[1])])

    def over_ties(values: Floats) -> Floats:
        sums = from_each_on(values)
        return sums[sets.tied[0]] - sums[sets.tied[1]]

    exposed = from_each_on(hazards)[sets.last.searchsorted(np.arange(len(z)))]
    exposed[sets.rows] -= over_ties(hazards * sets.gone[:, None])
    scores = risk[:, None] * (exposed - z * exposed[:, -1:])
    usual = over_ties(means) / (sets.tied[1] - sets.tied[0])[:, None]
    scores[sets.rows] += weights[sets.rows, None] * (z[sets.rows] - usual)
    return scores


@dataclass(frozen=True)
class _HeldSandwich:
    influences: Floats  # (rows, rank + 1)
    root: Floats
    lengths: Floats

    def hc3_errors(self) -> Floats:
        return np.sqrt(squared_influences(self.influences[:, None], self.root)) * self.lengths

    def clustered_errors(self, clusters: Indices) -> Floats:
        rows = rows_of(self.influences, np.zeros(len(clusters)))
        errors = cluster_errors(rows, lambda block: block.dense, clusters, self.root)
        return errors * self.lengths
