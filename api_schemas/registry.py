"""Aliases, and the service's health."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from api_schemas.options import Count, Options


class AliasTarget(Options):
    version: Annotated[Count, Field(examples=[1])]
    force: bool = Field(
        default=False, description="Move it even to a model of another target or kind of answer."
    )


class Alias(BaseModel):
    name: str
    alias: str
    version: int
    model: str = Field(description="The id of that version.")


class Aliases(BaseModel):
    items: list[Alias]


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    version: str
