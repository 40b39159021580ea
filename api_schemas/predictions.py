"""Requests to predict or score, and predictions."""

from typing import Annotated

from pydantic import BaseModel, Field

from api_schemas.metrics import Label
from api_schemas.notices import Notice
from api_schemas.options import omitted_if_none, optional

Cell = Label | None
PerOutput = list[float] | list[list[float]]
PerFeature = list[dict[str, float]] | list[dict[str, dict[str, float]]]
_Time = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class ScoreQuery(BaseModel, extra="forbid", frozen=True):
    """What a caller asks of `/score`, beside the rows."""

    threshold: float | None = optional(
        "Of two classes: the probability from which a row gets the positive one, in "
        "place of the model's own rule.",
        ge=0,
        le=1,
    )


class PredictQuery(ScoreQuery):
    """What a caller asks of `/predict`, beside the rows."""

    interval: float | None = optional(
        "The share of new rows that `lower` and `upper` should cover.", gt=0, lt=1
    )
    explain: bool = Field(False, description="Add each feature's contribution.")
    times: Annotated[tuple[_Time, ...], Field(min_length=1, max_length=1000)] | None = optional(
        "Cox: add each row's chance of `survival` beyond these times, as in `times=26,52`."
    )


class InlineRows(BaseModel, extra="forbid"):
    rows: list[dict[str, Cell]] | list[list[Cell]] = Field(
        description="Objects keyed by column name, or arrays in the order of the model's "
        "`features`, then its offset and exposure, and to score, its target and event."
    )


class StoredRows(BaseModel, extra="forbid"):
    dataset: str = Field(description="The id of a dataset. Naming one needs a train key.")


class Predictions(BaseModel):
    """Every array has one entry for each row, in the rows' order."""

    predictions: list[Label] | list[list[float]] = Field(
        description="A number, a class, a relative hazard, or one number for each of `outputs`."
    )
    lower: PerOutput | None = omitted_if_none("With `interval`.")
    upper: PerOutput | None = omitted_if_none("With `interval`.")
    scores: PerOutput | None = omitted_if_none(
        "A classifier's outputs: one a class, or one in all, positive for the second of two."
    )
    probabilities: list[list[float]] | None = omitted_if_none("In the order of `classes`.")
    survival: list[list[float]] | None = omitted_if_none("Cox: in the order of `times`.")
    times: list[float] | None = omitted_if_none()
    classes: list[Label] | None = omitted_if_none()
    outputs: list[str] | None = omitted_if_none("The targets, where there are several.")
    baseline: float | dict[str, float] | None = omitted_if_none(
        "With `explain`: the average training row's result on the fitted scale, by output if many."
    )
    contributions: PerFeature | None = omitted_if_none(
        "With `explain`: what each feature adds to `baseline`, by output if many."
    )
    odds_ratios: PerFeature | None = omitted_if_none(
        "Binomial and multinomial: the exponential of each contribution, which multiplies the odds."
    )
    rate_ratios: PerFeature | None = omitted_if_none("The same under the log link, for the mean.")
    hazard_ratios: PerFeature | None = omitted_if_none("The same for Cox, for the hazard.")
    warnings: list[Notice]
