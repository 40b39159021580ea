"""How sure a model is of its coefficients."""

from typing import Annotated

from pydantic import BaseModel, Field

from api_schemas.notices import Notice
from api_schemas.options import ColumnName, Options, omitted_if_none, optional


class InferenceQuery(Options):
    level: Annotated[float, Field(gt=0, lt=1)] = Field(
        default=0.95, description="The confidence level of the intervals."
    )
    subsamples: Annotated[int, Field(ge=2, le=1000)] | None = optional(
        "Refit on this many random halves, and count how often a term is kept."
    )
    seed: Annotated[int, Field(ge=0, le=2**32 - 1)] = 0
    cluster: ColumnName | None = optional(
        "For `ols` and `glm`, add errors that allow for dependence among the rows that share a "
        "value of this column. It need not be a feature."
    )


class Uncertainty(BaseModel):
    """These are null for a penalised or stepwise model, and for a term that has no estimate."""

    standard_error: float | None = None
    t: float | None = optional("The estimate over its standard error.")
    p: float | None = optional(
        "The two-sided p-value. It comes from Student's t for least squares and for clustered "
        "errors, and otherwise from the normal distribution."
    )
    lower: float | None = None
    upper: float | None = None
    ratio_lower: float | None = omitted_if_none("The lower end for the odds, rate or hazard ratio.")
    ratio_upper: float | None = omitted_if_none("The upper end for the odds, rate or hazard ratio.")


class Estimate(Uncertainty):
    estimate: float
    standardized: float | None = optional(
        "The effect of one standard deviation of the term, in standard deviations of the target "
        "or, under a link, in units of the linear predictor."
    )
    odds_ratio: float | None = omitted_if_none(
        "exp(`estimate`), for the binomial and multinomial families."
    )
    rate_ratio: float | None = omitted_if_none(
        "exp(`estimate`), for the families with the log link."
    )
    hazard_ratio: float | None = omitted_if_none("exp(`estimate`), for a Cox model.")
    percent_change: float | None = omitted_if_none(
        "The percentage by which one more unit of the term changes the target under `log`, or 1 "
        "+ the target under `log1p`."
    )
    rows: int | None = omitted_if_none("The number of training rows that hold this level.")
    hc3: Uncertainty | None = omitted_if_none(
        "Tests that stay valid when the variance is not what the model assumes."
    )
    clustered: Uncertainty | None = omitted_if_none(
        "Tests that allow for the clusters, if `cluster` is given."
    )
    vif: float | None = omitted_if_none("The variance inflation factor.")
    selection_frequency: float | None = omitted_if_none(
        "The share of the `subsamples` in which the term was kept."
    )


class OutputInference(BaseModel):
    """Every model has the estimates. Only `ols` and `glm` have the other figures."""

    intercept: Estimate | None = None
    coefficients: dict[str, Estimate] | None = None
    r2: float | None = optional(
        "Without an intercept, R² is measured about zero and not about the mean."
    )
    adjusted_r2: float | None = None
    residual_standard_error: float | None = None
    f: float | None = None
    f_p: float | None = None
    log_likelihood: float | None = None
    aic: float | None = None
    bic: float | None = None


class ModelInference(OutputInference):
    outputs: dict[str, OutputInference] | None = omitted_if_none(
        "Several outputs each have the fields above here, and not at the top."
    )
    deviance: float | None = omitted_if_none(
        "The deviance of a `glm` whose family is not `gaussian`."
    )
    null_deviance: float | None = omitted_if_none("The deviance of the model with no terms.")
    dispersion: float | None = omitted_if_none(
        "The dispersion is estimated for gamma and Tweedie, and is otherwise 1."
    )
    likelihood_ratio: float | None = omitted_if_none("The χ² against the model with no terms.")
    likelihood_ratio_p: float | None = omitted_if_none()
    clusters: int | None = omitted_if_none("The number of clusters, if `cluster` is given.")
    rows: int
    degrees_of_freedom: float | None = Field(
        description="The effective degrees of freedom, counting the intercept."
    )
    residual_degrees_of_freedom: float | None
    condition_number: float | None = optional(
        "The condition number of the terms, on a common scale."
    )
    level: float
    warnings: list[Notice]
