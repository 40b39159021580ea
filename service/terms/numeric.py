"""Numbers, booleans and dates as one term each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from api_schemas.datasets import Column
from service.terms.block import Piece, Products, TermBlock
from service.terms.inputs import Inputs
from service.terms.survey import Survey
from solvers import Floats


@dataclass(frozen=True, eq=False)
class Numeric(TermBlock):
    """Each term is a feature as it stands. Every encoding begins with such a block."""

    numbers: Sequence[str]

    @classmethod
    def learn(cls, survey: Survey) -> Sequence[TermBlock]:
        return [] if survey.has_powers else [Numeric([column.name for column in survey.numbers])]

    @property
    def width(self) -> int:
        return len(self.numbers)

    def names(self, columns: Mapping[str, Column]) -> list[str]:
        return list(self.numbers)

    def features(self) -> list[tuple[str, ...]]:
        return [(name,) for name in self.numbers]

    def columns(self, inputs: Inputs) -> Floats | sp.csr_array:
        return self.expand(inputs.numbers) if inputs.sparse is None else inputs.sparse

    def formula(self, weights: Floats, means: Floats) -> Sequence[Piece]:
        terms = [(position,) for position in range(len(self.numbers))]
        return [Products(means, np.zeros(len(terms)), list(terms), weights)]

    def expand(self, numbers: Floats) -> Floats:
        """The dense terms of these numbers."""
        return numbers

    @property
    def centred(self) -> bool:
        """Whether the terms are measured from centres, and so are not in the data's units."""
        return False

    def uncentred(self) -> "Numeric":
        return self

    def raw_units(self, values: Floats) -> Floats:
        """Coefficients in the data's units. `values` has the intercept's row, then one a term."""
        return values
