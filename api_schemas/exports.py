"""What an export can be asked for."""

from typing import Literal

from pydantic import BaseModel, Field

ExportFormat = Literal["json", "sklearn", "onnx", "sql"]
Dialect = Literal["postgresql", "sqlite"]


class ExportQuery(BaseModel, frozen=True):
    format: ExportFormat = "json"
    table: str = Field("data", min_length=1, description="SQL: the table or view to read.")
    table_schema: str | None = Field(
        None,
        alias="schema",
        min_length=1,
        description="SQL: the table's schema, or in SQLite its attached database.",
    )
    dialect: Dialect = Field("postgresql", description="SQL: the database that will run it.")
    names: Literal["headers", "features"] = Field(
        "headers",
        description="SQL: whether the table's columns are named as in the training file, with any "
        "stray spaces, or as in the model's `features`.",
    )
