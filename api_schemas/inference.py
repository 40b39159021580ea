"""How sure a model is of its coefficients."""

from typing import Annotated

from pydantic import BaseModel, Field

from api_schemas.notices import Notice
from api_schemas.options import ColumnName, Options, omitted_if_none, optional


class InferenceQuery(Options):
    level: Annotated[float, Field(gt=0, lt=1)] = Field(
        default=0.95, description="Of the intervals."
    )
    subsamples: Annotated[int, Field(ge=2, le=1000)] | None = optional(
        "Refit on this many random halves, and count how often a term is kept."
    )
    seed: Annotated[int, Field(ge=0, le=2**32 - 1)] = 0
    cluster: ColumnName | None = optional(
        "`ols` and `glm`: add errors that allow for dependence among the rows that share a value "
        "of this column. It need not be a feature."
    )


class Uncertainty(BaseModel):
    """Null for a penalised or selected model, and where a term cannot be estimated."""

    standard_error: float | None = None
    t: float | None = optional("The estimate over its standard error.")
    p: float | None = optional(
        "Two-sided: from Student's t for least squares and for clustered errors, and otherwise "
        "from the normal distribution."
    )
    lower: float | None = None
    upper: float | None = None
    ratio_lower: float | None = omitted_if_none("Of the odds, rate or hazard ratio.")
    ratio_upper: float | None = omitted_if_none("Of the odds, rate or hazard ratio.")


class Estimate(Uncertainty):
    estimate: float
    standardized: float | None = optional(
        "For one standard deviation of the term: standard deviations of the target, or under a "
        "link, the change in the linear predictor."
    )
    odds_ratio: float | None = omitted_if_none("Binomial and multinomial: exp(`estimate`).")
    rate_ratio: float | None = omitted_if_none("Families with the log link: exp(`estimate`).")
    hazard_ratio: float | None = omitted_if_none("Cox: exp(`estimate`).")
    percent_change: float | None = omitted_if_none(
        "For one more unit of the term: in the target under `log`, or in 1 + it under `log1p`."
    )
    rows: int | None = omitted_if_none("For a level: the training rows that it rests on.")
    hc3: Uncertainty | None = omitted_if_none("Robust to a variance unlike the model's.")
    clustered: Uncertainty | None = omitted_if_none("With `cluster`.")
    vif: float | None = omitted_if_none("The variance inflation factor.")
    selection_frequency: float | None = omitted_if_none("With `subsamples`.")


class OutputInference(BaseModel):
    """All but the estimates is for `ols` and `glm` alone."""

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
    deviance: float | None = omitted_if_none("`glm`, in a family other than `gaussian`.")
    null_deviance: float | None = omitted_if_none("Of the model with no terms.")
    dispersion: float | None = omitted_if_none("Estimated for gamma and Tweedie, and otherwise 1.")
    likelihood_ratio: float | None = omitted_if_none("The χ² against the model with no terms.")
    likelihood_ratio_p: float | None = omitted_if_none()
    clusters: int | None = omitted_if_none("With `cluster`: how many there are.")
    rows: int
    degrees_of_freedom: float | None = Field(description="Effective, with the intercept.")
    residual_degrees_of_freedom: float | None
    condition_number: float | None = optional("Of the terms on a common scale.")
    level: float
    warnings: list[Notice]
