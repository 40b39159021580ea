"""How each feature, and each pair of features, moves a model's prediction."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from api_schemas.options import ColumnName, Options, omitted_if_none


class EffectsQuery(Options):
    output: ColumnName | None = Field(
        default=None, description="Which of several targets or classes; by default the first."
    )
    level: Annotated[float, Field(gt=0, lt=1)] = Field(
        default=0.95, description="The coverage of the bands."
    )
    top: Annotated[int, Field(ge=1, le=1000)] = Field(
        default=100, description="The most effects to give."
    )


class Estimate(BaseModel):
    effect: float | None = Field(description="What it adds to `baseline`.")
    lower: float | None
    upper: float | None


class EffectPoint(Estimate):
    x: float | str = Field(description="A number, or a date in ISO 8601.")


class EffectLevel(Estimate):
    level: str
    rows: int = Field(description="The training rows that hold the level.")


class EffectCell(Estimate):
    x: float | str = Field(description="A value or a level of the pair's first feature.")
    y: float | str = Field(description="One of the second.")
    rows: int = Field(description="The training rows that are nearest to this cell.")


class Histogram(BaseModel):
    edges: list[float | str]
    rows: list[int]


class Effect(BaseModel):
    name: str
    kind: Literal["curve", "levels", "cycle", "pair"] = Field(
        description="A `cycle` is a date part, whose levels have an order."
    )
    features: list[str] = Field(description="One name, or two for a pair.")
    importance: float | None = Field(
        description="The effect's standard deviation over the training rows."
    )
    points: list[EffectPoint] | None = omitted_if_none("A curve.")
    density: Histogram | None = omitted_if_none("Where a curve's training rows lie.")
    missing: EffectLevel | None = omitted_if_none("A curve's effect where its value is missing.")
    levels: list[EffectLevel] | None = omitted_if_none("At most the 1,000 commonest.")
    cells: list[EffectCell] | None = omitted_if_none("A pair's grid, with `x` changing slowest.")


class ModelEffects(BaseModel):
    output: str
    scale: str = Field(description="In words, the quantity that the effects add up to.")
    baseline: float | None = Field(description="Its mean on the training rows, without offsets.")
    level: float
    band: Literal["covariance", "bootstrap"] | None = Field(
        description="Where the bands come from. Dependent terms, or very many, leave none."
    )
    effects: list[Effect] = Field(description="The most important first.")
    omitted: int = Field(description="How many weaker effects lie beyond `top`.")
