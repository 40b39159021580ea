"""One pass over the rows that evaluates many models, with two matrix products a chunk."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from solvers.arrays import Floats, Indices, Mask
from solvers.data.rows import Block, Rows
from solvers.families import Family
from solvers.kernels import passes as kernels
from solvers.kernels.families import loop_of
from solvers.kernels.jit import by_rows, frozen
from solvers.newton.row_loss import response_of, weighted_gram
from solvers.threads import on_threads, spans_by_core

CHUNK_CELLS = 2**17
_NO_LOSSES, _NO_CURVATURE = np.empty(0), np.empty((0, 0, 0))


@dataclass(frozen=True)
class Basis:
    """The columns that all folds share: 1, the standardised dense terms, an indicator for each
    that has missing values, and the sparse terms as they are."""

    affine: Floats  # the centre and the scale of each dense term
    gaps: Indices
    sparse_terms: int

    @property
    def dense_width(self) -> int:
        return 1 + self.affine.shape[1] + len(self.gaps)


@dataclass(frozen=True)
class Probe:
    """The models of one pass, and what is wanted of them. Rows come in labelled groups."""

    b: Floats  # (models, outputs, columns), in a `Basis`
    trains: Mask  # (models, groups)
    validates: Indices | None = None  # the group on which each model's deviance is wanted
    losses: bool = False
    hessians: Mask | None = None  # (models,)
    precision: type = np.float64
    hessian_precision: type = np.float32
    hessian_stride: int = 1  # Hessians come from one chunk in so many


@dataclass
class Sums:
    """These are each model's sums over the rows, with weights as shares of the total weight."""

    losses: Floats
    gradients: Floats
    hessians: dict[int, Floats]
    hessian_weights: Floats
    held_out: Floats  # of the deviance

    def add(self, other: "Sums") -> "Sums":
        for name in ("losses", "gradients", "hessian_weights", "held_out"):
            getattr(self, name).__iadd__(getattr(other, name))
        for model, hessian in other.hessians.items():
            self.add_hessian(model, hessian)
        return self

    def add_hessian(self, model: int, hessian: Floats) -> None:
        if model in self.hessians:
            self.hessians[model] += hessian
        else:
            self.hessians[model] = hessian


def evaluate_all(
    rows: Rows, labels: Indices, family: Family, basis: Basis, total_weight: float, probe: Probe
) -> Sums:
    work = partial(_block_sums, family, basis, total_weight, probe)
    return reduce(Sums.add, rows.map(work, labels))


def _block_sums(
    family: Family, basis: Basis, total_weight: float, probe: Probe, block: Block, labels: Indices
) -> Sums:
    def of_span(span: slice) -> Sums:
        models = len(probe.b)
        sums = Sums(np.zeros(models), np.zeros(probe.b.shape), {}, *np.zeros((2, models)))
        for label in range(probe.trains.shape[1]):
            members = span.start + np.flatnonzero(labels[span] == label)
            if len(members):
                _Group(family, basis, block, response, members).add_to(sums, probe, label)
        return sums

    response = response_of(block, total_weight)
    spans = spans_by_core(len(labels), len(labels) * (block.dense.shape[1] + 8))
    with np.errstate(all="ignore"):
        return reduce(Sums.add, on_threads([partial(of_span, span) for span in spans]))


