"""Whole paths of several folds on tall data, in a few passes over the rows.

Hessians are taken at a dozen anchor alphas alone, group by group, and are interpolated between
them. So are pairs of coefficients and gradients. That gives every point a quadratic model that is
nearly exact, and each pass after that takes the true gradients of all the points at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial, reduce

import numpy as np

from solvers.arrays import Floats, Indices, Mask
from solvers.newton.damped import Optimum, minimise, one_step_on
from solvers.newton.passes import Probe
from solvers.newton.penalty import PointPenalty
from solvers.newton.streamed import Streamed, TrainingSet
from solvers.threads import on_threads

ANCHORS = 10
ANCHOR_CELLS = 2**25  # of the anchors' Hessians, over all the groups
ROUGH = 2e-2  # the residual from which one more step is close enough for an anchor
MAX_ROUNDS = 12


@dataclass(eq=False)
class Track:
    """One training set's way along the path. Arrays have one row a point."""

    rows: TrainingSet
    penalty: PointPenalty
    strengths: Floats
    b: Floats
    kkt_residuals: Floats = field(init=False)
    held_out: Floats = field(init=False)  # deviance, with weights relative to all the rows'
    hessians: Floats = field(init=False)  # one an anchor

    def __post_init__(self) -> None:
        self.kkt_residuals, self.held_out = np.full((2, len(self.strengths)), np.inf)

    def feasible(self, b: Floats) -> Floats:
        return np.clip(b, self.penalty.weights.lower, self.penalty.weights.upper)


def positions_of(strengths: Floats, alpha_max: float, curvature: float) -> Floats:
    """A rising scale along which a path changes about evenly."""
    l1, l2 = strengths.T
    if l1.any() and alpha_max > 0:
        return -np.log(np.minimum(l1 / alpha_max, 1.0) + 0.03)
    return np.log((l2 + 30 * curvature) / (l2 + 0.01 * curvature))


def interpolation(knots: Floats, positions: Floats) -> Floats:
    """(positions, knots): the weights of the cubic through the four nearest knots."""
    order = min(4, len(knots))
    first = np.clip(knots.searchsorted(positions) - 2, 0, len(knots) - order)
    near = first[:, None] + np.arange(order)
    weights = np.zeros((len(positions), len(knots)))
    for place in range(order):
        others = knots[np.delete(near, place, axis=1)]
        ratios = (positions[:, None] - others) / (knots[near[:, place], None] - others)
        weights[np.arange(len(positions)), near[:, place]] = ratios.prod(axis=1)
    return weights


def spread_over(positions: Floats, count: int) -> Indices:
    """Up to `count` points whose positions are spaced about evenly."""
    wanted = np.linspace(positions[0], positions[-1], count)
    return np.unique(np.abs(positions - wanted[:, None]).argmin(axis=1))


