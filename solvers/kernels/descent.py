"""Products and coordinate descent on sparse columns, with centring left implicit."""

from typing import NamedTuple

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.kernels.jit import kernel
from solvers.kernels.quadratic import Penalty


class SparseColumns(NamedTuple):
    """A matrix X in compressed columns, with `G = XᵀX − means·meansᵀ`.

    A `fitted` vector holds X·b and then, as its last entry, means·b.
    """

    starts: Indices
    rows: Indices  # unsigned, which spares the test for a negative index
    values: Floats
    means: Floats
    diagonal: Floats


@kernel
def _column_dot(columns: SparseColumns, j: int, fitted: Floats) -> float:
    rows, values = columns.rows, columns.values
    total = -columns.means[j] * fitted[-1]
    for at in range(columns.starts[j], columns.starts[j + 1]):
        total += values[at] * fitted[rows[at]]
    return total


@kernel
def _add_column(columns: SparseColumns, j: int, amount: float, fitted: Floats) -> None:
    rows, values = columns.rows, columns.values
    fitted[-1] += amount * columns.means[j]
    for at in range(columns.starts[j], columns.starts[j + 1]):
        fitted[rows[at]] += amount * values[at]


@kernel
def combine(columns: SparseColumns, terms: Indices, amounts: Floats, fitted: Floats) -> None:
    """Set `fitted` for the coefficients `amounts` on `terms`."""
    for i in range(len(fitted)):
        fitted[i] = 0.0
    for i in range(len(terms)):
        _add_column(columns, terms[i], amounts[i], fitted)


@kernel
def correlate(columns: SparseColumns, terms: Indices, fitted: Floats, out: Floats) -> None:
    """The entries of G·b on `terms`."""
    for i in range(len(terms)):
        out[i] = _column_dot(columns, terms[i], fitted)


@kernel
def sweep(
    columns: SparseColumns,
    linear: Floats,
    penalty: Penalty,
    strengths: tuple[float, float],
    terms: Indices,
    b: Floats,
    fitted: Floats,
) -> int:
    """Minimise over each of `terms` in turn; return how many changed sign or left zero."""
    l1, l2 = strengths
    changes = 0
    for j in terms:
        curvature = columns.diagonal[j] + l2 * penalty.l2[j]
        if curvature == 0.0:
            continue
        free = linear[j] - _column_dot(columns, j, fitted) + columns.diagonal[j] * b[j]
        shrunk = np.sign(free) * max(abs(free) - l1 * penalty.l1[j], 0.0) / curvature
        new = min(max(shrunk, penalty.lower[j]), penalty.upper[j])
        if new != b[j]:
            changes += np.sign(new) != np.sign(b[j])
            _add_column(columns, j, new - b[j], fitted)
            b[j] = new
    return changes
