"""From rows and folds to problems: one for all the rows, and one for each fold's training rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from solvers.arrays import Floats, Indices, Mask
from solvers.config import FitConfig, Progress
from solvers.data.accumulation import Groups, group_moments
from solvers.data.fold_moments import FoldMoments
from solvers.data.folds import Folds
from solvers.data.moments import Moments, imputed
from solvers.data.products import MissingValues
from solvers.data.rows import Block, Rows
from solvers.data.scaling import Scaling
from solvers.errors import Unsolvable
from solvers.quadratic.close_fit import CloseFit
from solvers.quadratic.layouts import Layout, Plan, plan_for
from solvers.quadratic.problem import (
    AboutCloseFit,
    GramProblem,
    Problem,
    Screen,
    SparseProblem,
    WideProblem,
)
from solvers.threads import on_threads

TARGET_RANGE = (1e-150, 1e150)  # beyond it, a squared error is no longer a float


@dataclass(frozen=True)
class HeldOut:
    rows: Callable[[], Rows]
    moments: Moments | None = None  # where they hold every cross-product
    about_close_fit: AboutCloseFit | None = None


@dataclass(frozen=True)
class Fold:
    problem: Problem
    held_out: HeldOut


@dataclass(frozen=True)
class FoldProblems:
    """Folds are built on demand, in the thread that solves them, and freed as it finishes."""

    whole: Problem
    folds: Sequence[Callable[[], Fold]]
    plan: Plan
    shared: bool = True  # every fold reads the same encoded rows
    split: Folds | None = None


def make_problems(
    rows: Rows,
    config: FitConfig,
    folds: Folds | None = None,
    progress: Progress | None = None,
    known: Groups | None = None,
) -> FoldProblems:
    if not rows.count:
        raise Unsolvable("There are no rows to fit.")
    plan = plan_for(rows, config, folds.groups if folds else 1)
    if folds:
        filled_folds = np.zeros(folds.groups, bool)
        filled_folds[folds.labels] = True  # Unlike `bincount`, this copies no 8 bytes a row.
        if not filled_folds.all():
            raise Unsolvable("A fold has no rows. Use fewer folds.")
    layout = plan.layout
    encoded_for: Callable[[int], Rows] | None = None
    if folds and folds.encoded:
        encoded_for = folds.encoded.__getitem__
    source = _as_needed(rows, layout)
    labels, count = (None, 1) if encoded_for or not folds else (folds.labels, folds.groups)
    bundle = 1 if known or labels is None else plan.bundle
    try:
        bundled = labels if labels is None or bundle == 1 else labels.astype(np.int32) // bundle
        kept = known or group_moments(source, bundled, layout == "gram", progress)
        moments = FoldMoments(source, labels, kept, bundle, count)
    except MissingValues:
        # Only the Gram matrix can impute for itself. Here each fold gets its own filled copy.
        gappy, source = source, _filled(source, np.ones(rows.count, bool))
        moments = FoldMoments(source, None, group_moments(source, None, full=False), 1, 1)
        if folds:
            encoded_for = lambda fold: _filled(gappy, _roles(folds, fold) == 0)  # noqa: E731
    problems = _Problems(source, config, layout)
    whole = problems.problem(moments.whole(), None)
    _check(whole.scaling)
    if folds is None:
        return FoldProblems(whole, [], plan)

    close_fit = CloseFit(whole.scaling, source, whole.gaps, folds.labels)
    if not encoded_for and bundle == 1:
        whole.about_close_fit = partial(close_fit.subtracted, None)

    def shared(fold: int) -> Fold:
        label = folds.validating(fold)
        training = moments.training(label, folds.forward)
        about = whole.about_close_fit and partial(close_fit.subtracted, label)
        return problems.fold(training, moments.held_out(label), lambda: _roles(folds, fold), about)

    def separate(fold: int) -> Fold:
        assert encoded_for
        roles, encoded = _roles(folds, fold), _as_needed(encoded_for(fold), layout)
        groups = group_moments(encoded, roles, layout == "gram")
        return _Problems(encoded, config, layout).fold(groups[0], groups[1], lambda: roles)

    build = separate if encoded_for else shared
    builders = [partial(build, fold) for fold in range(folds.count)]
    return FoldProblems(whole, builders, plan, not encoded_for, folds)


class _Problems:
    """Makes the problems of subsets of some rows."""

    def __init__(self, rows: Rows, config: FitConfig, layout: Layout) -> None:
        self.rows, self.config, self.layout = rows, config, layout
        self._screen: Screen | None = None

    def problem(self, moments: Moments, roles: Callable[[], Indices] | None) -> Problem:
        problem = self._in_layout(moments, roles)
        problem.categories, problem.gaps = self.rows.categories, moments.gaps
        return problem

    def _in_layout(self, moments: Moments, roles: Callable[[], Indices] | None) -> Problem:
        config, rows = self.config, self.rows
        scaling = Scaling(imputed(moments), rows.terms, config.intercept, config.standardize)
        training = (lambda: rows) if roles is None else partial(self._having, roles, 0)
        if self.layout == "gram":
            return GramProblem(scaling, training)
        block = rows.load()
        members = np.arange(rows.count) if roles is None else np.flatnonzero(roles() == 0)
        if self.layout == "sparse":
            return SparseProblem(scaling, training, block, members)
        problem = WideProblem(scaling, training, block, members)
        # The first problem is that of all the rows, unless the rows were encoded for one fold.
        if self._screen is None:
            self._screen = Screen(block, scaling, exact=roles is None and block.weight is None)
        problem.screen = self._screen
        return problem

    def fold(
        self,
        training: Moments,
        held_out: Moments | None,
        roles: Callable[[], Indices],
        about_close_fit: AboutCloseFit | None = None,
    ) -> Fold:
        problem = self.problem(training, cache(roles))
        moments = None
        if held_out and self.layout == "gram":
            moments = imputed(held_out, problem.scaling.moments)
        return Fold(problem, HeldOut(partial(self._having, roles, 1), moments, about_close_fit))

    def _having(self, roles: Callable[[], Indices], role: int) -> Rows:
        return self.rows.selected(roles() == role)


def _roles(folds: Folds, fold: int) -> Indices:
    """Marks each row 0 if it trains the fold, 1 if it validates it, and 2 if it comes later."""
    held_out = folds.validating(fold)
    roles = (folds.labels == held_out).astype(np.int8)
    if folds.forward:
        roles[folds.labels > held_out] = 2
    return roles


def _as_needed(rows: Rows, layout: Layout) -> Rows:
    if layout == "gram":
        return rows
    block = rows.load()
    return _holding(rows, block.densified() if layout == "wide" else block)


def _holding(rows: Rows, block: Block) -> Rows:
    dense_terms = block.dense.shape[1]
    return replace(
        rows,
        parts=[lambda: block],
        sizes=[rows.count],
        dense_terms=dense_terms,
        sparse_terms=rows.terms - dense_terms,
        mapper=on_threads,
    )


def _filled(rows: Rows, training: Mask) -> Rows:
    """The rows with the training means in place of missing values."""
    block = rows.load()
    missing = np.isnan(block.dense)
    weight: Floats = (
        ~missing * (training * (1.0 if block.weight is None else block.weight))[:, None]
    )
    # Shifted by a value that is present, so that a constant term stays exactly constant.
    origin = np.nan_to_num(block.dense[weight.argmax(axis=0), np.arange(weight.shape[1])])
    weight /= np.maximum(weight.sum(axis=0), np.finfo(float).tiny)
    fill = origin + np.einsum("ij,ij->j", weight, np.where(missing, 0.0, block.dense - origin))
    return _holding(rows, replace(block, dense=np.where(missing, fill, block.dense)))


def _check(scaling: Scaling) -> None:
    if not math.isfinite(scaling.moments.weight):
        raise Unsolvable("The weights add up to more than a float can hold. Rescale them.")
    if TARGET_RANGE[0] <= scaling.spread.min() and scaling.spread.max() <= TARGET_RANGE[1]:
        return
    spread = scaling.spread[scaling.terms :]
    if ((spread > TARGET_RANGE[1]) | ((spread > 0) & (spread < TARGET_RANGE[0]))).any():
        raise Unsolvable(
            "The target's spread is outside 1e-150 to 1e150, where its squared errors cannot be "
            "represented. Rescale it."
        )
    spread = scaling.spread[: scaling.terms]
    extreme = ~(spread < 1e300) | ((spread > 0) & (spread < 1e-300))
    if extreme.any():
        message = "A term's spread is outside 1e-300 to 1e300. Rescale it."
        raise Unsolvable(message, int(extreme.argmax()))
