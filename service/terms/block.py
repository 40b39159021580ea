"""The interface of a kind of term, and the pieces of arithmetic that it can give the exports."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Self, Union

import scipy.sparse as sp

from api_schemas.datasets import Column
from service.terms.inputs import Inputs
from service.terms.survey import Survey, TrainingRows
from solvers import Floats

if TYPE_CHECKING:
    from service.terms.categorical import Category
    from service.terms.piecewise import Piecewise

# A product of numbers is the ascending positions of its factors: (0, 0, 2) is x₀²·x₂.
Monomial = tuple[int, ...]


class Products(NamedTuple):
    """Adds Σ weight·Π(x − shift) over the numbers, where a missing x is its fill."""

    numbers: Sequence[str]
    fills: Floats  # (numbers,)
    shifts: Floats
    terms: list[Monomial]  # in order of degree
    weights: Floats  # (terms, outputs)


class LevelEffects(NamedTuple):
    """Adds one row of `effects`: the first for an unseen level, and then one for each level."""

    category: "Category"
    effects: Floats


Piece = Union[Products, LevelEffects, "Piecewise"]


class TermBlock(ABC):
    """A term block is a run of a model's terms that one rule makes from the features."""

    @classmethod
    @abstractmethod
    def learn(cls, survey: Survey) -> Sequence["TermBlock"]:
        """Gives the blocks of this kind that the spec asks for, learnt from the training rows."""

    @property
    @abstractmethod
    def width(self) -> int:
        """Gives the number of terms."""

    @abstractmethod
    def names(self, columns: Mapping[str, Column]) -> list[str]:
        """Gives each term's name. `columns` says how the data spelled the levels."""

    @abstractmethod
    def features(self) -> list[tuple[str, ...]]:
        """Gives, for each term, the distinct features that it is made from."""

    @abstractmethod
    def columns(self, inputs: Inputs) -> Floats | sp.csr_array:
        """Gives the (rows, terms) values.

        In dense ones, NaN asks the solver for the training mean.
        """

    @abstractmethod
    def formula(self, weights: Floats, means: Floats) -> Sequence[Piece]:
        """Says what the block adds to a score, given its terms' weights and training means."""

    @abstractmethod
    def named_spans(self) -> dict[str, slice]:
        """Gives the runs of terms that a spec can name at once, such as a category's levels."""

    def references(self, columns: Mapping[str, Column]) -> dict[str, str]:
        """Gives the label of each level that has no term."""
        return {}

    @property
    def row_values(self) -> int:
        """Says roughly how many of a row's terms are not 0."""
        return self.width

    @property
    def clock_dates(self) -> set[str]:
        """Gives the dates whose offsets from UTC the block reads."""
        return set()

    @property
    def extendable(self) -> bool:
        """Says whether `extended` can succeed."""
        return True

    def imputes(self, columns: Mapping[str, Column]) -> bool:
        """Says whether the block fills gaps by itself, so that each fold must relearn the fills."""
        return False

    def with_fills_from(self, rows: TrainingRows) -> Self:
        """Gives the same terms, with the fills that these rows give."""
        return self

    def extended(self, rows: TrainingRows, share: float) -> Self | None:
        """Relearns the block with these further rows, which hold `share` of all the weight.

        The result is None if an old term would change its meaning.
        """
        return self
