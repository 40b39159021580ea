"""The solver for tall data, which reads the rows a part at a time, here or on a cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import scipy.sparse as sp

from solvers.arrays import Floats, Indices, Mask
from solvers.data.rows import Block, Rows
from solvers.data.scaling import Scaling
from solvers.families import Family
from solvers.newton.damped import Evaluation, Optimum, Request, Search, minimise, run_together
from solvers.newton.in_memory import InMemory
from solvers.newton.passes import Basis, Probe, Sums, evaluate_all
from solvers.newton.penalty import PointPenalty
from solvers.quadratic.problem import GramProblem, Problem

SAMPLE_ROWS, SAMPLE_CELLS, SAMPLE_PARTS = 8000, 2**21, 8
HESSIAN_CELLS = 2**23  # of the Hessians that one pass takes for searches


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """All the rows, or a fold's training rows, as one pass over all the rows sees them."""

    to_basis: sp.csr_array  # from its own coefficients of one output to those of the shared basis
    trains: Mask  # by group
    share: float  # of the total weight
    validates: int = -1

    def in_basis(self, b: Floats) -> Floats:
        """(models, outputs, columns) from one flat row of coefficients a model."""
        mapped = (self.to_basis @ b.reshape(-1, self.to_basis.shape[1]).T).T
        return mapped.reshape(len(b), -1, self.to_basis.shape[0])

    def gradients(self, sums: Floats) -> Floats:
        """The other way, for the mean loss's gradients."""
        mapped = (self._from_basis @ sums.reshape(-1, sums.shape[2]).T).T
        return np.ascontiguousarray(mapped).reshape(len(sums), -1) / self.share

    def hessian(self, mean: Floats) -> Floats:
        outputs = len(mean) // self.to_basis.shape[0]
        mapping = (
            sp.block_diag([self._from_basis] * outputs, "csr") if outputs > 1 else self._from_basis
        )
        return mapping @ (mapping @ mean).T

    @cached_property
    def _from_basis(self) -> sp.csr_array:
        return self.to_basis.T.tocsr()


