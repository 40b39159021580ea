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
    model: str | None = optional("In place of `dataset`: use this model's.", max_length=300)
    specs: list[Spec] = Field(default=[], max_length=50, description="Two or more, to be trained.")
    models: list[Annotated[str, Field(max_length=300)]] | None = omitted_if_none(
        "In place of `specs`: two or more stored models, to be scored on the dataset's rows."
    )
    cv: CrossValidation | None = optional(
        "The shared folds. By default, those of the specs, or else five."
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
    """How a way of predicting did on the shared folds or rows, beside the best."""

    error: float | None = Field(description="The mean over the folds; null if it overflows.")
    se: float | None
    gap: float | None = Field(description="`error` less that of the best.")
    gap_se: float | None = Field(description="From the differences, fold by fold or row by row.")
    fold_errors: list[float | None] = Field(
        description="Of stored models: the error in each tenth of the rows, in their order."
    )
    auc: float | None = omitted_if_none("Classifiers: the mean over the folds that have one.")
    accuracy: float | None = omitted_if_none("Classifiers: the mean over the folds.")


class Standing(Gap):
    rank: int = Field(description="1 is the best.")
    index: int = Field(description="Of the spec or model in the request, from 0.")


class Ranking(BaseModel):
    cv: CrossValidation
    metric: Metric
    specs: list[Spec] = Field(description="In the request's order, made to respect the folds.")
    standings: list[Standing] = Field(description="The best first.")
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
    score: Metrics | None = omitted_if_none("Of a stored model: its metrics on the dataset.")
    warnings: list[Notice]


class Results(BaseModel):
    """What a comparison found."""

    dataset: str
    cv: CrossValidation | None = omitted_if_none("Of specs: the shared folds.")
    rows: int | None = omitted_if_none("Of stored models: the rows that they were ranked on.")
    metric: Metric = Field(
        description="What `error` is: `mse` in the target's own units, a classifier's `log_loss`, "
        "or one family's mean `deviance`. Version 0.1 ranked classifiers by `error_rate`."
    )
    models: list[Entry] = Field(description="The best first.")
    baseline: Gap | None = omitted_if_none(
        "A constant: the mean of each fold's training rows, or each class's share of them."
    )


class Comparison(Results):
    """A stored comparison."""

    id: str
    created_at: datetime
    report: str = Field(description="The path of an HTML page.")
