"""Several specs judged on the same folds, or several stored models on the same rows."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from api_schemas.metrics import Metrics
from api_schemas.models import ModelMetrics
from api_schemas.notices import Notice
from api_schemas.options import CrossValidation, Options, omitted_if_none, optional, refusal
from api_schemas.specs import Spec

Metric = Literal["mse", "log_loss", "deviance", "error_rate"]


class ComparisonRequest(Options):
    dataset: str | None = Field(default=None, max_length=200)
    model: str | None = optional(
        "A model whose dataset to use, in place of `dataset`.", max_length=300
    )
    specs: list[Spec] = Field(default=[], max_length=50, description="Two or more specs to train.")
    models: list[Annotated[str, Field(max_length=300)]] | None = omitted_if_none(
        "Two or more stored models to score on the dataset's rows, in place of `specs`."
    )
    cv: CrossValidation | None = optional(
        "The folds that all the specs share. By default they are the specs' own, or else five."
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.dataset is None) == (self.model is None):
            raise refusal("Name the data with either `dataset` or `model`.")
        if self.models is None and len(self.specs) < 2:
            raise refusal("Give two or more `specs` to train, or two or more stored `models`.")
        if self.models is not None and (self.specs or self.cv):
            raise refusal("Stored `models` are not refitted. Leave out `specs` and `cv`.")
        if self.models is not None and not 2 <= len(self.models) <= 50:
            raise refusal("Give from 2 to 50 `models`.")
        return self


class Gap(BaseModel):
    """How well a model or the baseline did on the shared folds or rows, beside the best."""

    error: float | None = Field(
        description="The mean error over the folds. It is null if it overflows."
    )
    se: float | None
    gap: float | None = Field(description="How far `error` lies above that of the best model.")
    gap_se: float | None = Field(
        description="The standard error of `gap`, from the differences fold by fold or row by row."
    )
    fold_errors: list[float | None] = Field(
        description="The error in each fold or, for stored models, in each tenth of the rows in "
        "order."
    )
    auc: float | None = omitted_if_none("A classifier's mean AUC over the folds that have one.")
    accuracy: float | None = omitted_if_none("A classifier's mean accuracy over the folds.")


class Standing(Gap):
    rank: int = Field(description="The place in the ranking, where 1 is the best.")
    index: int = Field(description="The position of the spec or model in the request, from 0.")


class Ranking(BaseModel):
    cv: CrossValidation
    metric: Metric
    specs: list[Spec] = Field(
        description="The specs in the request's order, changed to respect the folds."
    )
    standings: list[Standing] = Field(description="The best model comes first.")
    baseline: Gap


class Entry(Standing):
    model: str = Field(description="The id of the spec's model, fitted on all the training rows.")
    name: str | None = Field(
        description="The spec's `name`, which is only a label, or a stored model's `name:version`."
    )
    spec: Spec
    alpha: float | None
    nonzero: int
    metrics: ModelMetrics
    score: Metrics | None = omitted_if_none("A stored model's metrics on the dataset.")
    warnings: list[Notice]


class Results(BaseModel):
    """What a comparison found."""

    dataset: str
    cv: CrossValidation | None = omitted_if_none("The folds that the specs shared.")
    rows: int | None = omitted_if_none("The number of rows that stored models were ranked on.")
    metric: Metric = Field(
        description="What `error` is: `mse` in the target's own units, a classifier's `log_loss`, "
        "or one family's mean `deviance`. Version 0.1 ranked classifiers by `error_rate`."
    )
    models: list[Entry] = Field(description="The best model comes first.")
    baseline: Gap | None = omitted_if_none(
        "How well a constant does, which is the mean of each fold's training rows or each "
        "class's share of them."
    )


class Comparison(Results):
    """A stored comparison."""

    id: str
    created_at: datetime
    report: str = Field(description="The path of an HTML page.")
