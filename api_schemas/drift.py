"""How some rows differ from those that a model was trained on."""

import re
from datetime import datetime

from pydantic import BaseModel, Field, field_validator

from api_schemas.metrics import Metrics
from api_schemas.notices import Notice
from api_schemas.options import Options, omitted_if_none, optional
from api_schemas.plots import PlotFormat

Shift = float | dict[str, float | None] | None


class DriftQuery(BaseModel, extra="forbid", frozen=True):
    """What a caller asks of `POST …/drift`, beside the rows."""

    interval: float = Field(
        0.9, description="The level of the intervals whose `coverage` is measured.", gt=0, lt=1
    )


class TrafficQuery(Options):
    since: datetime | None = optional(
        "Count the rows served from this time on, such as 2027-01-31 or 2027-01-31T09:00:00Z. A "
        "time without a zone is in UTC. By default all the rows count."
    )

    @field_validator("since", mode="before")
    @classmethod
    def _restore_plus(cls, text: object) -> object:
        """The plus of a zone arrives as a space, unless the caller has escaped it."""
        return re.sub(r"(:[\d.]+) (\d\d:?\d\d)$", r"\1+\2", text) if isinstance(text, str) else text


class TrafficPlotQuery(TrafficQuery):
    format: PlotFormat = "svg"


class Bin(BaseModel):
    label: str = Field(description="A range, a value or a level.")
    share: float = Field(description="The share of these rows that fall in the bin.")
    training_share: float


class DistributionDrift(BaseModel):
    psi: float = Field(
        description="The population stability index, which is 0 for equal distributions."
    )
    drifted: bool = Field(description="Whether it differs by more than chance would explain.")
    shift: Shift = Field(
        description="How far the change moves the mean prediction, on the fitted scale. Several "
        "targets or classes have one shift each."
    )
    bins: list[Bin]


class FeatureDrift(DistributionDrift):
    missing: float = Field(description="The share of these rows that lack a value.")
    training_missing: float
    unseen: float = Field(description="The share that hold a level which training never saw.")


class Drift(BaseModel):
    rows: int
    since: datetime | None = omitted_if_none("When the first of the served rows was predicted.")
    until: datetime | None = omitted_if_none("When the last of the served rows was predicted.")
    drifted: bool = Field(description="Whether any feature or the predictions drifted.")
    features: dict[str, FeatureDrift] = Field(
        description="Each feature's drift. An offset counts as a feature."
    )
    interactions: dict[str, Shift] | None = omitted_if_none(
        "The shift of each product of features."
    )
    predictions: DistributionDrift = Field(
        description="The drift of the scores. With several outputs, `psi` and `bins` are those "
        "of the one that changed most."
    )
    metrics: Metrics | None = omitted_if_none(
        "The metrics that `/score` gives, if the rows hold the target."
    )
    interval: float | None = omitted_if_none("The level of the intervals behind `coverage`.")
    coverage: float | None = omitted_if_none("The share of the targets inside their intervals.")
    warnings: list[Notice]
