"""The JSON bodies that ask for a model."""

from typing import Any

from pydantic import Field

from api_schemas.options import Options
from api_schemas.paths import PathPoint
from api_schemas.specs import Spec


class TrainOnRows(Options):
    rows: list[dict[str, Any]] = Field(description="Each row is an object keyed by column name.")
    spec: Spec


class TrainOnDataset(Options):
    dataset: str = Field(description="The id of a stored dataset.")
    spec: Spec


class TrainAtPoint(PathPoint):
    """A new model from a point on a stored model's path, with no new upload."""

    model: str = Field(description="An id, a name, `name:3` or `name@alias`.")
