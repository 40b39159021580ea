"""A triangular square root of G that reveals the rank, by the cheapest route that is safe."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from solvers.arrays import EPSILON, Floats, Indices
from solvers.data.rows import Block
from solvers.data.scaling import Scaling, chunks
from solvers.linalg.triangular import condition_number, solve_upper, triangle_of, upper_part
from solvers.quadratic.problem import Problem

SAFE_CONDITION = 3e3  # of the terms; the Gram matrix squares it
NEGLIGIBLE = 1e-12  # of a term's spread: what is left of it, by the others, if it is dependent


@dataclass(frozen=True)
class Dependencies:
    """The terms that share in a dependency, in coordinates v with `‖v‖ = ‖penalty_scale·b‖`.

    `b[terms] = spread·v` fits as `mix·v` does on the basic terms at `places`, and none is shorter.
    """

    places: Indices
    mix: Floats  # lower triangular
    terms: Indices
    spread: Floats


@dataclass(frozen=True)
class RankRevealingFactor:
    """`Z[:, basic] = Q·upper` and `Z[:, dependent] = Z[:, basic]·null`, with `rotated = yᵀQ`."""

    basic: Indices
    dependent: Indices
    upper: Floats
    null: Floats
    rotated: Floats  # (outputs, rank)
    condition: float
    noise: float  # the relative error of a solve with it

    def solve(self, side: Floats, transposed: bool = False) -> Floats:
        return solve_upper(self.upper, side, transposed)

    def shortest(self, basic: Floats, penalty_scale: Floats) -> Floats:
        """Spreads models on the basic terms, one in each column, over all the terms.

        Of the many that fit alike, it gives those with the least `‖penalty_scale·b‖`.
        """
        b = np.zeros((len(penalty_scale), basic.shape[1]))
        b[self.basic] = basic
        if len(self.dependent):
            dependencies = self.dependencies(penalty_scale)
            b[dependencies.terms] = dependencies.spread @ solve_upper(
                dependencies.mix.T, basic[dependencies.places], True
            )
        return b

    def dependencies(self, penalty_scale: Floats) -> Dependencies:
        tied = np.flatnonzero(self.null.any(axis=1))
        terms = np.concatenate([self.basic[tied], self.dependent])
        system = np.hstack([np.eye(len(tied)), self.null[tied]]).T / penalty_scale[terms, None]
        # Householder QR copes with rows of any scale if they come largest first.
        order = np.argsort(-np.abs(system).max(axis=1), kind="stable")
        q, r, pivots = linalg.qr(system[order], mode="economic", pivoting=True)
        return Dependencies(tied[pivots], r.T, terms[order], q / penalty_scale[terms[order], None])


def factorise(problem: Problem, terms: Indices) -> RankRevealingFactor:
    """Factorises G on `terms`, which ascend and are not constant."""
    if not len(terms):
        return RankRevealingFactor(
            terms,
            terms,
            np.empty((0, 0)),
            np.empty((0, 0)),
            np.empty((problem.outputs, 0)),
            1.0,
            0.0,
        )
    from_gram = None if len(terms) > max(problem.rows().count, 200) else _from_gram(problem, terms)
    return from_gram or _from_rows(problem, terms)


def _from_gram(problem: Problem, terms: Indices) -> RankRevealingFactor | None:
    factor, order, rank, _ = lapack.dpstrf(problem.gram(terms).T, tol=1e-10, overwrite_a=True)
    upper = upper_part(factor, rank)
    condition = condition_number(upper)
    if condition > SAFE_CONDITION:
        return None
    basic, dependent = terms[order[:rank] - 1], terms[order[rank:] - 1]
    noise = EPSILON * condition**2
    null = np.empty((rank, 0))
    if len(dependent):
        null = _null(upper, factor[:rank, rank:], noise, 100 * EPSILON * condition)
        # G cannot tell a dependent term from one within 1e-8 of it; the rows can.
        scaling, combinations = problem.scaling, np.zeros((len(terms), len(dependent)))
        combinations[order - 1] = np.vstack([-null, np.eye(len(dependent))])
        work = partial(_squares, scaling, terms, combinations / scaling.norm[terms, None])
        if (np.sqrt(sum(problem.rows().map(work))) > _negligible(scaling, terms)).any():
            return None
    rotated = solve_upper(upper, problem.linear[:, basic].T, transposed=True).T
    return RankRevealingFactor(basic, dependent, upper, null, rotated, condition, noise)


def _squares(scaling: Scaling, terms: Indices, matrix: Floats, block: Block) -> Floats:
    pieces = chunks(block, block.dense.shape[1] + matrix.shape[1])
    squares = (
        scaling.relative_weights(chunk) @ scaling.centred_product(chunk, terms, matrix) ** 2
        for chunk in pieces
    )
    return sum(squares, np.zeros(matrix.shape[1]))


def _from_rows(problem: Problem, terms: Indices) -> RankRevealingFactor:
    """Householder QR of `[Z, y]`, a block at a time, then a pivoted QR of its triangle."""
    triangle = np.empty((0, len(terms) + problem.outputs))
    for part in problem.rows().map(partial(_triangle, problem.scaling, terms)):
        triangle = _stacked(triangle, part)
    q, r, order = linalg.qr(triangle[:, : len(terms)], mode="economic", pivoting=True)
    rank = int(np.count_nonzero(np.abs(np.diagonal(r)) > _negligible(problem.scaling, terms)))
    upper = np.asfortranarray(r[:rank, :rank])
    condition = condition_number(upper)
    null = _null(upper, r[:rank, rank:], EPSILON * condition, 1e-14)
    rotated = triangle[:, len(terms) :].T @ q[:, :rank]
    basic, dependent = terms[order[:rank]], terms[order[rank:]]
    return RankRevealingFactor(
        basic, dependent, upper, null, rotated, condition, EPSILON * condition
    )


def _triangle(scaling: Scaling, terms: Indices, block: Block) -> Floats:
    origin, mean, scale = scaling.affine[:, terms]
    width = len(terms) + block.y.shape[1]
    triangle = np.empty((0, width))
    for chunk in chunks(block, width, 8 * width):
        z = np.hstack(
            [(scaling.values(chunk, terms) - origin - mean) * scale, scaling.centred_y(chunk)]
        )
        z *= np.sqrt(scaling.relative_weights(chunk))[:, None]
        if chunk.weight is not None:  # Heavy rows first, or light ones drown in their rounding.
            z = z[np.argsort(-chunk.weight, kind="stable")]
        triangle = _stacked(triangle, z)
    return triangle


def _stacked(triangle: Floats, more: Floats) -> Floats:
    both = np.vstack([triangle, more])
    return both if len(both) <= both.shape[1] else triangle_of(both)


def _negligible(scaling: Scaling, terms: Indices) -> float:
    """A term far from zero was rounded more coarsely, for its spread, when it was written."""
    offset = np.abs(scaling.affine[0, terms] * scaling.affine[2, terms]).max()
    return NEGLIGIBLE + min(4 * EPSILON * float(offset), 1e-9)


def _null(upper: Floats, rest: Floats, noise: float, negligible: float) -> Floats:
    """`upper⁻¹·rest`, less the rounding error that would tie terms to others' dependencies."""
    null = solve_upper(upper, rest)
    slight = np.abs(null) <= min(100 * noise, 1e-6) * np.abs(null).max(axis=0, initial=0)
    for column in np.flatnonzero(slight.any(axis=0)):
        kept = ~slight[:, column]
        shorter = np.linalg.lstsq(upper[:, kept], rest[:, column], rcond=EPSILON)[0]
        if np.linalg.norm(upper[:, kept] @ shorter - rest[:, column]) <= negligible:
            null[:, column] = 0.0
            null[kept, column] = shorter
    return null
