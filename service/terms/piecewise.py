"""A function of one or two columns that is a table of constant or linear pieces."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from service.terms.axes import Axis, Location
from service.terms.inputs import Inputs
from solvers import Floats


class Piecewise(NamedTuple):
    """Adds the polynomial in its axes' distances that their rows choose.

    On two axes of numbers, that is c₀₀ + c₁₀·s + c₀₁·t + c₁₁·s·t. Other axes have no distance.
    """

    axes: Sequence[Axis]
    coefficients: Floats  # (each axis's rows, ..., each axis's powers, ..., outputs)

    def __call__(self, inputs: Inputs) -> Floats:
        return self.at([axis.locate(axis.values(inputs)) for axis in self.axes])  # type: ignore[arg-type]

    def at(self, locations: Sequence[Location]) -> Floats:
        """The (rows, outputs) values at one location on each axis."""
        values = self.coefficients[tuple(location.rows for location in locations)]
        for _, distances in locations:
            if distances is None:
                values = values[:, 0]
            else:
                values = values[:, 0] + (values[:, 1].T * distances).T
        return np.asarray(values)
