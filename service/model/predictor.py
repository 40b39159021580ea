"""Holds all that a fitted model needs to predict."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from api_schemas.datasets import Column
from service.model.decision import DecisionRule
from service.model.linear import Linear, all_finite
from service.model.state import ENCODING, TARGET
from service.storage.records import Record
from service.terms.encoding import Encoding
from service.terms.inputs import Inputs
from service.terms.target import Target
from solvers import Block, Fit, Floats, Mask, Rows

Purpose = Literal["predict", "predict with weights", "score"]

# Past this ratio of the intercept's parts to the target's spread, its rounding would show.
_CANCELLATION = 1e4
_MARGIN = 0.25  # of the targets' range; a prediction further beyond it is flagged
_CACHED_CELLS = 2**16  # so many stay in the processor's cache from one step to the next


@dataclass(frozen=True, eq=False)
class Predictor:
    """A fitted model. Its coefficients are in the encoding's basis; see `reported`."""

    encoding: Encoding
    target: Target
    coefficients: Floats  # (outputs, terms)
    intercepts: Floats  # (outputs,)
    means: Floats  # of the terms on the training rows
    centre: Floats  # this and `base` are those of `Linear`
    base: Floats
    degrees_of_freedom: float
    mean_weight: float
    decision: DecisionRule | None = None  # a classifier's
    target_range: Floats | None = None  # (2, outputs): a regression's least and greatest targets
    baseline_hazard: Floats | None = None  # Cox: times, and the cumulative hazard up to each

    @classmethod
    def from_fit(
        cls, encoding: Encoding, target: Target, fit: Fit, rows: Rows, intercept: bool
    ) -> Self:
        terms, dense = fit.coefficients.shape[1], encoding.dense_terms
        means = np.nan_to_num(fit.summary.means[:terms])
        centre = means[:dense] if intercept or target.is_survival else np.zeros(dense)
        weights, intercepts = fit.coefficients[:, :dense], fit.intercepts
        base = intercepts + weights @ centre
        cancels = abs(weights) @ abs(centre) > _CANCELLATION * fit.summary.deviations[terms:]
        if target.is_survival:  # A hazard relative to the average row's cannot overflow on a year.
            base = -fit.coefficients[:, dense:] @ means[dense:]
            intercepts = base - weights @ centre
        elif target.family is None and cancels.any():
            sums = sum(rows.map(partial(_residual_sums, fit.coefficients, centre, base)))
            base = base + sums[:-1] / sums[-1]  # type: ignore[index]
        numbers = float(fit.degrees_of_freedom), float(fit.summary.weight / rows.count)
        return cls(encoding, target, fit.coefficients, intercepts, means, centre, base, *numbers)

    def to_state(self) -> dict[str, Any]:
        return PREDICTOR.dump(self)

    @staticmethod
    def from_state(state: dict[str, Any]) -> "Predictor":
        return PREDICTOR.load(state)

    def __reduce__(self) -> tuple[Any, ...]:
        # Leaves behind what is cached, some of which cannot be pickled.
        return self.from_state, (self.to_state(),)

    def reported(self) -> tuple[Floats, Floats]:
        """Returns the intercepts and the (outputs, terms) coefficients, in the data's own units."""
        raw = self.encoding.raw_units(np.vstack([self.intercepts, self.coefficients.T]))
        return raw[0] + 0.0, raw[1:].T + 0.0

    @cached_property
    def linear(self) -> Linear:
        weights = np.ascontiguousarray(self.coefficients.T)
        return Linear(self.encoding, weights, self.means, self.centre, self.base)

    @cached_property
    def plausible_numbers(self) -> tuple[Floats, Floats]:
        """The encoding's bounds as rows, since numpy is quicker with arrays of one shape."""
        low, high = self.encoding.plausible
        return low[None], high[None]

    @cached_property
    def plausible_scores(self) -> Floats | None:
        """This is the targets' range on the fitted scale, with the narrower of two margins."""
        if self.target_range is None:
            return None
        with np.errstate(all="ignore"):
            low, high = self.target.forward(_widened(self.target_range))
            fitted_low, fitted_high = _widened(self.target.forward(self.target_range))
        return np.array([np.fmax(low, fitted_low), np.fmin(high, fitted_high)])

    @cached_property
    def required(self) -> list[Column]:
        """A row must hold these to be predicted, and in this order if it is sent as an array."""
        return [*self.encoding.inputs, *_role_columns(self.target, *self.target.offset_columns)]

    @cached_property
    def unused(self) -> frozenset[str]:
        """The features whose every coefficient is 0, which named rows may leave out."""
        features = self.encoding.term_features
        used = (features[term] for term in np.flatnonzero(self.coefficients.any(axis=0)).tolist())
        return frozenset(self.encoding.features).difference(*used)

    @cached_property
    def in_use(self) -> tuple[Mask, Mask]:
        """Which of the numeric features the predictions depend on, and which of the categories."""
        numbers = [name not in self.unused for name in self.encoding.numeric]
        categories = [each.column not in self.unused for each in self.encoding.categories]
        return np.array(numbers, bool), np.array(categories, bool)

    def columns_for(self, purpose: Purpose) -> list[Column]:
        """Lists the columns to read: those required, any target, and then an optional weight."""
        columns, target = [*self.required], self.target
        columns += [*target.fields, *_role_columns(target, target.event)] * (purpose == "score")
        columns += [] if purpose == "predict" else _role_columns(target, target.weight)
        return list({column.name: column for column in columns}.values())

    @cached_property
    def cells(self) -> int:
        """This is roughly the number of values that predicting one row holds in memory."""
        lookups = (1 + len(self.encoding.categories)) * len(self.base)
        piecewise = self.linear.piecewise.cells if self.linear.piecewise else 0
        return self.encoding.dense_terms + lookups + piecewise

    @cached_property
    def labels(self) -> NDArray[np.object_]:
        return np.array(self.target.classes, dtype=object)

    def scores(self, inputs: Inputs, offsets: Floats | None = None) -> Floats:
        """Returns (rows, outputs) on the fitted scale. Turn numpy's overflow warnings off."""
        rows, step = len(inputs.numbers), max(256, _CACHED_CELLS // self.cells)
        if rows > step and inputs.has_long_columns:
            step *= 8  # Each column of a piece is a separate run in memory, so it must be long.
        if rows <= 2 * step:
            scores = self.linear(inputs)
        else:
            pieces = (inputs.take(slice(start, start + step)) for start in range(0, rows, step))
            scores = np.concatenate(list(map(self.linear, pieces)))
        if not all_finite(scores):
            # A power can overflow though its coefficient is 0, and two products though they cancel.
            lost = np.flatnonzero(~np.isfinite(scores).all(axis=1))
            again = inputs.take(lost)
            scores[lost] = self.linear(again._replace(numbers=again.numbers.astype(np.longdouble)))
        return scores if offsets is None else scores + offsets

    def survival(self, scores: Floats, times: Floats) -> Floats:
        """Returns, for Cox, each row's chance of lasting beyond each time: (rows, times)."""
        assert self.baseline_hazard is not None
        steps, hazards = self.baseline_hazard
        passed = steps.searchsorted(times, "right")
        reached = np.where(passed > 0, hazards[passed - 1], 0.0)
        with np.errstate(all="ignore"):
            return np.exp(-np.exp(scores.clip(-1e300, 1e300) + np.log(reached)))


DECISION = Record(
    DecisionRule,
    by_scores="by_scores",
    positive="positive",
    threshold="threshold",
    class_weights="class_weights",
)

PREDICTOR = Record(
    Predictor,
    encoding=("encoding", ENCODING),
    target=("target", TARGET),
    coefficients="coefficients",
    intercepts="intercepts",
    means="means",
    centre="centre",
    base="base",
    degrees_of_freedom="degrees_of_freedom",
    mean_weight="mean_weight",
    decision=("decision", DECISION),
    target_range="target_range",
    baseline_hazard="baseline_hazard",
)


def _widened(bounds: Floats) -> Floats:
    low, high = bounds
    margin = _MARGIN * high - _MARGIN * low + 1e-9 * np.abs(bounds).max(axis=0)
    return np.array([low - margin, high + margin])


def _role_columns(target: Target, *names: str | None) -> list[Column]:
    """Returns each column with a role as it was read, or else as plain numbers."""
    known = {c.name: c for c in target.role_columns if c.type == "number" or c.name == target.event}
    return [known.get(name) or Column(name=name, type="number") for name in names if name]


def _residual_sums(coefficients: Floats, centre: Floats, base: Floats, block: Block) -> Floats:
    """Returns the weighted sum of each output's residuals, and then of the weights."""
    dense = len(centre)
    residuals = block.y - base - np.nan_to_num(block.dense - centre) @ coefficients[:, :dense].T
    if block.sparse is not None:
        residuals -= block.sparse @ coefficients[:, dense:].T
    weights = np.ones(len(residuals)) if block.weight is None else block.weight
    return np.append(weights @ residuals, weights.sum())