class Streamed:
    def __init__(self, problem: Problem, family: Family) -> None:
        self.problem, self.family, self.rows = problem, family, problem.rows()
        scaling, dense = problem.scaling, self.rows.dense_terms
        deviation = scaling.moments.deviation[:dense]
        affine = np.array([scaling.means[:dense], 1 / np.where(deviation > 0, deviation, 1.0)])
        self.basis = Basis(affine, np.array(problem.gaps, np.intp), self.rows.sparse_terms)
        self.labels: Indices = np.zeros(self.rows.count, np.int8)
        self.whole = self.training_set(problem, np.ones(1, bool))

    @cached_property
    def sample(self) -> InMemory:
        """Evenly spaced rows of evenly spaced parts, in the units of all the rows."""
        rows, problem = self.rows, self.problem
        wanted = max(min(SAMPLE_ROWS, SAMPLE_CELLS // rows.terms), 2 * rows.terms)
        filled = np.flatnonzero(rows.sizes)
        parts = filled[np.unique(np.linspace(0, len(filled) - 1, SAMPLE_PARTS).astype(int))]
        sizes = [rows.sizes[part] for part in parts]
        few = replace(rows, parts=[rows.parts[part] for part in parts], sizes=sizes)
        blocks = list(few.map(partial(_every, max(few.count // wanted, 1))))
        sizes = [len(block.y) for block in blocks]
        held = Rows(
            [partial(_every, 1, block) for block in blocks],
            sizes,
            rows.dense_terms,
            rows.sparse_terms,
        )
        block = held.load()
        weight = np.ones(len(block.y)) if block.weight is None else block.weight
        block = replace(block, weight=weight * (problem.scaling.moments.weight / weight.sum()))
        small = GramProblem(
            problem.scaling, lambda: replace(held, parts=[lambda: block], sizes=[len(weight)])
        )
        small.gaps = problem.gaps
        return InMemory(small, self.family)

    @property
    def mean_offset(self) -> float:
        return self.sample.mean_offset

    @property
    def has_offset(self) -> bool:
        return self.sample.has_offset

    def curvature(self, intercepts: Floats) -> float:
        return self.sample.curvature(intercepts)

    def training_set(self, problem: Problem, trains: Mask, validates: int = -1) -> TrainingSet:
        """Maps a problem's centres, scales and fills to the basis that all folds share."""
        scaling, (centre, scale), gaps = problem.scaling, self.basis.affine, self.basis.gaps
        terms, dense = scaling.terms, len(centre)
        origin, mean, factor = scaling.affine[:, :terms]
        places = np.r_[1 : 1 + dense, self.basis.dense_width : 1 + len(gaps) + terms]
        fills = (scaling.moments.origin[gaps] - centre[gaps]) + scaling.moments.mean[gaps]
        shifts = (np.append(centre, np.zeros(terms - dense)) - origin) - mean
        entries = [
            (np.zeros(1, int), np.zeros(1, int), np.ones(1)),
            (np.zeros(terms, int), 1 + np.arange(terms), shifts * factor),
            (places, 1 + np.arange(terms), factor / np.append(scale, np.ones(terms - dense))),
            (1 + dense + np.arange(len(gaps)), 1 + gaps, fills * factor[gaps]),
        ]
        for levels in problem.categories:  # A level that it never saw gets the average effect.
            known = np.arange(levels.start, levels.stop)
            for unseen in known[scaling.means[levels] == 0]:
                average = scaling.means[levels] * factor[levels]
                entries.append((np.full(len(known), places[unseen]), 1 + known, average))
        rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
        to_basis = sp.csr_array((values, (rows, columns)), (1 + len(gaps) + terms, 1 + terms))
        share = scaling.moments.weight / self.problem.scaling.moments.weight
        return TrainingSet(to_basis, trains, share, validates)

    def probe(self, probe: Probe, labels: Indices) -> Sums:
        weight = self.problem.scaling.moments.weight
        return evaluate_all(self.rows, labels, self.family, self.basis, weight, probe)

    def search(
        self,
        searches: Sequence[Search],
        sets: Sequence[TrainingSet],
        labels: Indices,
        rough: bool = False,
    ) -> list[Optimum]:
        """Run one search on each training set, as many at a time as there is room for.

        A `rough` search works in single precision, with Hessians from some of the rows.
        """
        # A sample of the rows would miss the rare levels of a category.
        stride = 1 if self.basis.sparse_terms else max(min(8, self.rows.count // 25_000), 1)

        def evaluate(first: int, requests: dict[int, Request]) -> list[Evaluation]:
            asked = [(sets[first + place], request) for place, request in requests.items()]
            precise = any(request.precise for _, request in asked)
            probe = Probe(
                np.concatenate([rows.in_basis(request.b[None]) for rows, request in asked]),
                np.array([rows.trains for rows, _ in asked]),
                losses=True,
                hessians=np.array([request.hessian for _, request in asked]),
                hessian_precision=np.float64 if precise else np.float32,
                precision=np.float32 if rough and not precise else np.float64,
                hessian_stride=stride if rough and not precise else 1,
            )
            sums = self.probe(probe, labels)
            return [
                Evaluation(
                    sums.losses[at] / rows.share,
                    rows.gradients(sums.gradients[at : at + 1])[0],
                    rows.hessian(sums.hessians[at] / sums.hessian_weights[at])
                    if request.hessian
                    else None,
                )
                for at, (rows, request) in enumerate(asked)
            ]

        size = HESSIAN_CELLS // (self.problem.outputs * (1 + self.problem.terms)) ** 2 + 1
        return [
            optimum
            for first in range(0, len(searches), size)
            for optimum in run_together(searches[first : first + size], partial(evaluate, first))
        ]

    def minimise(
        self,
        penalty: PointPenalty,
        b: Floats,
        tolerance: float,
        settle: bool,
        here: Evaluation | None = None,
    ) -> Optimum:
        search = minimise(penalty, b, tolerance, settle, here)
        return self.search([search], [self.whole], self.labels)[0]

    def gradient(self, b: Floats, known: Evaluation | None = None) -> Floats:
        if known:
            return known.gradient
        probe = Probe(self.whole.in_basis(b[None]), self.whole.trains[None])
        return self.whole.gradients(self.probe(probe, self.labels).gradients)[0]

    def reach(self, step: Floats) -> float:
        """The most that a step changes any row's linear predictor."""
        scaling = self.problem.scaling
        step = step.reshape(self.problem.outputs, -1)
        return max(self.rows.map(partial(_reach, scaling, step)))


def _every(stride: int, block: Block) -> Block:
    return block.take(np.arange(0, len(block.y), stride))


def _reach(scaling: Scaling, step: Floats, block: Block) -> float:
    matrix = (step[:, 1:] / scaling.norm).T
    change = scaling.centred_product(block, np.arange(scaling.terms), matrix) + step[:, 0]
    return float(np.abs(change).max())
