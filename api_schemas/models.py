"""A trained model, as callers see it."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from api_schemas.metrics import Label, Metrics
from api_schemas.notices import Notice
from api_schemas.options import omitted_if_none
from api_schemas.specs import Spec

Estimate = Literal["mean", "median", "quantile", "robust mean", "relative hazard"]


class CvMetrics(BaseModel):
    """The cross-validated metrics of the chosen model.

    They are on the fitted scale, which is the transformed target or a ridge classifier's ±1.
    """

    mse: float | None = Field(description="The mean of the folds' mean squared errors.")
    deviance: float | None = omitted_if_none("The mean of the folds' mean unit deviances.")
    d2: float | None = omitted_if_none(
        "1 − `deviance` / the deviance of a constant on the training rows."
    )
    se: float | None = Field(
        description="The standard error of `deviance`, or else of `mse`. For Cox, it is that of "
        "the gain over the model with no terms."
    )
    folds: int
    log_loss: float | None = omitted_if_none(
        "A classifier's log loss on all the held-out rows together."
    )
    auc: float | None = omitted_if_none(
        "If it is the `cv.metric`, this is the mean of the folds' AUCs."
    )
    error: float | None = omitted_if_none(
        "The mean of the folds' error rates, if that is the `cv.metric`."
    )
    mae: float | None = omitted_if_none(
        "The mean of the folds' absolute errors, if that is the `cv.metric`."
    )
    accuracy: float | None = omitted_if_none()
    precision: float | None = omitted_if_none()
    recall: float | None = omitted_if_none()
    f1: float | None = omitted_if_none()
    concordance: float | None = omitted_if_none(
        "A Cox model's concordance on all the held-out rows together."
    )


class ModelMetrics(BaseModel):
    train: Metrics
    holdout: Metrics | None = omitted_if_none()
    cv: CvMetrics | None = omitted_if_none()


class Certificate(BaseModel):
    kkt_residual: float | None = Field(
        description="The worst violation of the optimality conditions, over the largest "
        "gradient at zero."
    )
    converged: bool = Field(
        description="This is false if the solver stopped short, as it may at `max_iter`."
    )


class RowCounts(BaseModel):
    """Where the dataset's rows went."""

    train: int
    holdout: int
    no_target: int
    zero_weight: int = Field(description="The number of rows whose weight or exposure is 0.")


class Output(BaseModel):
    intercept: float
    coefficients: dict[str, float]


class Overview(BaseModel):
    """What training found, without the parts that grow with the columns."""

    spec: Spec = Field(
        description="The spec with every default filled in. Posting it again refits this model."
    )
    alpha: float | None
    l1_ratio: float | None = omitted_if_none("The ratio that an elastic net used.")
    relax: float | None = omitted_if_none(
        "The blend with least squares that a lasso or elastic net used."
    )
    steps: int | None = omitted_if_none("How far along its path a stepwise model lies.")
    theta: float | None = omitted_if_none(
        "The estimate of this parameter, if the spec left it out."
    )
    delta: float | None = omitted_if_none(
        "The estimate of this parameter, if the spec left it out."
    )
    nonzero: int = Field(
        description="The number of terms whose coefficient is not zero in some output."
    )
    rank: int | None = omitted_if_none(
        "The rank of the terms of `ols` or `glm`, without the intercept."
    )
    degrees_of_freedom: float | None = Field(
        description="The effective degrees of freedom, counting the intercept."
    )
    rows: RowCounts
    metrics: ModelMetrics
    certificate: Certificate


class PreviousModel(BaseModel):
    """How the model that was refreshed did on the appended rows, which it had not seen."""

    model: str
    metrics: Metrics


class Description(Overview):
    """All that training found."""

    features: list[str] = Field(description="The input columns, in the file's order.")
    classes: list[Label] | None = omitted_if_none("A classifier's labels, sorted.")
    predicts: Estimate | None = omitted_if_none(
        "What a regression estimates. Under `target_transform` it is the median, and medians do "
        "not add up."
    )
    intercept: float | None = omitted_if_none("A Cox model has no intercept.")
    coefficients: dict[str, float] | None = omitted_if_none(
        "Each term's coefficient, in the data's own units."
    )
    outputs: dict[str, Output] | None = omitted_if_none(
        "With several targets or over two classes, this replaces `intercept` and `coefficients`."
    )
    reference_levels: dict[str, str] | None = omitted_if_none(
        "For `ols` and `glm`, the level of each category that the others are measured from."
    )
    previous: PreviousModel | None = omitted_if_none(
        "How the previous model did on the new rows of a refresh."
    )
    warnings: list[Notice]


class Identity(BaseModel):
    """What the registry adds."""

    id: str
    name: str | None
    version: int | None
    created_at: datetime
    dataset: str
    report: str = Field(description="The path of an HTML page.")


class Provenance(BaseModel):
    """What made a model."""

    data_sha256: str = Field(description="The hash of the dataset's file as it was uploaded.")
    versions: dict[str, str] = Field(
        description="The versions of Riata, Python and the numerical libraries."
    )


class EarlierModel(BaseModel):
    id: str
    name: str | None = None
    version: int | None = None


class EarlierDataset(BaseModel):
    id: str
    name: str | None = None
    filename: str | None = None
    rows: int | None = None


class Lineage(BaseModel):
    """What a model descends from, as it stood at training. Any of it may be deleted by now."""

    made_by: Literal["training", "refresh", "path"] | None = Field(
        description="`path` means another point on the parent's path. It is null for a model "
        "from version 0.1."
    )
    parent: str | None = Field(description="The id of the model that it was made from.")
    models: list[EarlierModel] = Field(description="The parent, its parent, and so on, up to 100.")
    datasets: list[EarlierDataset] = Field(
        description="Its dataset, the one that this was appended to, and so on, up to 100."
    )


class ValidatedScore(BaseModel):
    """One figure from rows that the model was not fitted to."""

    source: Literal["holdout", "cv"]
    metric: str = Field(description="The figure's key in that part of `metrics`.")
    label: str = Field(description="The figure's name, for display.")
    value: float


class ModelSummary(Overview, Identity):
    """An entry of a list of models."""

    validated: ValidatedScore | None = Field(
        description="This is null if the model has neither a holdout nor `cv`."
    )


class Model(Description, Identity):
    """A stored model."""

    provenance: Provenance
    lineage: Lineage
