"""How a fit holds its data, chosen with an estimate of the memory that this takes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from solvers.config import FitConfig
from solvers.data.rows import Rows
from solvers.families import Cox, Family, Quantile
from solvers.quadratic.ridge import MAX_SPARSE_KERNEL
from solvers.quadratic.working_set import MAX_SLOTS, SLOTS_PER_ACTIVE, SPARE_SLOTS
from solvers.threads import CORES, on_threads

Layout = Literal["gram", "wide", "sparse"]

MAX_GRAM_OF_SPARSE = 2500  # terms; OLS, which has no folds and needs G for inference, gets twice
FEW_SPARSE_ROWS = 1500  # up to so many, a lasso is solved sooner on their dense copy
DENSE_ENOUGH = 8  # a matrix with one value in so many cells is solved sooner as a dense one
FEW_CELLS = 2**24  # so few moments are kept for every fold, however small the folds are
FEW_TERMS = 50  # so few that a fold is solved sooner than it is handed to a thread
TALL_ROWS, MAX_HELD_CELLS = 20_000, 2**25
MAX_STREAMED = 3000  # coefficients, whose Hessians a pass must carry
TALL_TOGETHER = 11  # folds of a family that share each pass
MAX_HESSIAN = 3500  # coefficients; a fit in memory with more goes without their Hessian
WIDE_TOGETHER = 4  # wide problems that share each screening product


@dataclass(frozen=True)
class Plan:
    layout: Layout
    bundle: int = 1  # how many folds share one set of kept moments; a power of two
    threads: int = CORES  # how many folds are solved at once
    peak_bytes: int = 0


def layout_of(rows: Rows, allowance: int = 1) -> Layout:
    filled = rows.terms <= DENSE_ENOUGH * (rows.dense_terms + rows.indicators)
    if rows.sparse_terms > max(rows.dense_terms, 100) and not filled:
        return "gram" if rows.terms <= MAX_GRAM_OF_SPARSE * allowance else "sparse"
    return "gram" if rows.terms <= max(rows.count, 200) else "wide"


def is_streamed(rows: Rows, family: Family) -> bool:
    """Whether a family's fit in the Gram layout reads a part at a time, or holds the rows."""
    if isinstance(family, Cox | Quantile) or rows.terms * rows.outputs > MAX_STREAMED:
        return False
    tall = rows.count >= max(TALL_ROWS, 100 * rows.terms)
    return tall or rows.count * rows.terms > MAX_HELD_CELLS or rows.mapper is not on_threads


def needs_all_rows(rows: Rows, family: Family | None = None) -> bool:
    """Whether a fit holds the rows in memory, rather than reading them a part at a time."""
    return layout_of(rows) != "gram" or not (family is None or is_streamed(rows, family))


def can_leave_one_out(rows: Rows) -> bool:
    return layout_of(rows) != "sparse" or rows.count <= MAX_SPARSE_KERNEL


def plan_for(rows: Rows, config: FitConfig, groups: int = 1) -> Plan:
    """The fastest plan for so many groups of rows within `config.memory`, or else the leanest."""
    plans = []
    for plan in _plans(rows, config, groups):
        plans.append(replace(plan, peak_bytes=8 * int(_peak_cells(rows, config, groups, plan))))
        if plans[-1].peak_bytes <= config.memory:
            break
    return min(plans, key=lambda plan: plan.peak_bytes)


def _plans(rows: Rows, config: FitConfig, groups: int) -> Iterator[Plan]:
    """Yields the possible plans, from the fastest to the leanest."""
    layout = layout_of(rows, 1 + (config.method == "ols" and groups == 1))
    if layout == "sparse" and _is_sooner_dense(rows, config):
        yield from _plans_in(rows, config, groups, "wide")
    yield from _plans_in(rows, config, groups, layout)


def _is_sooner_dense(rows: Rows, config: FitConfig) -> bool:
    """Among few sparse rows many columns are copies of others, which slows coordinate descent."""
    is_lasso = config.method == "elastic-net" and min(config.l1_ratios) > 0
    is_small = rows.count <= FEW_SPARSE_ROWS and rows.count * rows.terms <= MAX_HELD_CELLS
    return is_lasso and is_small and config.family is None and config.solver == "auto"


