"""Several files or tables with the same columns are joined into one table here."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from api_schemas.datasets import Column, ColumnType, ReadOptions
from service.errors import Invalid
from service.limits import Limits
from service.tables.reading.formats.svmlight import with_zero_columns
from service.tables.reading.joined_columns import join_columns
from service.tables.reading.read import read_table
from service.tables.reading.types.dates import shortest_century, year_of
from service.tables.reading.types.scalars import BOOLEAN_WORDS, quote
from service.tables.table import DTYPES, Part, Table


def read_tables(
    sources: Sequence[Path | bytes],
    options: ReadOptions,
    limits: Limits,
    scratch: Path | None = None,
    expected: Sequence[Column] | None = None,
) -> Table:
    """Reads files that are parts of one table. A column is text in all if it is in any."""

    def read(number: int, options: ReadOptions, known: Sequence[Column] | None = expected) -> Table:
        source = sources[number]
        try:
            alone = len(sources) == 1 and known is None
            table = read_table(source, options, limits, scratch, known, keeps_text=alone)
        except Invalid as error:
            name = source.name if isinstance(source, Path) else f"part {number + 1}"
            raise Invalid(error.code, f"In {name}: {error}", error.column, error.row) from error
        if scratch is None or len(sources) == 1:
            return table
        return replace(table, parts=tuple(part.spill(scratch) for part in table.parts))

    tables: dict[int, Table] = {}
    for number in range(len(sources)):
        try:
            tables[number] = read(number, options)
        except Invalid as error:  # writers of parts leave some without rows
            if error.code != "no_rows" or (not tables and number == len(sources) - 1):
                raise
    agreed = _agreed_types(list(tables.values()))
    for number, table in tables.items():
        others = [
            c.name for c in table.columns if DTYPES[agreed.get(c.name, c.type)] != DTYPES[c.type]
        ]
        if others:
            types = [*(options.types or ()), *(f"{name}:{agreed[name]}" for name in others)]
            tables[number] = read(number, options.model_copy(update={"types": types}))
    if expected is None:
        _read_alike(tables, read, options)
    return join_tables(list(tables.values()))


def _read_alike(tables: dict[int, Table], read: Callable[..., Table], options: ReadOptions) -> None:
    """Read again the parts that, alone, took another century or decimal mark than the whole has."""
    short = [table for table in tables.values() if table.read.century_start]
    dated = (c for t in short for c in t.columns if c.century_start == t.read.century_start)
    years = {y % 100 for c in dated for y in range(year_of(c.min or 0), year_of(c.max or 0) + 1)}
    century = options.century_start or shortest_century(years)
    commas = next((table for table in tables.values() if table.read.decimal == ","), None)
    numbers = [c for c in commas.columns if c.type == "number"] if commas else []
    for number, table in tables.items():
        pointed = commas is not None and table.read.decimal == "."
        moved = len(short) > 1 and table.read.century_start not in (None, century)
        if pointed or moved:
            update = {"types": table.read.types, "empty_rows": options.empty_rows or "drop"}
            again = options.model_copy(update=update | {"century_start": century})
            tables[number] = read(number, again, numbers if pointed else None)


def _agreed_types(tables: Sequence[Table]) -> dict[str, str]:
    """Types the columns that are words somewhere. One that holds only "yes" may be boolean."""
    columns = [column for table in tables for column in table.columns]
    booleans = {column.name for column in columns if column.type == "boolean"}
    words = [column for column in columns if column.type in ("category", "text")]
    booleans -= {c.name for c in words if any(w.lower() not in BOOLEAN_WORDS for w in c.top or ())}
    return {c.name: "boolean" if c.name in booleans else "category" for c in words}


def join_tables(tables: Sequence[Table]) -> Table:
    """Joins the tables' rows, in the first one's column order, and reads no part.

    `distinct` and `top` come from the tables' own profiles, and so are lower bounds.
    """
    first = tables[0]
    if any(table.sparse != first.sparse for table in tables):
        raise Invalid(
            "columns_differ",
            "Rows in svmlight can be joined only to other svmlight rows. Send every part in one "
            "format.",
        )
    if first.sparse:
        features = {column.name for table in tables for column in table.columns[1:]}
        names = [first.columns[0].name, *sorted(features, key=lambda name: int(name[1:]))]
        tables = [with_zero_columns(table, names) for table in tables]
    else:
        names = list(first.by_name)
    for number, table in enumerate(tables, 1):
        if odd := sorted(table.by_name.keys() ^ set(names)):
            has = "has" if odd[0] in table.by_name else "lacks"
            detail = (
                f"Table {number} {has} the column {quote(odd[0])}, unlike the first. Give them "
                "all the same columns."
            )
            raise Invalid("columns_differ", detail, odd[0])
    rows = [table.rows for table in tables]
    columns = [join_columns([table.by_name[name] for table in tables], rows) for name in names]
    parts: list[Part] = []
    for table in tables:
        retyped = {
            c.name: c.type for c in columns if DTYPES[c.type] != DTYPES[table.by_name[c.name].type]
        }
        parts += [Part(p.rows, _Retyped(p, retyped)) if retyped else p for p in table.parts]
    notices = dict.fromkeys(notice for table in tables for notice in table.notices)
    return Table(tuple(columns), tuple(parts), first.read, tuple(notices))


@dataclass(frozen=True)
class _Retyped:
    """A part whose empty columns take the types that they have in other parts."""

    part: Part
    types: dict[str, ColumnType]

    def __call__(self) -> bytes:
        frame, buffer = self.part.stored(), io.BytesIO()
        nulls = (pl.lit(None, DTYPES[kind]).alias(name) for name, kind in self.types.items())
        frame.with_columns(nulls).write_ipc(buffer)
        return buffer.getvalue()
