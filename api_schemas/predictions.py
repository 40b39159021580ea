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
        "With two classes, a row gets the positive one if its probability is at least this. It "
        "replaces the model's own rule.",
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
        "For Cox, add each row's chance of `survival` beyond these times, as in `times=26,52`."
    )


class InlineRows(BaseModel, extra="forbid"):
    rows: list[dict[str, Cell]] | list[list[Cell]] = Field(
        description="Each row is an object keyed by column name, or an array. An array holds the "
        "model's `features` in order, then any offset and exposure, and then, for scoring, the "
        "target and any event."
    )


class StoredRows(BaseModel, extra="forbid"):
    dataset: str = Field(description="The id of a dataset. Naming one needs a train key.")


class Predictions(BaseModel):
    """Every array has one entry for each row, in the rows' order."""

    predictions: list[Label] | list[list[float]] = Field(
        description="Each is a number, a class, a relative hazard, or one number for each of "
        "`outputs`."
    )
    lower: PerOutput | None = omitted_if_none("The lower end of each row's `interval`.")
    upper: PerOutput | None = omitted_if_none("The upper end of each row's `interval`.")
    scores: PerOutput | None = omitted_if_none(
        "A classifier has a score for each class. Two classes share one score, which rises with "
        "the second class's probability."
    )
    probabilities: list[list[float]] | None = omitted_if_none(
        "Each row's probabilities, in the order of `classes`."
    )
    survival: list[list[float]] | None = omitted_if_none(
        "Each row's chances of survival, in the order of `times`."
    )
    times: list[float] | None = omitted_if_none()
    classes: list[Label] | None = omitted_if_none()
    outputs: list[str] | None = omitted_if_none("The targets, where there are several.")
    baseline: float | dict[str, float] | None = omitted_if_none(
        "`explain` adds the average training row's result on the fitted scale, for each output."
    )
    contributions: PerFeature | None = omitted_if_none(
        "`explain` adds what each feature contributes to the row beyond `baseline`, for each "
        "output."
    )
    odds_ratios: PerFeature | None = omitted_if_none(
        "For the binomial and multinomial families, the factor by which each contribution "
        "multiplies the odds."
    )
    rate_ratios: PerFeature | None = omitted_if_none(
        "Under the log link, the factor by which each contribution multiplies the mean."
    )
    hazard_ratios: PerFeature | None = omitted_if_none(
        "For Cox, the factor by which each contribution multiplies the hazard."
    )
    warnings: list[Notice]
