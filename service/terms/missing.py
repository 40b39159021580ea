"""Terms that mark the rows in which a number is missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from api_schemas.datasets import Column
from service.terms.axes import Segments
from service.terms.basis import Basis, totals_by_row
from service.terms.block import TermBlock
from service.terms.categorical import MISSING_LABEL
from service.terms.survey import Survey, TrainingRows
from service.terms.tensor_product import TensorProduct
from solvers import Floats


@dataclass(frozen=True, eq=False)
class IsMissing(Basis):
    """The one term is 1 where a number or a date is missing."""

    column: str
    position: int  # among the numeric features
    fills: Floats = field(default_factory=lambda: np.ones(1), kw_only=True)

    @cached_property
    def axis(self) -> Segments:
        return Segments(self.column, self.position, np.empty(0), np.zeros(1), 0.0, 0.0)

    @property
    def name(self) -> str:
        return f"{self.column}={MISSING_LABEL}"

    def names(self, columns: Mapping[str, Column]) -> list[str]:
        return [self.name]

    def known_rows(self) -> sp.csr_array:
        return sp.csr_array((2, 1))

    def imputes(self, columns: Mapping[str, Column]) -> bool:
        return False

    def extended(self, rows: TrainingRows, share: float) -> Self:
        return self


class MissingIndicator(TensorProduct):
    """This block is the indicator of one number that some training rows lack."""

    @classmethod
    def learn(cls, survey: Survey) -> Sequence[TermBlock]:
        bases = (
            IsMissing(column.name, position)
            for position, column in enumerate(survey.numbers)
            if survey.choices.missing_indicators and column.type == "number" and column.missing
        )
        return [cls([each]) for each in bases if totals_by_row(each.axis, survey.rows)[-1, 0]]
