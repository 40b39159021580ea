"""What an export can be asked for."""

from typing import Literal

from pydantic import BaseModel, Field

ExportFormat = Literal["json", "sklearn", "onnx", "sql"]
Dialect = Literal["postgresql", "sqlite"]


class ExportQuery(BaseModel, frozen=True):
    format: ExportFormat = "json"
    table: str = Field("data", min_length=1, description="The table or view that the SQL reads.")
    table_schema: str | None = Field(
        None,
        alias="schema",
        min_length=1,
        description="The schema of the SQL's table, or in SQLite its attached database.",
    )
    dialect: Dialect = Field("postgresql", description="The database that will run the SQL.")
    names: Literal["headers", "features"] = Field(
        "headers",
        description="Whether the SQL names the columns as the training file does, with any stray "
        "spaces, or as the model's `features` do.",
    )
