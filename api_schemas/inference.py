"""How sure a model is of its coefficients."""

from typing import Annotated

from pydantic import BaseModel, Field

from api_schemas.notices import Notice
from api_schemas.options import Options, omitted_if_none, optional


class InferenceQuery(Options):
    level: Annotated[float, Field(gt=0, lt=1)] = Field(
        default=0.95, description="Of the intervals."
    )
    subsamples: Annotated[int, Field(ge=2, le=1000)] | None = optional(
        "Refit on this many random halves, and count how often a term is kept."
    )
    seed: Annotated[int, Field(ge=0, le=2**32 - 1)] = 0


class Uncertainty(BaseModel):
    """Null for a penalised or selected model, and where a term cannot be estimated."""

    standard_error: float | None = None
    t: float | None = None
    p: float | None = optional("Two-sided, from Student's t.")
    lower: float | None = None
    upper: float | None = None


class Estimate(Uncertainty):
    estimate: float
    standardized: float | None = optional("Standard deviations of the target for one of the term.")
    percent_change: float | None = omitted_if_none(
        "For one more unit of the term: in the target under `log`, or in 1 + it under `log1p`."
    )
    rows: int | None = omitted_if_none("For a level: the training rows that it rests on.")
    hc3: Uncertainty | None = omitted_if_none("OLS: robust to unequal variances.")
    vif: float | None = omitted_if_none("OLS: the variance inflation factor.")
    selection_frequency: float | None = omitted_if_none("With `subsamples`.")


class OutputInference(BaseModel):
    """All but the estimates is for OLS alone."""

    intercept: Estimate | None = None
    coefficients: dict[str, Estimate] | None = None
    r2: float | None = optional("About zero if there is no intercept.")
    adjusted_r2: float | None = None
    residual_standard_error: float | None = None
    f: float | None = None
    f_p: float | None = None
    log_likelihood: float | None = None
    aic: float | None = None
    bic: float | None = None


class ModelInference(OutputInference):
    outputs: dict[str, OutputInference] | None = omitted_if_none(
        "With several outputs, in place of the fields above."
    )
    rows: int
    degrees_of_freedom: float | None = Field(description="Effective, with the intercept.")
    residual_degrees_of_freedom: float | None
    condition_number: float | None = optional("Of the terms on a common scale.")
    level: float
    warnings: list[Notice]
