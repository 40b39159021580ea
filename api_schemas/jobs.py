"""Jobs: training and other long work, which a caller can watch and cancel."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from api_schemas.errors import Problem

JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Job(BaseModel):
    id: str
    request: str | None = Field(
        description="For long work other than training, the method and path that asked for it."
    )
    state: JobState
    progress: float = Field(description="The share done, from 0 to 1.")
    model: str | None = Field(description="The id of the model, once training has succeeded.")
    error: Problem | None = Field(description="Why the job failed.")
    attempts: int = Field(
        description="The number of starts, which is above 1 if the job was resumed after a crash."
    )
    created_at: datetime
    finished_at: datetime | None
