"""A model's plots: how to ask for one, and the data that it is drawn from."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, field_validator

from api_schemas.options import ColumnName, Options, omitted_if_none, optional, refusal

PlotName = Literal[
    "coef-path",
    "cv-error",
    "validation-curve",
    "learning-curve",
    "bias-variance",
    "predicted-actual",
    "residuals",
    "coefficients",
    "effects",
    "contours",
    "roc",
    "precision-recall",
    "calibration",
    "lift",
    "survival",
]
PictureFormat = Literal["svg", "png"]
PlotFormat = Annotated[
    Literal["svg", "png", "json"],
    Field(description="`json` gives the data that the picture is drawn from."),
]
RowChoice = Literal["holdout", "cv", "train"]

CLASSIFIER_PLOTS: tuple[PlotName, ...] = ("roc", "precision-recall", "calibration", "lift")
MAX_SIDE_BY_SIDE = 8


class PlotOptions(Options):
    output: ColumnName | None = optional("Which of several targets or classes to show.")
    rows: RowChoice | None = optional(
        "The rows whose predictions are plotted. The default is the holdout if there is one. "
        "Otherwise it is `cv`, which predicts each training row from a fit that did not see it."
    )
    top: Annotated[int, Field(ge=1, le=40)] | None = optional(
        "How many terms or effects `coef-path`, `coefficients` and `effects` show."
    )
    models: list[Annotated[str, Field(max_length=1000)]] = Field(
        default=[], description="Other models for `coefficients` to show beside this one."
    )
    features: list[ColumnName] = Field(
        default=[],
        description="The two terms of `contours`. By default they are two of the strongest.",
    )
    budget: Annotated[float, Field(ge=0.01, le=0.99)] | None = optional(
        "The size of the diamond and the circle in `contours`, as a share of the least-squares "
        "fit's norm. The default is 0.5."
    )

    @field_validator("models")
    @classmethod
    def _split(cls, given: list[str]) -> list[str]:
        references = [word.strip() for text in given for word in text.split(",") if word.strip()]
        if len(references) >= MAX_SIDE_BY_SIDE:
            raise refusal(f"Name at most {MAX_SIDE_BY_SIDE - 1} other models.")
        return references


class PlotQuery(PlotOptions):
    format: PlotFormat = "svg"


class Axis(BaseModel):
    label: str
    scale: Literal["linear", "log", "count", "date"] = Field(
        default="linear", description="A date is its number of days since 1970."
    )
    categories: list[str] | None = omitted_if_none("The names of the positions 0, 1, 2 and so on.")


class Series(BaseModel):
    name: str
    kind: Literal["line", "points", "bars", "region", "cells", "heat", "density"] = Field(
        default="line",
        description="Bars run along x. A region is a polygon, and so is a density, which is drawn "
        "along the bottom on a scale of its own.",
    )
    role: Literal["main", "context", "guide"] = Field(
        default="main", description="Context is drawn faintly, and a guide in black."
    )
    x: list[float | None]
    y: list[float | None]
    se: list[float | None] | None = omitted_if_none(
        "The half width of a band about `y`, or of a bar's whisker."
    )
    values: list[float | None] | None = omitted_if_none("What colours each cell of a heat map.")
    counts: list[int] | None = omitted_if_none("The number of rows in each cell.")


class Mark(BaseModel):
    """A line across the panel, at `x` or at `y`."""

    name: str
    x: float | None = omitted_if_none()
    y: float | None = omitted_if_none()


class Panel(BaseModel):
    title: str
    x: Axis
    y: Axis
    series: list[Series]
    marks: list[Mark] = []
    square: bool = Field(default=False, description="Both axes have the same units.")


class Plot(BaseModel):
    caption: str = Field(description="How to read the plot.")
    notes: list[str] = Field(description="What was sampled, left out or substituted.")
    panels: list[Panel]