def _plans_in(rows: Rows, config: FitConfig, groups: int, layout: Layout) -> Iterator[Plan]:
    bundle, bundles = 1, layout == "gram"
    # Moments that outweigh their rows are cheaper to compute again than to keep.
    worth_keeping = max(FEW_CELLS, 2 * rows.count * rows.terms)
    while bundles and bundle < groups and -(-groups // bundle) * rows.terms**2 > worth_keeping:
        bundle *= 2
    while True:
        quick = rows.terms <= FEW_TERMS and config.family is None
        threads = 1 if quick else min(CORES, groups + (groups > 1))
        while threads:
            yield Plan(layout, bundle, threads)
            threads //= 2
        if not bundles or bundle >= groups:
            return
        bundle *= 2


def _peak_cells(rows: Rows, config: FitConfig, groups: int, plan: Plan) -> float:
    """The multiples count the copies that each solver makes."""
    count, terms, smooth = rows.count, rows.terms, config.method in ("ols", "ridge")
    alphas = config.alphas if isinstance(config.alphas, int) else len(config.alphas)
    points = (1 if config.method == "ols" else alphas) * len(config.relax)
    # A lasso path holds only the terms that enter, which are about as many as the rows at most.
    breadth = terms if smooth or config.l1_ratios != (1.0,) else min(terms, 2 * count)
    paths: float = points * rows.outputs * breadth * (plan.threads + 2)
    if config.family:
        paths += _family_cells(rows, config, groups, plan, points)
    if plan.layout == "gram":
        kept = -(-groups // plan.bundle) + (groups - 1).bit_length()
        solving = plan.threads * (5 if smooth and points > 1 else 3)
        return paths + (terms + rows.outputs) ** 2 * (kept + max(solving, 4))
    if plan.layout == "sparse":
        stored = 1.5 * count * (rows.dense_terms + rows.indicators)
        kernel = 5 * count**2 if smooth and count <= MAX_SPARSE_KERNEL else 0
        return paths + 2 * stored + plan.threads * (2 * stored + kernel + 30 * terms)
    if smooth:
        return paths + 2 * count * terms + plan.threads * (count * terms + 5 * count**2)
    slots = min(terms, SLOTS_PER_ACTIVE * count + SPARE_SLOTS, MAX_SLOTS)
    together = plan.threads * max(min(WIDE_TOGETHER, groups), rows.outputs)
    return paths + 2.5 * count * terms + together * (slots * count + count**2 + 20 * terms)


def _family_cells(rows: Rows, config: FitConfig, groups: int, plan: Plan, points: int) -> float:
    """What a family needs beyond least squares: its Hessians, and its rows unless they stream."""
    assert config.family is not None
    count, coefficients = rows.count, (rows.terms + 1) * rows.outputs
    if plan.layout == "gram" and is_streamed(rows, config.family):
        together = min(groups + 1, TALL_TOGETHER)
        # Each group has a Hessian at each anchor, of which large models get as few as four.
        anchors = min(points, 10, max(2**25 // (together * coefficients**2), 4))
        tracks = 6 * together * points * coefficients
        sample = 5 * min(count, 8000) * rows.terms  # The first, rough path is solved in memory.
        return sample + tracks + coefficients**2 * (2 * together * anchors + 6) + count / 2
    # A lasso's working set outgrows the rows by little, and ridge is solved in their span.
    hessian = min(coefficients, 2 * count * rows.outputs, MAX_HESSIAN) ** 2
    by_row = 40 * count * rows.outputs + min(3 * points * count * rows.outputs, 2**23)
    if plan.layout == "sparse":
        return plan.threads * (4 * hessian + by_row + min(count * rows.terms, 2**23))
    copies = (1 + 2.5 * plan.threads) * count * rows.terms
    return copies + plan.threads * (4 * hessian + by_row)
