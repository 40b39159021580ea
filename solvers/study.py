"""From rows and folds to problems: one for all the rows, and one for each fold's training rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal

import numpy as np

from solvers.accumulate import Groups, MissingValues, group_moments
from solvers.arrays import Floats, Indices, Mask
from solvers.errors import Unsolvable
from solvers.moments import Moments, imputed, merge
from solvers.problem import GramProblem, Problem, Screen, SparseProblem, WideProblem
from solvers.recipe import Folds, Progress, Recipe
from solvers.rows import Block, Rows
from solvers.scaling import Scaling

Layout = Literal["gram", "wide", "sparse"]

MAX_GRAM_OF_SPARSE = 2500  # terms; OLS, which has no folds and needs G for inference, gets twice
MAX_FOLD_GRAM_CELLS = 2**27
TARGET_RANGE = (1e-150, 1e150)  # beyond it, a squared error is no longer a float


@dataclass(frozen=True)
class Fold:
    problem: Problem
    held_out: Callable[[], Rows]
    moments: Moments | None  # of the held-out rows, where they hold every cross-product


@dataclass(frozen=True)
class Study:
    """Folds are built on demand, in the thread that solves them, and freed as it finishes."""

    whole: Problem
    folds: list[Callable[[], Fold]]
    shared: bool = True  # every fold reads the same encoded rows


def layout_of(rows: Rows, allowance: int = 1) -> Layout:
    if rows.sparse_terms > max(rows.dense_terms, 100):
        return "gram" if rows.terms <= MAX_GRAM_OF_SPARSE * allowance else "sparse"
    return "gram" if rows.terms <= max(rows.count, 200) else "wide"


def layout_for(rows: Rows, recipe: Recipe, folds: Folds | None) -> Layout:
    layout = layout_of(rows, 1 + (recipe.method == "ols" and folds is None))
    stored = (folds.groups if folds else 1) * rows.terms**2
    if layout == "gram" and stored > max(MAX_FOLD_GRAM_CELLS, 8 * rows.count * rows.dense_terms):
        return "sparse" if rows.sparse_terms > rows.dense_terms else "wide"
    return layout


def prepare(
    rows: Rows,
    recipe: Recipe,
    folds: Folds | None = None,
    progress: Progress | None = None,
    known: Groups | None = None,
) -> Study:
    if not rows.count:
        raise Unsolvable("There are no rows to fit.")
    layout, encoded_for = layout_for(rows, recipe, folds), folds and folds.encoded_for
    source = _as_needed(rows, layout)
    labels = None if encoded_for or not folds else folds.labels
    try:
        groups = known or group_moments(source, labels, layout == "gram", progress)
        grouped = _Grouped(source, recipe, layout, groups)
    except MissingValues:
        # Only the Gram matrix can impute for itself. Here each fold gets its own filled copy.
        filled = _filled(source, np.ones(rows.count, bool))
        grouped = _Grouped(filled, recipe, layout, group_moments(filled, None, full=False))
        if folds:
            encoded_for = lambda fold: _filled(source, _roles(folds, fold) == 0)  # noqa: E731
    whole = grouped.problem(grouped.span(0, grouped.count), None)
    _check(whole.scaling)
    if folds is None:
        return Study(whole, [])
    filled_folds = np.zeros(folds.groups, bool)
    filled_folds[folds.labels] = True  # Unlike `bincount`, this makes no copy of 8 bytes a row.
    if not filled_folds.all():
        raise Unsolvable("A fold has no rows. Use fewer folds.")

    def shared(fold: int) -> Fold:
        held_out = folds.validating(fold)
        moments = grouped.span(0, held_out) if folds.forward else grouped.without(held_out)
        return grouped.fold(moments, lambda: _roles(folds, fold), held_out)

    def separate(fold: int) -> Fold:
        assert encoded_for
        roles, own = _roles(folds, fold), _as_needed(encoded_for(fold), layout)
        alone = _Grouped(own, recipe, layout, group_moments(own, roles, layout == "gram"))
        return alone.fold(alone.groups[0], lambda: roles, 1)

    build = separate if encoded_for else shared
    return Study(whole, [partial(build, fold) for fold in range(folds.count)], not encoded_for)


class _Grouped:
    """Rows in labelled groups, whose moments are merged by halves so that folds share merges."""

    def __init__(self, rows: Rows, recipe: Recipe, layout: Layout, groups: Groups) -> None:
        self.rows, self.recipe, self.layout, self.groups = rows, recipe, layout, groups
        self.count = len(self.groups)
        self._spans: dict[tuple[int, int], Moments] = {}
        self._screen: Screen | None = None

    def span(self, start: int, stop: int) -> Moments:
        if stop - start == 1:
            return self.groups[start]
        if (start, stop) not in self._spans:
            middle = start + (1 << (stop - start - 1).bit_length() - 1)
            self._spans[start, stop] = merge(self.span(start, middle), self.span(middle, stop))
        return self._spans[start, stop]

    def without(self, group: int, start: int = 0, stop: int | None = None) -> Moments:
        """A merge of the other groups. Unlike a subtraction, it keeps a constant term constant."""
        stop = self.count if stop is None else stop
        middle = start + (1 << (stop - start - 1).bit_length() - 1)
        own, other = (start, middle), (middle, stop)
        if group >= middle:
            own, other = other, own
        rest = self.span(*other)
        return rest if own[1] - own[0] == 1 else merge(rest, self.without(group, *own))

    def problem(self, moments: Moments, roles: Callable[[], Indices] | None) -> Problem:
        recipe, rows = self.recipe, self.rows
        scaling = Scaling(imputed(moments), rows.terms, recipe.intercept, recipe.standardize)
        own = (lambda: rows) if roles is None else partial(self._having, roles, 0)
        if self.layout == "gram":
            return GramProblem(scaling, own)
        block = rows.load()
        members = np.arange(rows.count) if roles is None else np.flatnonzero(roles() == 0)
        if self.layout == "sparse":
            return SparseProblem(scaling, own, block, members)
        problem = WideProblem(scaling, own, block, members)
        # The first problem is that of all the rows, unless the rows were encoded for one fold.
        if self._screen is None:
            self._screen = Screen(block, scaling, exact=roles is None and block.weight is None)
        problem.screen = self._screen
        return problem

    def fold(self, training: Moments, roles: Callable[[], Indices], held_out: int) -> Fold:
        problem = self.problem(training, cache(roles))
        moments = None
        if self.layout == "gram":
            moments = imputed(self.groups[held_out], problem.scaling.moments)
        return Fold(problem, partial(self._having, roles, 1), moments)

    def _having(self, roles: Callable[[], Indices], role: int) -> Rows:
        return self.rows.selected(roles() == role)


def _roles(folds: Folds, fold: int) -> Indices:
    """For each row: 0 if it trains the fold, 1 if it validates it, 2 if it comes later."""
    held_out = folds.validating(fold)
    roles = (folds.labels == held_out).astype(np.int8)
    if folds.forward:
        roles[folds.labels > held_out] = 2
    return roles


def _as_needed(rows: Rows, layout: Layout) -> Rows:
    if layout == "gram":
        return rows
    block = rows.load()
    if layout == "wide" and block.sparse is not None:
        block = Block(np.hstack([block.dense, block.sparse.toarray()]), block.y, block.weight)
    return _holding(rows, block)


def _holding(rows: Rows, block: Block) -> Rows:
    dense_terms = block.dense.shape[1]
    return Rows(
        [lambda: block],
        [rows.count],
        dense_terms,
        rows.terms - dense_terms,
        rows.outputs,
        rows.categories,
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
