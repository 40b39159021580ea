"""Datasets: how a table was read, and what each of its columns holds."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from api_schemas.notices import Notice
from api_schemas.options import optional

ColumnType = Literal["number", "category", "boolean", "date", "text"]
Format = Literal["csv", "xlsx", "parquet", "arrow", "json", "jsonl", "svmlight"]
DateOrder = Literal["dmy", "mdy", "ymd"]
DatasetName = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$", max_length=100)]


class ReadOptions(BaseModel, frozen=True):
    """These options override what would be guessed. A dataset's `read` lists those it used."""

    format: Format | None = optional(
        "The file's format, where `csv` stands for all delimited text."
    )
    delimiter: str | None = optional(
        "The delimiter is one punctuation mark, `tab`, or `whitespace` for runs of spaces and "
        "tabs.",
        pattern=r"^([\t -!#-/:-@\[-`{-~]|\\t|tab|whitespace)$",
    )
    decimal: Literal[".", ","] | None = optional("The decimal mark.")
    header: bool | None = optional("Whether a row names the columns.")
    header_rows: int | None = optional("How many rows the header takes up.", ge=1, le=20)
    row_names: bool | None = optional(
        "Where the header is one name short, true says that the first column lacks its name, and "
        "false that the last does."
    )
    quoting: Literal["double", "backslash", "none"] | None = optional(
        'How a quoted cell writes a quote: as `""` (`double`) or as `\\"` '
        "(`backslash`). With `none`, a quote is a character like any other."
    )
    skip_rows: int | None = optional("The number of lines above the table.", ge=0, le=10**9)
    skip_footer: int | None = optional(
        "The number of rows of totals or notes below the table.", ge=0, le=1000
    )
    subtotals: Literal["drop", "keep"] | None = optional(
        "What to do with a row that is labelled as a total and sums the group above "
        "it. By default, `drop`."
    )
    encoding: str | None = optional("The text's encoding, such as `cp1252`.", max_length=40)
    sheet: str | None = optional("The name of the workbook's sheet to read.")
    na_values: list[str] | None = optional(
        "Words or numbers that mean a missing value, in every column."
    )
    date_order: DateOrder | None = optional("How to read a date like 01/02/2024.")
    century_start: int | None = optional(
        "Two-digit years fall in the hundred years from this one. By default, it is the "
        "century that gives the column its shortest span, or else 1969.",
        ge=1,
        le=9900,
    )
    short_rows: Literal["refuse", "fill", "drop"] | None = optional(
        "What to do with a row that has too few cells. By default, `refuse`."
    )
    empty_rows: Literal["drop", "keep"] | None = optional("Whether a row of empty cells is data.")
    duplicate_names: Literal["refuse", "first", "rename"] | None = optional(
        "What to do with columns that share a name. By default, `refuse`."
    )
    types: list[str] | None = optional(
        "Column types, each as `column:type`, such as `zip:category`."
    )


class Flaw(BaseModel, frozen=True):
    """Why a column cannot be used until it is corrected."""

    code: str
    message: str
    row: int | None = optional("The first data row at fault, counted from 1.")


class Column(BaseModel, frozen=True):
    name: str
    type: ColumnType
    header: str | None = optional("The name as the file wrote it, where that has stray spaces.")
    missing: int = 0
    unnamed: bool = Field(
        default=False,
        description="Whether the file left this column without a name, though others have one.",
    )
    min: float | None = optional("The least number, or the earliest date in seconds since 1970.")
    max: float | None = None
    mean: float | None = None
    integer: bool | None = optional("Whether every number is whole.")
    unit: str | None = optional("What stood beside each number, such as `$`.")
    distinct: int | None = optional(
        "The number of distinct categories, booleans or texts. Past 200,000 it is a lower bound."
    )
    top: dict[str, int] | None = optional("The commonest values, with counts.")
    labels: list[bool | str] | None = optional(
        "How the data spells false and true, in that order. For whole numbers that are padded "
        "with zeros to one width, it is the spelling of 0, such as `00000`."
    )
    decimal: Literal[".", ","] | None = optional(
        "The decimal mark, which settles a later cell such as `1.250`."
    )
    thousands: Literal[","] | None = optional(
        "This is set where commas separate thousands, so that `1,250` is 1250."
    )
    magnitude_letters: bool | None = optional(
        "`K`, `M` and `B` are magnitudes even without a currency."
    )
    dash_is_zero: bool | None = optional(
        "A lone dash is 0, as in accounts, and not a missing value."
    )
    case_merged: bool | None = optional("Levels that differed only in letter case were merged.")
    date_order: DateOrder | None = None
    century_start: int | None = optional("Two-digit years fall in the hundred years from this one.")
    na_values: list[str] | None = optional("What was read as missing here.")
    flaw: Flaw | None = None


class DatasetLabels(BaseModel):
    """A new dataset's labels. Neither of them needs to be unique."""

    name: DatasetName | None = optional(
        "A label to show in lists. An appended dataset keeps its parent's."
    )
    filename: str | None = optional(
        "The file's name. By default it comes from the form's file, or the end of `uri`."
    )


class Dataset(BaseModel, frozen=True):
    id: str
    created_at: datetime | None = None
    name: str | None = None
    filename: str | None = optional("The name of the file that the newest rows came from.")
    sha256: str = Field(
        description="The hash of the file or, for several files, of their hashes in order."
    )
    uri: str | None = optional("Where the newest rows were copied from.")
    parent: str | None = optional("The dataset that its newest rows were added to.")
    rows: int
    columns: list[Column]
    read: ReadOptions
    warnings: list[Notice]
