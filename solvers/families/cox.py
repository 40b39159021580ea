"""Cox's proportional hazards, with Efron's rule for tied times."""

from typing import Any, NamedTuple

import numpy as np
from numpy import exp

from solvers.arrays import Floats, Indices, Mask
from solvers.families.family import Family
from solvers.families.links import LOG

EVENT_RUNS = 128


def _loop(
    response: Floats, eta: Floats, parameter: float, losses: bool, out: Floats, curvature: Floats
) -> None:
    """The rows run from the latest time to the earliest, so each risk set starts at the first."""
    weight, time, event, linear = response[0], response[1], response[2], eta[0]
    rows, risk, result, top = len(weight), curvature[0], out[0], linear.max()
    for i in range(rows):
        risk[i] = weight[i] * exp(linear[i] - top)
    at_risk = 0.0
    for i in range(rows):
        at_risk += risk[i]
        result[i] = at_risk
    hazard, stop = 0.0, rows  # the cumulative hazard, from the earliest time on
    while stop:
        start, events, event_weight, event_risk = stop, 0.0, 0.0, 0.0
        while start and time[start - 1] == time[stop - 1]:
            start -= 1
            events += event[start]
            event_weight += event[start] * weight[start]
            event_risk += event[start] * risk[start]
        relief = logs = 0.0  # Tied events leave the risk set a share at a time.
        for k in range(int(events)):
            left, mean_weight = result[stop - 1] - k / events * event_risk, event_weight / events
            hazard += mean_weight / left
            relief += mean_weight / left * k / events
            logs += mean_weight * np.log(left) if losses else 0.0
        for i in range(start, stop):
            risk[i] *= hazard - event[i] * relief
            result[i] = (0.0 if losses else risk[i]) - event[i] * weight[i] * (
                linear[i] - top if losses else 1.0
            )
        result[start] += logs
        stop = start


class RiskSets(NamedTuple):
    """One entry an event, for rows that run from the latest time to the earliest."""

    rows: Indices
    last: Indices  # the last row at risk
    tied: tuple[Indices, Indices]  # the span of the events at its time
    gone: Floats  # the share of those that Efron's rule takes to have left
    mean_weight: Floats  # of those

    def sums(self, values: Floats) -> Floats:
        """The sum over each event's risk set, along the last axis."""
        totals = np.cumsum(values, axis=-1)[..., self.last]
        if self.gone.any():
            totals -= self.gone * _span_sums(values[..., self.rows], self.tied)
        return totals


def risk_sets(weight: Floats, time: Floats, event: Floats) -> RiskSets:
    rows = np.flatnonzero(event)
    times = -time[rows]
    tied = times.searchsorted(times), times.searchsorted(times, "right")
    count, last = tied[1] - tied[0], (-time).searchsorted(times, "right") - 1
    gone = (np.arange(len(rows)) - tied[0]) / count
    return RiskSets(rows, last, tied, gone, _span_sums(weight[rows], tied) / count)


def _span_sums(values: Floats, spans: tuple[Indices, Indices]) -> Floats:
    starts, places = np.unique(spans[0], return_inverse=True)
    return np.add.reduceat(values, starts, axis=-1)[..., places] if len(starts) else values


class Cox(Family):
    """The target is a time, and Σw·d/2 is −log of the partial likelihood. There is no intercept.

    A row's loss depends on the others, so there is no unit deviance: see `deviance`.
    """

    name = "cox"
    link = LOG
    domain = "0 or more"
    is_exponential = False
    has_intercept = False
    loop = staticmethod(_loop)

    def in_domain(self, y: Floats) -> Mask:
        return y >= 0

    def saturated_loss(self, y: Floats) -> Floats:
        return np.zeros(y.shape)

    def deviance(self, weight: Floats, time: Floats, event: Floats, eta: Floats) -> Floats:
        """For rows in any order, along the last axis of `eta`."""
        order = np.argsort(-time, kind="stable")
        weight, eta = weight[order], eta[..., order] - eta.max(axis=-1, keepdims=True)
        sets = risk_sets(weight, time[order], event[order])
        logs = np.log(sets.sums(weight * exp(np.maximum(eta, -700.0)))) @ sets.mean_weight
        return 2 * (logs - eta[..., sets.rows] @ weight[sets.rows])

    def hessian(self, design: Any, response: Floats, eta: Floats, curvature: Floats) -> Floats:
        """Each event adds the terms' covariance over its risk set. The design is in memory."""
        sets, risk = risk_sets(*response), response[0] * exp(np.maximum(eta[0] - eta.max(), -700.0))
        means = sets.sums(design.columns * risk) * (np.sqrt(sets.mean_weight) / sets.sums(risk))
        return design.gram(curvature[0]) - means @ means.T

    def rough_hessian(
        self, design: Any, response: Floats, eta: Floats, curvature: Floats
    ) -> Floats:
        """Neighbouring events have nearly the same risk set, so a run of them shares one mean."""
        sets, risk = risk_sets(*response), response[0] * exp(np.maximum(eta[0] - eta.max(), -700.0))
        at_risk = risk.cumsum()
        # A shared mean takes no notice of Efron's rule, so tied events must be a small part.
        if len(sets.rows) < 4 * EVENT_RUNS or np.mean(sets.sums(risk) / at_risk[sets.last]) < 0.99:
            return self.hessian(design, response, eta, curvature)
        # The runs are shortest where the risk sets are smallest, and change fastest.
        edges = np.unique((np.linspace(0, 1, EVENT_RUNS) ** 2 * len(sets.rows)).astype(int))
        ends, run_of = np.unique(sets.last[(edges[:-1] + edges[1:]) // 2] + 1, return_inverse=True)
        weights = np.bincount(run_of, np.add.reduceat(sets.mean_weight, edges[:-1]))
        rows, starts = slice(ends[-1]), np.append(0, ends[:-1])
        sums = np.add.reduceat(design.columns[:, rows] * risk[rows], starts, axis=1).cumsum(axis=1)
        means = sums * (np.sqrt(weights) / at_risk[ends - 1])
        return design.gram(curvature[0]) - means @ means.T