class _Group:
    """The rows of a block that share a label, taken a chunk at a time."""

    def __init__(
        self,
        family: Family,
        basis: Basis,
        block: Block,
        response: tuple[Floats, Floats],
        members: Indices,
    ) -> None:
        self.family, self.basis, self.members = family, basis, members
        self.x, self.transposed = by_rows(block.dense)
        self.all_response, self.all_offset = response
        self.sparse = None
        if block.sparse is not None:
            starts, terms = frozen(block.sparse.indptr, np.int64), block.sparse.indices
            values = frozen(block.sparse.data)
            self.sparse = kernels.SparseRows(starts, frozen(terms, np.int32), values)

    @np.errstate(all="ignore")
    def add_to(self, sums: Sums, probe: Probe, label: int) -> None:
        trained, self.probe = np.flatnonzero(probe.trains[:, label]), probe
        judged = (
            trained[:0] if probe.validates is None else np.flatnonzero(probe.validates == label)
        )
        curved = [] if probe.hessians is None else np.flatnonzero(probe.hessians[trained]).tolist()
        if not len(trained) + len(judged):
            return
        outputs, split = probe.b.shape[1], self.basis.dense_width
        b: np.ndarray
        held_b: np.ndarray
        b, held_b = (
            np.ascontiguousarray(probe.b[models].T, probe.precision) for models in (trained, judged)
        )
        gradients = np.zeros((len(b), outputs * len(trained)))
        losses, held_out = np.zeros(len(trained) * probe.losses), np.zeros(len(judged))
        for count in self._chunks(split + outputs * (len(trained) + len(judged))):
            if len(judged):
                self._apply(held_b, held_out, False, _NO_CURVATURE)
            if not len(trained):
                continue
            wanted = curved if count % probe.hessian_stride == 0 else []
            shape = (len(trained), outputs, len(self.rows))
            curvature = np.empty(shape) if wanted else _NO_CURVATURE
            slopes = self._apply(b, losses, True, curvature)
            gradients[:split] -= self.z.T @ slopes
            if self.sparse:
                scattered = np.zeros(gradients[split:].shape, slopes.dtype)
                kernels.add_sparse_transposed(self.sparse, self.rows, slopes, scattered)
                gradients[split:] -= scattered
            for place in wanted:
                hessian = self.family.hessian(self, self.response, _NO_LOSSES, curvature[place])
                sums.add_hessian(int(trained[place]), hessian)
                sums.hessian_weights[trained[place]] += self.response[0].sum()
        sums.gradients[trained] += gradients.reshape(len(b), outputs, -1).T
        if probe.losses:
            sums.losses[trained] += losses
        if len(judged):
            weight, y = self.all_response[:2, self.members]
            sums.held_out[judged] += 2 * (held_out - weight @ self.family.saturated_loss(y))

    def gram(self, weights: Floats) -> Floats:
        dense = weighted_gram(self.z, weights, self.probe.hessian_precision)
        if not self.sparse:
            return dense
        terms = self.basis.sparse_terms
        cross, half = np.zeros((terms, len(dense))), np.zeros((terms, terms))
        weighted = np.multiply(self.z, weights[:, None], order="C")
        kernels.add_sparse_transposed(self.sparse, self.rows, weighted, cross)
        kernels.add_sparse_gram(self.sparse, self.rows, np.ascontiguousarray(weights), half)
        return np.block([[dense, cross.T], [cross, half + half.T]])

    def _chunks(self, cells_a_row: int) -> Iterator[int]:
        """Load each chunk in turn, and yield its number."""
        basis, width = self.basis, self.basis.dense_width
        # A sparse chunk is long, since it has a fixed cost for each term.
        least = max(256, 8 * basis.sparse_terms)
        height = max(CHUNK_CELLS // cells_a_row, least)
        if self.probe.hessians is not None and self.probe.hessians.any():
            height = max(
                height, 64 * basis.sparse_terms, min(4 * width * self.probe.b.shape[1], 8192)
            )
        room: np.ndarray = np.empty(min(height, len(self.members)) * width, self.probe.precision)
        for count, start in enumerate(range(0, len(self.members), height)):
            self.rows = rows = self.members[start : start + height]
            laid = room[: len(rows) * width].reshape(
                (width, -1) if self.transposed else (-1, width)
            )
            kernels.standardised_rows(self.x, self.transposed, rows, basis.affine, basis.gaps, laid)
            self.z = laid.T if self.transposed else laid
            self.response, self.offset = self.all_response.take(rows, 1), self.all_offset[rows]
            yield count

    def _apply(self, b: np.ndarray, losses: Floats, slopes: bool, curvature: Floats) -> np.ndarray:
        """Run the family on the chunk for `b` of shape (columns, outputs, models)."""
        split, flat = self.basis.dense_width, b.reshape(len(b), -1)
        eta = self.z @ flat[:split]
        if self.sparse:
            kernels.add_sparse(self.sparse, self.rows, flat[split:], eta)
        family, by_output = loop_of(self.family), eta.reshape(-1, *b.shape[1:])
        kernels.apply_family(
            family, self.response, self.offset, by_output, losses, slopes, curvature
        )
        return eta
