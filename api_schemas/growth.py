"""The JSON bodies that name a dataset's source, and that refresh a model."""

from pydantic import Field

from api_schemas.datasets import DatasetName
from api_schemas.options import Options


class DatasetReference(Options):
    uri: str = Field(
        max_length=4096,
        description="A file, or a folder of Parquet or CSV parts: `/path`, `file:///path` or "
        "`s3://bucket/key`, under one of the roots in RIATA_DATASET_ROOTS.",
    )
    name: DatasetName | None = None


class Refresh(Options):
    dataset: str = Field(
        description="The id of a dataset that was made by appending to the model's own. `latest` "
        "means the newest of those, or the model's own if there is none."
    )
    force: bool = Field(
        default=False,
        description="Refresh even if the dataset lacks rows that the name's newest version has.",
    )
