"""How each feature, and each pair of features, moves a model's prediction."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from api_schemas.options import ColumnName, Options, omitted_if_none


class EffectsQuery(Options):
    output: ColumnName | None = Field(
        default=None, description="The target or class to describe. By default it is the first."
    )
    level: Annotated[float, Field(gt=0, lt=1)] = Field(
        default=0.95, description="The coverage of the bands."
    )
    top: Annotated[int, Field(ge=1, le=1000)] = Field(
        default=100, description="The largest number of effects to return."
    )


class Estimate(BaseModel):
    effect: float | None = Field(description="What this value adds to `baseline`.")
    lower: float | None
    upper: float | None


class EffectPoint(Estimate):
    x: float | str = Field(description="A number, or a date in ISO 8601.")


class EffectLevel(Estimate):
    level: str
    rows: int = Field(description="The number of training rows that hold the level.")


class EffectCell(Estimate):
    x: float | str = Field(description="A value or a level of the pair's first feature.")
    y: float | str = Field(description="A value or a level of the pair's second feature.")
    rows: int = Field(description="The number of training rows that are nearest to this cell.")


class Histogram(BaseModel):
    edges: list[float | str]
    rows: list[int]


class Effect(BaseModel):
    name: str
    kind: Literal["curve", "levels", "cycle", "pair"] = Field(
        description="A `cycle` is a date part, whose levels have an order."
    )
    features: list[str] = Field(description="The feature's name, or the two names of a pair.")
    importance: float | None = Field(
        description="The effect's standard deviation over the training rows."
    )
    points: list[EffectPoint] | None = omitted_if_none("The points of a curve.")
    density: Histogram | None = omitted_if_none("Where a curve's training rows lie.")
    missing: EffectLevel | None = omitted_if_none("A curve's effect where its value is missing.")
    levels: list[EffectLevel] | None = omitted_if_none(
        "The effects of the levels, up to the 1,000 commonest."
    )
    cells: list[EffectCell] | None = omitted_if_none("A pair's grid, with `x` changing slowest.")


class ModelEffects(BaseModel):
    output: str
    scale: str = Field(description="The quantity that the effects add up to, in words.")
    baseline: float | None = Field(
        description="The mean of that quantity on the training rows, without offsets."
    )
    level: float
    band: Literal["covariance", "bootstrap"] | None = Field(
        description="Where the bands come from. There are none if the terms are dependent or "
        "very many."
    )
    effects: list[Effect] = Field(description="The most important effect comes first.")
    omitted: int = Field(description="How many weaker effects lie beyond `top`.")
