"""A stored table's cells can be read again, as they were written, by a model's rules."""

from collections.abc import Iterator, Sequence, Set

import polars as pl

from api_schemas.datasets import Column, ReadOptions
from service.limits import Limits
from service.tables.reading.assembly import assemble
from service.tables.reading.raw import Batch, RawTable, Request
from service.tables.reading.sidecars import written_name
from service.tables.reading.types.numbers import MARKERS
from service.tables.table import Table


def reread(table: Table, wanted: dict[str, Column]) -> pl.DataFrame:
    """Reads each column that `wanted` names as its value says, and names it after that.

    The frame has those whose text was kept, for the leading rows that kept it: no appended ones.
    """
    texts = _kept_texts(table)
    expected = {name: wanted[name] for name in wanted if texts and name in texts[0]}
    if not expected:
        return pl.DataFrame()

    def batches(_: Set[int]) -> Iterator[Batch]:
        return (Batch(list(part.values())) for part in texts)

    # The other columns come too, since they may settle a decimal mark or an order.
    names = [expected[name].name if name in expected else "" for name in texts[0]]
    raw = RawTable(names, batches, {"format": "arrow", "delimiter": table.read.delimiter})
    options = ReadOptions(na_values=_listed_as_missing(table.read, table.columns))
    columns = list(expected.values())
    again = assemble(raw, Request(options, Limits(), columns), None)
    return pl.concat(again.frames([column.name for column in columns]))


def _kept_texts(table: Table) -> list[dict[str, pl.Series]]:
    texts: list[dict[str, pl.Series]] = []
    for part in table.parts:
        frame = part.stored()
        held = set(frame.columns)
        kept = {name: frame[key] for name in table.by_name if (key := written_name(name)) in held}
        if not kept or (texts and kept.keys() != texts[0].keys()):
            break
        texts.append(kept)
    return texts


def _listed_as_missing(read: ReadOptions, columns: Sequence[Column]) -> list[str]:
    """What the upload's na_values said, without the markers that were only noticed."""
    converted = (c.na_values or () for c in columns if c.type not in ("category", "text"))
    return sorted(set(read.na_values or ()).difference(MARKERS).union(*converted))
