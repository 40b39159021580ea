"""How well a model predicts some rows. A metric that is undefined is null."""

from math import isfinite
from typing import SupportsFloat

from pydantic import BaseModel, Field, StrictBool, StrictFloat, StrictInt, StrictStr

from api_schemas.notices import Notice
from api_schemas.options import omitted_if_none

Label = StrictBool | StrictInt | StrictFloat | StrictStr


class RegressionMetrics(BaseModel):
    """The metrics are weighted if the model has a weight column and the rows hold it."""

    rows: int
    r2: float | None = Field(
        description="1 − rss/tss. With several outputs, it is the mean of their R²."
    )
    mse: float | None
    rmse: float | None
    mae: float | None
    rss: float | None = Field(description="Σ(y − ŷ)²")
    tss: float | None = Field(description="Σ(y − ȳ)², about the mean of these rows.")
    rse: float | None = Field(description="√(rss / (rows − the model's degrees of freedom))")
    deviance: float | None = omitted_if_none("The weighted sum of the family's unit deviances.")
    d2: float | None = omitted_if_none("1 − deviance / that of the best constant for these rows.")
    concordance: float | None = omitted_if_none(
        "For Cox, the share of comparable pairs in which the earlier event has the higher hazard."
    )
    transformed: "RegressionMetrics | None" = omitted_if_none(
        "The same metrics on the scale of `target_transform`."
    )
    outputs: "dict[str, RegressionMetrics] | None" = omitted_if_none(
        "The metrics of each target, if there are several."
    )


class ClassMetrics(BaseModel):
    """One class against the rest."""

    label: Label
    rows: int
    precision: float | None
    recall: float | None
    f1: float | None
    auc: float | None


class ClassifierMetrics(RegressionMetrics):
    """The squared errors are those of the probabilities, or of a ridge classifier's ±1 outputs.

    With two classes, precision, recall and F1 are those of `positive_class`. With more, they are
    means over the classes.
    """

    accuracy: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    auc: float | None
    log_loss: float | None = Field(
        description="The mean negative logarithm of the actual class's probability."
    )
    classes: list[Label]
    positive_class: Label | None = omitted_if_none(
        "The class that the rates refer to, if there are two."
    )
    confusion_matrix: list[list[int]] = Field(
        description="Each row is an actual class, and each column a predicted one."
    )
    per_class: list[ClassMetrics]


Metrics = ClassifierMetrics | RegressionMetrics


class RegressionScore(RegressionMetrics):
    warnings: list[Notice]


class ClassifierScore(ClassifierMetrics):
    warnings: list[Notice]


Score = ClassifierScore | RegressionScore


def finite(value: SupportsFloat | None) -> float | None:
    """Gives None for a figure that is undefined or overflows, since JSON holds neither."""
    return float(value) if value is not None and isfinite(value) else None
