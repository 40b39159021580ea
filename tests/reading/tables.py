"""Short ways to read a table and look at it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest

from api_schemas.datasets import Column, ReadOptions
from service.errors import Invalid
from service.limits import Limits
from service.tables.reading.read import read_table
from service.tables.table import Table


def read(
    data: str | bytes | Path, expected: Sequence[Column] | None = None, **options: Any
) -> Table:
    source = data.encode() if isinstance(data, str) else data
    return read_table(source, ReadOptions(**options), Limits(), expected=expected)


def cells(table: Table) -> dict[str, list[Any]]:
    return {column.name: table.column(column.name).to_list() for column in table.columns}


def codes(table: Table) -> list[str]:
    return [notice.code for notice in table.notices]


def refusal(data: str | bytes, expected: Sequence[Column] | None = None, **options: Any) -> Invalid:
    with pytest.raises(Invalid) as caught:
        read(data, expected, **options)
    return caught.value


def one_column(values: Sequence[str], delimiter: str = "\t", **options: Any) -> Table:
    """A table whose column "v" holds these cells."""
    rows = (f"{(7 * i) % 11 + 20}{delimiter}{value}\n" for i, value in enumerate(values))
    return read(f"k{delimiter}v\n" + "".join(rows), **options)