class AnchoredPaths:
    """`whole` is the track of all the rows, with a rough path in `b`; `tracks` may lack it."""

    def __init__(
        self,
        solver: Streamed,
        labels: Indices,
        whole: Track,
        tracks: Sequence[Track],
        positions: Floats,
    ) -> None:
        self.solver, self.labels, self.whole, self.tracks = solver, labels, whole, tracks
        self.positions, self.groups = positions, len(whole.rows.trains)
        self.anchors = anchors_of(positions, self.groups, whole.b.shape[1])
        self.weights = interpolation(positions[self.anchors], positions)
        self.nearest = np.abs(positions - positions[self.anchors, None]).argmin(axis=0)

    def solve(self, tolerance: float, rough: bool = True) -> None:
        """Fill in the tracks. Unless it is `rough`, the whole path is nearly right already."""
        everything = np.arange(len(self.positions))
        b = self._settled_anchors() if rough else self.whole.b[self.anchors]
        pairs = self._at_anchors(b, np.float32 if rough else np.float64)
        self._predict(self.anchors, pairs, everything if rough else everything[:0])
        # Rounding the coefficients to single precision must not use up the tolerance.
        weights = self.whole.penalty.weights
        rounding = 6e-8 * np.abs(b) * np.einsum("aii->ai", self.tracks[0].hessians)
        single = (rounding * weights.certificate_scale).max() < tolerance / 2
        if rough and len(everything) > 3 * len(self.anchors):
            distinct = np.unique(self.positions, return_index=True)[1]
            knots = np.union1d(distinct[::3], distinct[-1])
            found = self._gradients([knots] * len(self.tracks), single, False)
            pairs = [(track.b[knots], g) for track, g in zip(self.tracks, found, strict=True)]
            self._predict(knots, pairs, everything)
        points: list[Indices] = [everything] * len(self.tracks)
        for done in range(MAX_ROUNDS):
            gradients = self._gradients(points, single and done < 3, True)
            work = partial(self._review, tolerance, done == MAX_ROUNDS - 1)
            calls = zip(self.tracks, points, gradients, strict=True)
            points = list(on_threads([partial(work, *call) for call in calls]))
            if not any(map(len, points)):
                break
        search_each(self.solver, self.labels, self.tracks, tolerance, self.weights @ b)

    def _settled_anchors(self) -> Floats:
        whole, solver = self.whole, self.solver
        penalties = [whole.penalty.at(*whole.strengths[anchor]) for anchor in self.anchors]
        starts = zip(penalties, whole.b[self.anchors], strict=True)
        searches = [minimise(penalty, b, ROUGH) for penalty, b in starts]
        optima = solver.search(searches, [solver.whole] * len(searches), solver.labels, rough=True)
        return np.array(list(map(one_step_on, penalties, optima)))

    def _at_anchors(self, b: Floats, precision: type) -> list[tuple[Floats, Floats]]:
        """Give each track its Hessians; return its coefficients and gradients at the anchors."""
        shared, count = self.whole.rows.in_basis(b), len(b)
        trains = np.repeat(np.eye(self.groups, dtype=bool), count, axis=0)
        everywhere = np.tile(shared, (self.groups, 1, 1))
        probe = Probe(everywhere, trains, hessians=np.ones(len(trains), bool), precision=precision)
        sums = self.solver.probe(probe, self.labels)

        def of_track(track: Track) -> tuple[Floats, Floats]:
            rows, pairs = track.rows, []
            mine, regular = track.feasible(b), track.penalty.at(*track.strengths[0]).regular
            track.hessians = np.empty((count, b.shape[1], b.shape[1]))
            for anchor, gap in enumerate(rows.in_basis(mine) - shared):
                models = anchor + count * np.flatnonzero(rows.trains)
                hessian = reduce(np.add, [sums.hessians[model] for model in models.tolist()])
                # The same numbers mean a slightly different model in a fold's own scaling.
                pairs.append(
                    sums.gradients[models].sum(axis=0) - (hessian @ gap.ravel()).reshape(gap.shape)
                )
                track.hessians[anchor] = regular(rows.hessian(hessian / rows.share))
            return mine, rows.gradients(np.array(pairs))

        return list(on_threads([partial(of_track, track) for track in self.tracks]))

    def _predict(self, knots: Indices, pairs: list[tuple[Floats, Floats]], points: Indices) -> None:
        weights = interpolation(self.positions[knots], self.positions[points])
        calls = [
            partial(self._step, track, points, weights @ b, weights @ gradients)
            for track, (b, gradients) in zip(self.tracks, pairs, strict=True)
        ]
        list(on_threads(calls))

    def _gradients(self, points: list[Indices], single: bool, judge: bool) -> list[Floats]:
        pairs = [pair for pair in zip(self.tracks, points, strict=True) if len(pair[1])]
        counts = [len(chosen) for _, chosen in pairs]
        probe = Probe(
            np.concatenate([track.rows.in_basis(track.b[chosen]) for track, chosen in pairs]),
            np.repeat([track.rows.trains for track, _ in pairs], counts, axis=0),
            np.repeat([track.rows.validates for track, _ in pairs], counts) if judge else None,
            precision=np.float32 if single else np.float64,
        )
        sums, start, gradients = self.solver.probe(probe, self.labels), 0, []
        for track, chosen in zip(self.tracks, points, strict=True):
            span = slice(start, start := start + len(chosen))
            track.held_out[chosen] = sums.held_out[span]
            gradients.append(
                track.rows.gradients(sums.gradients[span]) if len(chosen) else track.b[:0]
            )
        return gradients

    def _review(
        self, tolerance: float, last: bool, track: Track, points: Indices, gradients: Floats
    ) -> Indices:
        """Step on from the points that are not yet certified but are gaining; return those."""
        before = track.kkt_residuals[points]
        track.kkt_residuals[points] = residuals = track.penalty.kkt_residuals(
            gradients, track.b[points], track.strengths[points]
        )
        going: Mask = (residuals > tolerance) & (residuals < 0.7 * before) & (not last)
        self._step(track, points[going], track.b[points[going]], gradients[going])
        return points[going]

    def _step(self, track: Track, points: Indices, b: Floats, gradients: Floats) -> None:
        """Minimise the quadratic models about `b`. The nearest anchor's factor does the solving."""
        tolerance = 1e-13 / track.penalty.weights.certificate_scale.max()
        for anchor in np.unique(self.nearest[points]).tolist():
            near = self.nearest[points] == anchor
            chosen, origin, slopes = points[near], b[near], gradients[near]
            hessian, mix = track.hessians[anchor], self.weights[chosen]
            found, moved = origin, slopes
            for repeat in range(3 if len(self.anchors) > 1 else 1):
                if repeat:
                    parts = np.flatnonzero(mix.any(axis=0))
                    images = (found - origin) @ track.hessians[parts[0] : parts[-1] + 1]
                    moved = slopes - np.einsum(
                        "pa,apj->pj", mix[:, parts[0] : parts[-1] + 1], images
                    )
                linears, start = moved + found @ hessian, track.feasible(found[0])
                found = track.penalty.minima(
                    hessian, linears, track.strengths[chosen], start, tolerance
                )
            track.b[chosen] = found


