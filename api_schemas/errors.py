"""Errors, as callers see them."""

from pydantic import BaseModel, Field

from api_schemas.options import omitted_if_none


class Problem(BaseModel):
    """RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable, for programs to match on.")
    detail: str = Field(description="The cause, and how to mend it.")
    column: str | None = omitted_if_none()
    row: int | None = omitted_if_none("Counts data rows from 1.")


class ProtocolError(BaseModel):
    """The Open Inference Protocol's form of an error."""

    error: str
