"""Errors, as callers see them."""

from pydantic import BaseModel, Field

from api_schemas.options import omitted_if_none


class Problem(BaseModel):
    """An error, in the form of RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(
        description="A name for the error that does not change, for programs to match on."
    )
    detail: str = Field(description="The cause of the error, and what to do about it.")
    column: str | None = omitted_if_none()
    row: int | None = omitted_if_none("The data row at fault, counted from 1.")


class ProtocolError(BaseModel):
    """The Open Inference Protocol's form of an error."""

    error: str
