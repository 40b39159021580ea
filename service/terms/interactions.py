"""Products of the terms of two columns, of any types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import prod

import numpy as np
import scipy.sparse as sp

from api_schemas.datasets import Column
from service.errors import TooLarge
from service.terms.axes import LevelAxis
from service.terms.basis import Basis, indicator_rows
from service.terms.block import TermBlock
from service.terms.categorical import Categorical, Category
from service.terms.date_parts import PartIndicators
from service.terms.splines import Slopes
from service.terms.survey import Survey
from service.terms.tensor_product import TensorProduct
from solvers import Indices


@dataclass(frozen=True, eq=False)
class LevelIndicators(Basis):
    """Each term is 1 where a category has one level. A level that is not listed is unknown."""

    category: Category  # the encoding's
    position: int  # among the categories
    codes: Indices  # of the listed levels
    has_reference: bool = False  # the first of them has no term

    @cached_property
    def axis(self) -> LevelAxis:
        return LevelAxis(self.category, self.position, self.codes)

    def labels(self, columns: Mapping[str, Column]) -> list[str]:
        """Gives the label of each listed level, the reference included."""
        labels = self.category.labels(columns[self.name])
        return [labels[code] for code in self.codes.tolist()]

    def names(self, columns: Mapping[str, Column]) -> list[str]:
        return [f"{self.name}={label}" for label in self.labels(columns)[self.has_reference :]]

    def known_rows(self) -> sp.csr_array:
        return indicator_rows(len(self.codes), self.has_reference)

    def imputes(self, columns: Mapping[str, Column]) -> bool:
        return False  # In training, a missing value is a level.


class Interaction(TensorProduct):
    """Each side is what its column has alone: a straight term, a curve, or indicators."""

    @classmethod
    def learn(cls, survey: Survey) -> Sequence[TermBlock]:
        @cache
        def side(name: str) -> Basis:
            basis = _basis_of(name, survey)
            if isinstance(basis, LevelIndicators | PartIndicators):
                # Even with no intercept, the other side's own terms stand for the reference level.
                reference = survey.choices.drop_references and basis.axis.size > 2
                basis = replace(basis, has_reference=reference)
            return basis.with_fills_from(survey.rows)

        blocks = [
            cls([side(first), side(second)])
            for first, second in survey.choices.interactions
            if not {first, second} <= survey.raised  # The polynomial has that product already.
        ]
        for block in blocks:
            if prod(basis.width for basis in block.bases) > (most := survey.limits.max_terms):
                detail = (
                    f'The interaction "{block.name}" makes over {most:,} terms. Merge rare levels, '
                    "take it out, or raise RIATA_MAX_TERMS."
                )
                raise TooLarge("too_many_terms", detail, block.bases[0].axis.column)
        return blocks


def _basis_of(name: str, survey: Survey) -> Basis:
    for block in survey.blocks:
        if isinstance(block, TensorProduct) and block.name == name:
            return block.bases[0]
        for position, each in enumerate(block.categories if isinstance(block, Categorical) else ()):
            if each.column == name:
                return LevelIndicators(each, position, np.arange(len(each.levels)))
    position = survey.positions[name]
    return Slopes(name, position, np.array([survey.low[position], survey.high[position]]))
