"""A JSON document that is too long to parse at once is read here, a run of rows at a time."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import Any

import msgspec

from service.errors import Invalid
from service.json_text import RUN_BYTES, Runs, decode_leniently

Parse = Callable[[bytes], Any]
RowRuns = Callable[[], Iterable[list[Any]]]  # can be read again

_CELLS_AT_ONCE = 2**18
_SAMPLE_BYTES = 2**12


def long_rows(text: bytes, parse: Parse) -> tuple[RowRuns, list[str] | None] | None:
    """The rows, and their columns' names where the layout gives them apart from the rows.

    It knows the layouts that are tables, and gives None for any other document.
    """
    try:
        document = decode_leniently(text, msgspec.Raw)
    except (ValueError, RecursionError) as error:
        detail = f"The JSON is not valid, or is nested too deeply: {error}. Correct it there."
        raise Invalid("bad_json", detail) from None
    if _opening(document) not in (b"[", b"{"):
        return None
    whole = Runs(document)
    if _opening(document) == b"[":
        return lambda: map(parse, whole), None
    if whole.items > 1 and _is_keyed_by_row(whole, parse):
        return lambda: (list(parse(run).values()) for run in whole), None
    members = msgspec.json.decode(document, type=dict[str, msgspec.Raw])
    if len(members) < whole.items:
        raise Invalid("duplicate_column", "The JSON's outer object has a key twice. Remove one.")
    return _rows_of_members(members, parse)


def _rows_of_members(
    members: dict[str, msgspec.Raw], parse: Parse
) -> tuple[RowRuns, list[str] | None] | None:
    arrays = {name: text for name, text in members.items() if _opening(text) == b"["}
    tables = [text for text in arrays.values() if _opening(text, inner=True) in (b"[", b"{")]
    names = None
    if "columns" in arrays and "data" in arrays:
        tables = [arrays["data"]]
        names = [str(name) for run in Runs(arrays["columns"]) for name in parse(run)]
    if len(tables) == 1:
        rows = Runs(tables[0])
        return lambda: map(parse, rows), names
    if {_opening(text) for text in members.values()} not in ({b"["}, {b"{"}):
        return None
    columns = [Runs(text, RUN_BYTES // len(members)) for text in members.values()]
    return lambda: _rows_of_columns(columns, parse), list(members)


def _rows_of_columns(columns: list[Runs], parse: Parse) -> Iterator[list[Any]]:
    """Each column is an array, or an object keyed by row, as pandas writes by default."""

    def cells(column: Runs) -> Iterator[tuple[Any, Any]]:
        runs = map(parse, column)
        pairs = (run.items() if isinstance(run, dict) else zip_longest((), run) for run in runs)
        return chain.from_iterable(pairs)

    streams, step = [cells(column) for column in columns], _CELLS_AT_ONCE // len(columns) + 1
    while any(pieces := [list(zip(*islice(each, step), strict=True)) for each in streams]):
        if not all(piece and piece[0] == pieces[0][0] for piece in pieces):
            detail = "The JSON's columns differ in their rows. Give each every row, in one order."
            raise Invalid("bad_rows", detail)
        yield list(zip(*(values for _, values in pieces), strict=True))


def _is_keyed_by_row(whole: Runs, parse: Parse) -> bool:
    """Whether the keys are row numbers and the values are rows, judged by the first run."""
    if whole.longest > 2 * RUN_BYTES or not all(
        map(str.isdigit, first := parse(next(iter(whole))))
    ):
        return False
    rows = list(first.values())
    return all(isinstance(row, dict) for row in rows) and not all(map(str.isdigit, rows[0]))


def _opening(text: msgspec.Raw, inner: bool = False) -> bytes:
    """The first character of a value, or of the first item inside it."""
    return bytes(memoryview(text)[inner:_SAMPLE_BYTES]).lstrip()[:1]
