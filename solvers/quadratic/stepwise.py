"""Forward selection and forward stagewise regression: one term a step, from columns of G."""

import numpy as np

from solvers.arrays import Floats
from solvers.config import FitConfig
from solvers.errors import Unsolvable
from solvers.linalg.triangular import solve_upper
from solvers.quadratic.subproblem import Solution, Subproblem

MAX_STAGEWISE_STEPS = 50_000
MAX_PATH_CELLS = 2**26
DEPENDENT = 1e-14  # the share of a term's variance, left by those chosen, that counts as none


def forward_selection(subproblem: Subproblem, config: FitConfig) -> tuple[Floats, Solution]:
    """Add the term that lowers the residual sum most, and refit. Returns each step's alpha too.

    That fall is `gradient² / left`, where `left` is the variance that the chosen terms leave
    of a term. Both follow from one more row of G's Cholesky factor.
    """
    problem, gradient = subproblem.problem, subproblem.linear.copy()
    caps = (
        config.max_iter,
        config.max_features,
        problem.terms,
        problem.rows().count - config.intercept,
    )
    steps = min(cap for cap in caps if cap is not None)
    _check_size(steps * problem.terms)
    rows, left = np.empty((steps, problem.terms)), np.zeros(problem.terms)
    left[problem.scaling.varying] = 1.0
    chosen: list[int] = []
    rotated, alphas = [], [_largest(subproblem, gradient)]
    for step in range(steps):
        usable = (left > DEPENDENT * (1 + step)) & (np.abs(gradient) > subproblem.tolerance)
        if not usable.any():
            break
        term = _first_largest(np.abs(gradient) * usable / np.sqrt(np.where(usable, left, 1.0)))
        rows[step] = (problem.column(term) - rows[:step, term] @ rows[:step]) / np.sqrt(left[term])
        rotated.append(gradient[term] / np.sqrt(left[term]))
        gradient -= rotated[-1] * rows[step]
        left -= rows[step] ** 2
        left[term] = 0.0
        chosen.append(term)
        alphas.append(_largest(subproblem, gradient))
    count, terms = len(chosen), np.array(chosen, np.intp)
    sides = np.triu(np.outer(rotated, np.ones(count + 1)), 1)
    b = solve_upper(np.triu(rows[:count, terms]), sides).T
    order = np.argsort(terms)
    terms, b = terms[order], np.ascontiguousarray(b[:, order])
    # The certificate of a step is that of least squares on its own terms.
    slopes = (
        (subproblem.linear[terms] - b @ problem.gram(terms))
        * (b != 0)
        * subproblem.penalty.certificate_scale[terms]
    )
    return np.array(alphas), Solution(
        terms, b, np.abs(slopes).max(axis=1, initial=0) / subproblem.gradient_scale
    )


def forward_stagewise(subproblem: Subproblem, config: FitConfig) -> tuple[Floats, Solution]:
    """Nudge the term most correlated with the residual, until a nudge no longer helps.

    It minimises nothing on the way, so its certificate is its distance from least squares.
    """
    problem, gradient = subproblem.problem, subproblem.linear.copy()
    size = config.step * problem.scaling.spread[problem.terms + subproblem.output]
    columns: dict[int, Floats] = {}
    moves: list[tuple[int, int]] = []
    counts, alphas = np.zeros(problem.terms, int), [_largest(subproblem, gradient)]
    for _ in range(MAX_STAGEWISE_STEPS if config.max_iter is None else config.max_iter):
        term = _first_largest(np.abs(gradient))
        full = config.max_features is not None and np.count_nonzero(counts) >= config.max_features
        if abs(gradient[term]) <= size / 2 * (1 + 1e-9) or (full and not counts[term]):
            break
        if term not in columns:
            columns[term] = problem.column(term)
        _check_size(len(columns) * max(len(moves), problem.terms))
        sign = 1 if gradient[term] > 0 else -1
        gradient -= sign * size * columns[term]
        counts[term] += sign
        moves.append((term, sign))
        alphas.append(_largest(subproblem, gradient))
    else:
        if config.max_iter is None:
            raise Unsolvable(
                f"Forward stagewise has not finished in {MAX_STAGEWISE_STEPS:,} steps. "
                "Raise `step`, or set `max_iter` to stop it early."
            )
    moved, signs = np.array(moves, np.intp).reshape(-1, 2).T
    terms, places = np.unique(moved, return_inverse=True)
    b = np.zeros((len(moves) + 1, len(terms)))
    b[np.arange(1, len(b)), places] = signs
    return np.array(alphas), Solution(
        terms, b.cumsum(axis=0) * size, np.array(alphas) / subproblem.gradient_scale
    )


def _largest(subproblem: Subproblem, gradient: Floats) -> float:
    return float(np.abs(gradient * subproblem.penalty.certificate_scale).max(initial=0.0))


def _first_largest(values: Floats) -> int:
    """Rounding error does not break a tie: the earlier term wins."""
    return int((values >= values.max() * (1 - 1e-12)).argmax())


def _check_size(cells: int) -> None:
    if cells > MAX_PATH_CELLS:
        raise Unsolvable(
            "This path has too many steps and terms to store. Set `max_features` or `max_iter`."
        )
