"""Warnings: what a caller should know about a request that succeeded."""

from pydantic import BaseModel, Field


class Notice(BaseModel, frozen=True):
    code: str = Field(
        description="A name for the warning that does not change, for programs to match on."
    )
    column: str | None = None
    message: str
