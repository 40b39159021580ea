"""Lists, a page at a time and newest first."""

from datetime import datetime

from pydantic import BaseModel, Field

from api_schemas.comparisons import Metric
from api_schemas.datasets import DatasetName
from api_schemas.jobs import Job, JobState
from api_schemas.models import ModelSummary
from api_schemas.options import ModelName, Options, optional


class PageQuery(Options):
    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = optional(
        "The `next` that the previous page gave.", pattern=r"^[0-9]{1,18}$"
    )

    @property
    def filters(self) -> dict[str, str]:
        return self.model_dump(exclude={"limit", "cursor"}, exclude_none=True)


class ModelQuery(PageQuery):
    name: ModelName | None = optional("List only the versions of this name.")
    dataset: str | None = optional(
        "List only the models of this dataset.", pattern=r"^[0-9a-f]{1,64}$"
    )


class DatasetQuery(PageQuery):
    name: DatasetName | None = optional("List only the datasets of this name.")


class ComparisonQuery(PageQuery):
    dataset: str | None = optional(
        "List only the comparisons on this dataset.", pattern=r"^[0-9a-f]{1,64}$"
    )


class JobQuery(PageQuery):
    state: JobState | None = None


class DatasetSummary(BaseModel):
    id: str
    created_at: datetime
    name: str | None
    filename: str | None
    parent: str | None = Field(description="The dataset that its newest rows were added to.")
    rows: int
    column_count: int
    sha256: str = Field(description="The hash of the file as it was uploaded.")


class ComparisonSummary(BaseModel):
    id: str
    created_at: datetime
    dataset: str
    target: str | list[str]
    metric: Metric
    models: list[str] = Field(description="The models' ids, with the best first.")


class Page(BaseModel):
    next: str | None = Field(
        description="The `cursor` of the next page. It is null on the last page."
    )


class DatasetPage(Page):
    items: list[DatasetSummary]


class ModelPage(Page):
    items: list[ModelSummary]


class ComparisonPage(Page):
    items: list[ComparisonSummary]


class JobPage(Page):
    items: list[Job]
