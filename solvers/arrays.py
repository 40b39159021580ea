"""The array types that the solvers pass around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Reals = NDArray[Any]  # in single or double precision
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

EPSILON = float(np.finfo(np.float64).eps)


def take_rows(matrix: NDArray[Any], rows: Indices | slice) -> NDArray[Any]:
    """`matrix[rows]`, which is several times slower where the matrix is laid out by columns."""
    if isinstance(rows, slice):
        return matrix[rows]
    return matrix.T.take(rows, axis=1).T if matrix.flags.fnc else matrix[rows]
