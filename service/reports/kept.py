"""A comparison, stored among what is derived from its best model."""

from pydantic import BaseModel, Field

from service.errors import NotFound


class Keeping(BaseModel):
    """Left out of the JSON, so that storing and looking up ask the same question."""

    comparison: str | None = Field(default=None, exclude=True)


def kept_comparison(table: object, description: object, state: object, params: Keeping) -> str:
    if params.comparison is None:
        detail = "No comparison ranked this model first. Use the `report` path that one answered."
        raise NotFound("comparison_not_found", detail)
    return params.comparison
