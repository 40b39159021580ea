"""The smooth families on tall data, where all the folds share each pass over the rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.newton.anchors import AnchoredPaths, Track, anchors_of, positions_of
from solvers.newton.damped import Optimum, minimise, one_step_on
from solvers.newton.penalty import PointPenalty
from solvers.newton.streamed import Streamed
from solvers.objectives.objective import Solved
from solvers.objectives.proximal_newton import FOLD_TOLERANCE, PATH_TOLERANCE, ProximalNewton
from solvers.quadratic.fold_problems import FoldProblems
from solvers.quadratic.layouts import TALL_TOGETHER
from solvers.quadratic.path import ScaledPath
from solvers.quadratic.problem import Problem
from solvers.results import Points


class TallProximalNewton(ProximalNewton):
    """Reads the rows a part at a time, in about ten passes for a cross-validated fit."""

    _latest: Optimum | None = None  # a lone point's, from which its last digits can carry on

    @cached_property
    def solver(self) -> Streamed:  # type: ignore[override]
        return Streamed(self.problem, self.family)

    def path(self, points: Points) -> list[ScaledPath]:
        if len(points.alphas) > 1:
            return self._solve(points, [], self.solver.labels, 1, True)
        strengths = self.strengths(points.alphas, points.l1_ratio)
        penalty, [b] = self.penalty.at(*strengths[0]), self._rough(strengths)
        solver = self.solver
        [near] = solver.search([minimise(penalty, b, np.inf)], [solver.whole], solver.labels, True)
        b = one_step_on(penalty, near)
        self._latest = found = self.solver.minimise(penalty, b, FOLD_TOLERANCE, settle=False)
        return [self._as_path(points.alphas, found.b[None], np.array([found.kkt_residual]))]

    def certified(self, path: ScaledPath, l1_ratio: float) -> ScaledPath:
        strengths = self.strengths(path.alphas, l1_ratio)
        track = Track(self.solver.whole, self.penalty, strengths, self.flat(path))
        paths = AnchoredPaths(self.solver, self.solver.labels, track, [track], self._scale(track))
        paths.solve(PATH_TOLERANCE, rough=False)
        return self._as_path(path.alphas, track.b, track.kkt_residuals)

    def certified_path(self, points: Points) -> ScaledPath:
        """The passes that certify a path need a rougher one to start from."""
        return self.certified(self.path(points)[0], points.l1_ratio)

    def folds_together(self, problems: FoldProblems, points: Points) -> int:
        return TALL_TOGETHER if problems.shared else 1

    def solve_folds(
        self, problems: FoldProblems, folds: Sequence[int], points: Points, whole: bool
    ) -> Solved:
        split = problems.split
        if not (problems.shared and folds and split):
            return super().solve_folds(problems, folds, points, whole)
        # The groups before these folds count as one, as do those after them.
        first, last = split.validating(folds[0]), split.validating(folds[-1])
        low, high = max(first - 1, 0), min(last + 1, split.groups - 1)
        labels = (split.labels.clip(low, high) - low).astype(np.int8)
        groups, built, tracks = np.arange(low, high + 1), [], []
        for index in folds:
            built.append(fold := problems.folds[index]())
            label, objective = split.validating(index), _Fold(self, fold.problem)
            trains = groups < label if split.forward else groups != label
            rows = self.solver.training_set(fold.problem, trains, label - low)
            strengths = objective.strengths(points.alphas, points.l1_ratio)
            b = np.empty((len(strengths), len(objective.penalty.movable)))
            tracks.append((objective, Track(rows, objective.penalty, strengths, b)))
        paths = self._solve(points, [track for _, track in tracks], labels, len(groups), whole)
        losses = []
        for fold, (objective, track) in zip(built, tracks, strict=True):
            by_loss = self.config.metric == "deviance"
            if fold.held_out.moments is None or objective._unseen.any() or not by_loss:
                path = objective.scaled_path(
                    points.alphas, self._pieces(track.b), track.kkt_residuals
                )
                losses.append([objective.validation_error(path, fold.held_out)])
            else:
                share = fold.held_out.moments.weight / self.scaling.moments.weight
                losses.append([np.maximum(track.held_out, 0.0) / share])
        return Solved(paths, losses)

    def _solve(
        self, points: Points, folds: list[Track], labels: Indices, groups: int, whole: bool
    ) -> list[ScaledPath]:
        strengths = self.strengths(points.alphas, points.l1_ratio)
        rows = replace(self.solver.whole, trains=np.ones(groups, bool))
        track = Track(rows, self.penalty, strengths, np.zeros((len(strengths), len(self.start.b))))
        positions = self._scale(track)
        anchors = anchors_of(positions, groups, track.b.shape[1])
        track.b[anchors] = self._rough(strengths[anchors])
        tracks = [track] * whole + folds
        AnchoredPaths(self.solver, labels, track, tracks, positions).solve(FOLD_TOLERANCE)
        return [self._as_path(points.alphas, track.b, track.kkt_residuals)] if whole else []

    def _scale(self, track: Track) -> Floats:
        return positions_of(track.strengths, self.alpha_max, self.curvature)

    def _rough(self, strengths: Floats) -> Floats:
        """A path on a sample. A slight ridge keeps it near, even where the sample is separated."""
        sample, weights = self.solver.sample, self.penalty.weights
        is_term = self._bare_penalty.weights.certificate_scale > 0
        if not strengths[:, 1].any():
            weights = weights._replace(l2=is_term.astype(float))
        slight = 5 * self.curvature / sample.problem.count / (np.median(weights.l2[is_term]) or 1.0)
        strengths = np.maximum(strengths, [0.0, slight])
        penalty = replace(self.penalty, weights=weights)
        pieces, residuals = sample.path(penalty, self.start, strengths, 5e-3)
        return self.flat(self.scaled_path(strengths[:, 0], pieces, residuals))

    def _optimum(self, penalty: PointPenalty, b: Floats) -> tuple[Optimum, Floats]:
        latest = self._latest
        known = latest.evaluation if latest and np.array_equal(latest.b, b) else None
        optimum = self.solver.minimise(penalty, b, PATH_TOLERANCE / 2, True, known)
        return optimum, optimum.evaluation.gradient

    def _pieces(self, b: Floats) -> list[tuple[Indices, Floats]]:
        return [(np.arange(1 + self.problem.terms), b.reshape(len(b), self.problem.outputs, -1))]

    def _as_path(self, alphas: Floats, b: Floats, residuals: Floats) -> ScaledPath:
        return self.scaled_path(alphas, self._pieces(b), residuals)


class _Fold(ProximalNewton):
    """A fold's penalty. It borrows the scale of its residuals, which would take a pass to find."""

    def __init__(self, whole: ProximalNewton, problem: Problem) -> None:
        super().__init__(problem, whole.config)
        scale = whole.penalty.weights.certificate_scale
        self.penalty = self._bare_penalty.changed(certificate_scale=scale)