def anchors_of(positions: Floats, groups: int, coefficients: int) -> Indices:
    return spread_over(positions, min(max(ANCHOR_CELLS // (groups * coefficients**2), 4), ANCHORS))


def search_each(
    solver: Streamed, labels: Indices, tracks: Sequence[Track], tolerance: float, starts: Floats
) -> list[Optimum]:
    """Solve each point that is not yet certified by a search with its own Hessians."""
    left = [
        (track, point)
        for track in tracks
        for point in np.flatnonzero(~(track.kkt_residuals <= tolerance))
    ]
    searches = []
    for track, point in left:
        near = track.kkt_residuals[point] < ROUGH
        start = track.b[point] if near else track.feasible(starts[point])
        searches.append(minimise(track.penalty.at(*track.strengths[point]), start, tolerance))
    optima = solver.search(searches, [track.rows for track, _ in left], labels)
    for (track, point), optimum in zip(left, optima, strict=True):
        track.b[point], track.kkt_residuals[point] = optimum.b, optimum.kkt_residual
    if judged := [(track, point) for track, point in left if track.rows.validates >= 0]:
        b = np.concatenate([track.rows.in_basis(track.b[point, None]) for track, point in judged])
        trains = np.zeros((len(judged), len(tracks[0].rows.trains)), bool)
        probe = Probe(b, trains, np.array([track.rows.validates for track, _ in judged]))
        for (track, point), deviance in zip(
            judged, solver.probe(probe, labels).held_out, strict=True
        ):
            track.held_out[point] = deviance
    return optima
