"""How the coefficients of an unpenalised fit would vary from one sample of rows to the next."""

from abc import ABC, abstractmethod

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.data.rows import Rows
from solvers.inference.sandwich import Sandwich
from solvers.inference.whitening import Basis, Whitening
from solvers.results import Likelihood


class Sampling(ABC):
    """Errors have the shape (outputs, 1 + terms), and are of the coefficients after a `basis`."""

    def __init__(self, rows: Rows, whitening: Whitening) -> None:
        self.rows, self.whitening = rows, whitening

    @property
    def size(self) -> int:
        """The number of free coefficients. Outputs that are fitted apart count once."""
        return self.whitening.size

    @property
    def residual_df(self) -> int:
        return self.rows.count - self.size

    @property
    def sigma(self) -> Floats:
        """The root of each output's dispersion."""
        return np.ones(self.rows.outputs)

    def overdispersion(self) -> float | None:
        """The target's variance over the family's, where it is clearly and notably the greater."""
        return None

    @abstractmethod
    def likelihood(self) -> Likelihood: ...

    @abstractmethod
    def sandwich(self, basis: Basis) -> Sandwich:
        """What gives the errors that do not rest on the model's own variance."""

    def errors(self, basis: Basis) -> Floats:
        """The classical standard errors."""
        return np.outer(self._unit, self.whitening.unit_root(basis)[1])

    def root(self, output: int) -> Floats:
        """An R with a row for the intercept and one a term, whose `R @ R.T` is their covariance."""
        return self.whitening.root() * self._unit[output]

    def clustered_errors(self, sandwich: Sandwich, clusters: Indices) -> Floats:
        """With the small-sample correction of statsmodels and Stata. Clusters count from 0."""
        count, spare = int(clusters.max()) + 1, self.residual_df or np.nan
        correction = count / (count - 1) * (self.rows.count - 1) / spare
        return sandwich.clustered_errors(clusters) * np.sqrt(correction)

    @property
    def _unit(self) -> Floats:
        return self.sigma / np.sqrt(self.whitening.scaling.moments.weight)
