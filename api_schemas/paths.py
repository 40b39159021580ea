"""A model's coefficient path, and the ways to ask for it or for a point on it."""

from typing import Annotated, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from api_schemas.options import (
    Count,
    ModelName,
    NotNegative,
    Options,
    omitted_if_none,
    optional,
    refusal,
)

Alpha = Annotated[float, Field(ge=1e-300, le=1e300)]


class PathQuery(Options):
    alphas: list[str] = Field(
        default=[],
        description="A count such as `50`, or alphas such as `1,0.1,0.01`. Write a lone "
        "alpha with a decimal point.",
    )
    alpha_min: Alpha | None = None
    alpha_max: Alpha | None = None

    @field_validator("alphas")
    @classmethod
    def _split(cls, given: list[str]) -> list[str]:
        words = [word.strip() for text in given for word in text.strip("[] ").split(",")]
        try:
            sound = all(0 <= float(word) < float("inf") for word in words)
        except ValueError:
            sound = False
        if not sound:
            raise refusal("Give a count, or alphas that are not negative, with commas between.")
        return words

    @property
    def grid(self) -> int | list[float] | None:
        if len(self.alphas) == 1 and self.alphas[0].isdecimal():
            return int(float(self.alphas[0]))
        return [float(word) for word in self.alphas] or None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if isinstance(self.grid, list) and (self.alpha_min or self.alpha_max):
            raise refusal("`alpha_min` and `alpha_max` go with a count of `alphas`, not a list.")
        if isinstance(self.grid, int) and self.grid < 2:
            raise refusal("A count of `alphas` is at least 2. For one alpha, write it as `1.0`.")
        if self.alpha_min and self.alpha_max and self.alpha_min >= self.alpha_max:
            raise refusal("`alpha_min` must be less than `alpha_max`.")
        return self


class CvCurve(BaseModel):
    mean: list[float | None]
    se: list[float | None]


class OutputPath(BaseModel):
    coefficients: list[list[float]]
    intercepts: list[float]


class CoefficientPath(BaseModel):
    alphas: list[float] = Field(
        description="The alphas descend, except along the steps of forward selection."
    )
    terms: list[str] = Field(
        description="The terms, less those that are zero along the whole path."
    )
    coefficients: list[list[float]] | None = omitted_if_none("There is one row for each alpha.")
    intercepts: list[float] | None = omitted_if_none()
    outputs: dict[str, OutputPath] | None = omitted_if_none(
        "With several outputs, this replaces `coefficients` and `intercepts`."
    )
    nonzero: list[int]
    train_mse: list[float | None] | None = omitted_if_none(
        "The training error at each point, if the loss is squared error."
    )
    train_deviance: list[float | None] | None = omitted_if_none(
        "The mean unit deviance at each point. Other families have it in place of `train_mse`."
    )
    kkt_residuals: list[float | None]
    entry_order: list[str] = Field(
        description="The terms in the order that they enter. `-name` means that one leaves."
    )
    selected_alpha: float | None
    selected: int | None = Field(description="The model's own point, if it lies on this path.")
    cv: CvCurve | None = Field(
        description="The cross-validated error, if training validated these same alphas."
    )


class PathPoint(Options):
    """Another point on a stored model's path."""

    alpha: NotNegative | None = None
    max_features: Count | None = optional("The largest number of terms that may be non-zero.")
    steps: Count | None = optional("The number of steps after which a stepwise type stops.")
    name: ModelName | None = optional("By default the new model has no name.")
