"""Numbers, booleans and dates as one term each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp

from api_schemas.datasets import Column
from service.terms.block import Piece, Products, TermBlock
from service.terms.inputs import Inputs
from service.terms.survey import Survey
from solvers import Floats, Indices


@dataclass(frozen=True, eq=False)
class Numeric(TermBlock):
    """Each term is a feature as it stands. Every encoding begins with such a block."""

    numbers: Sequence[str]
    # Their positions among the numeric features, or None if they are all of those.
    selected: Indices | None = field(default=None, kw_only=True)

    @classmethod
    def learn(cls, survey: Survey) -> Sequence[TermBlock]:
        numbers, selected = survey.straight
        return [] if survey.raised else [Numeric(numbers, selected=selected)]

    @property
    def width(self) -> int:
        return len(self.numbers)

    def names(self, columns: Mapping[str, Column]) -> list[str]:
        return list(self.numbers)

    def features(self) -> list[tuple[str, ...]]:
        return [(name,) for name in self.numbers]

    def columns(self, inputs: Inputs) -> Floats | sp.csr_array:
        return self.expand(inputs.numbers) if inputs.sparse is None else inputs.sparse

    def named_spans(self) -> dict[str, slice]:
        return {name: slice(term, term + 1) for term, name in enumerate(self.numbers)}

    def formula(self, weights: Floats, means: Floats) -> Sequence[Piece]:
        count = len(self.numbers)
        return [Products(self.numbers, means, np.zeros(count), [*zip(range(count))], weights)]

    def expand(self, numbers: Floats) -> Floats:
        """Gives the dense terms, from all the numeric features."""
        return numbers if self.selected is None else numbers[:, self.selected]

    @property
    def centred(self) -> bool:
        """Says whether the terms are measured from centres, and so are not in the data's units."""
        return False

    def uncentred(self) -> "Numeric":
        return self

    def raw_units(self, values: Floats) -> Floats:
        """Coefficients in the data's units. `values` has the intercept's row, then one a term."""
        return values
