"""Aliases and their history, pruning, and the service's health."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from api_schemas.options import Count, Options
from api_schemas.pages import Page


class AliasTarget(Options):
    version: Annotated[Count, Field(examples=[1])]
    force: bool = Field(
        default=False,
        description="Move the alias even to a model with another target or another kind of "
        "prediction.",
    )


class Alias(BaseModel):
    name: str
    alias: str
    version: int
    model: str = Field(description="The id of that version.")


class Aliases(BaseModel):
    items: list[Alias]


class AliasMove(BaseModel):
    moved_at: datetime | None = Field(description="This is null for a move that version 0.1 made.")
    version: int | None = Field(description="This is null if the move deleted the alias.")
    model: str | None = Field(description="The id of that version.")
    previous_version: int | None = Field(description="This is null if the move created the alias.")


class AliasHistory(Page):
    items: list[AliasMove]


class PruneQuery(Options):
    keep: int = Field(
        ge=1,
        le=10**9,
        description="How many of the newest versions stay.",
        json_schema_extra={"example": 1},
    )
    dry_run: bool = Field(
        default=False,
        description="Say what would be deleted, and delete nothing.",
        json_schema_extra={"example": True},
    )


class Pruned(BaseModel):
    name: str
    deleted: list[int] = Field(description="The versions deleted, newest first.")
    kept: list[int] = Field(description="The newest versions, and those that have an alias.")
    datasets: list[str] = Field(description="The ids of the datasets deleted with them.")
    dry_run: bool = Field(
        description="If true, nothing was deleted, and this is what would have been."
    )


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    version: str
