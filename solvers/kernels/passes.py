"""The loops around the two matrix products with which many models are evaluated in one pass."""

from typing import NamedTuple

import numpy as np

from solvers.arrays import Floats, Indices, Reals
from solvers.kernels.families import evaluate
from solvers.kernels.jit import kernel, strict_kernel

TILE = 512  # values that go through a family's loop at a time


class SparseRows(NamedTuple):
    starts: Indices
    terms: Indices
    values: Floats


@strict_kernel
def standardised_rows(
    x: Floats, transposed: bool, rows: Indices, affine: Floats, gaps: Indices, out: Reals
) -> None:
    """`out = [1, (x[rows] − affine[0])·affine[1], indicators of the gaps]`, laid out as `x` is."""
    centre, scale, terms = affine[0], affine[1], affine.shape[1]
    if transposed:
        for j in range(terms):
            source, target, shift, factor = x[j], out[1 + j], centre[j], scale[j]
            for i in range(len(rows)):
                target[i] = (source[np.uintp(rows[i])] - shift) * factor
    else:
        for i in range(len(rows)):
            source, target = x[rows[i]], out[i, 1:]
            for j in range(terms):
                target[j] = (source[j] - centre[j]) * scale[j]
    by_term = out[:, :] if transposed else out.T[:, :]
    for i in range(len(rows)):
        by_term[0, i] = 1.0
    for place, j in enumerate(gaps):
        for i in range(len(rows)):
            missing = np.isnan(by_term[1 + j, i])
            by_term[1 + terms + place, i] = missing
            if missing:
                by_term[1 + j, i] = 0.0


@kernel
def apply_family(
    family: tuple[int, float],
    response: Floats,
    offset: Floats,
    eta: Reals,
    losses: Floats,
    slopes: bool,
    curvature: Floats,
) -> None:
    """Evaluate a family on `eta`, of shape (rows, outputs, models).

    Each model's loss is added to `losses`, unless that is empty. With `slopes`, `eta` is replaced
    by the gradient. `curvature`, unless it is empty, has the shape (models, outputs, rows).
    """
    rows, outputs, models = eta.shape
    fields, height = len(response), max(TILE // models, 1)
    room = np.empty((4, max(fields, outputs) * height * models))
    repeated, linear, out, curved = room[0], room[1], room[2], room[3]
    for first in range(0, rows, height):
        count = min(height, rows - first)
        size, shape = count * models, (count * models, outputs, fields)
        for i in range(count):
            for field in range(fields):
                target, value = repeated[field * size + i * models :], response[field, first + i]
                for m in range(models):
                    target[m] = value
            for k in range(outputs):
                target, source = linear[k * size + i * models :], eta[first + i, k]
                value = offset[first + i]
                for m in range(models):
                    target[m] = source[m] + value
        if len(losses):
            evaluate(family, shape, True, repeated, linear, out, curved)
            for i in range(count):
                target = out[i * models :]
                for m in range(models):
                    losses[m] += target[m]
        if not slopes:
            continue
        evaluate(family, shape, False, repeated, linear, out, curved)
        for i in range(count):
            for k in range(outputs):
                target, source = out[k * size + i * models :], eta[first + i, k]
                for m in range(models):
                    source[m] = target[m]
                for m in range(len(curvature)):
                    curvature[m, k, first + i] = curved[k * size + i * models + m]


@kernel
def add_sparse(sparse: SparseRows, rows: Indices, b: Reals, eta: Reals) -> None:
    """`eta += sparse[rows] @ b`."""
    for i, row in enumerate(rows):
        target = eta[i]
        for at in range(sparse.starts[row], sparse.starts[row + 1]):
            source, value = b[sparse.terms[at]], eta.dtype.type(sparse.values[at])
            for m in range(len(target)):
                target[m] += value * source[m]


@kernel
def add_sparse_transposed(sparse: SparseRows, rows: Indices, slopes: Reals, out: Reals) -> None:
    """`out += sparse[rows].T @ slopes`."""
    for i, row in enumerate(rows):
        source = slopes[i]
        for at in range(sparse.starts[row], sparse.starts[row + 1]):
            target, value = out[sparse.terms[at]], out.dtype.type(sparse.values[at])
            for m in range(len(target)):
                target[m] += value * source[m]


@kernel
def add_sparse_gram(sparse: SparseRows, rows: Indices, weights: Floats, out: Floats) -> None:
    """Add to `out` one half of the weighted Gram matrix: `out + out.T` is the whole."""
    starts, terms, values = sparse
    for i, row in enumerate(rows):
        for at in range(starts[row], starts[row + 1]):
            target, value = out[terms[at]], weights[i] * values[at]
            for other in range(starts[row], at):
                target[terms[other]] += value * values[other]
            target[terms[at]] += 0.5 * value * values[at]
