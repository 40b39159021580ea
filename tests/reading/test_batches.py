"""A file read in batches, or in several files, gives the table that it gives when read at once."""

import gzip
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest

from api_schemas.datasets import ReadOptions
from service.errors import Invalid
from service.limits import Limits
from service.tables.reading import raw
from service.tables.reading.joining import join_tables, read_tables
from service.tables.reading.read import read_table
from service.tables.table import Table
from tests.reading.tables import cells, read, refusal
from tests.reading.test_formats import written

ROWS = 12_000


def in_batches(data: bytes, folder: Path) -> Table:
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(raw, "BATCH_CELLS", 8000)
        table = read_table(data, ReadOptions(), Limits(), folder)
    assert len(table.parts) > 1
    assert {part.source for part in table.parts} == set(folder.iterdir())
    return table


@pytest.mark.parametrize(
    ("early", "late", "count", "first"),
    [
        ("007", "K{}A", 6000, "007"),
        ("", "word", 5, None),
        ("01/02/2024", "13/02/2024", 1, datetime(2024, 2, 1)),
        ("1.234", "0,5", 1, 1234),
        ("1,234", "0.5", 1, 1234),
        ("true", "perhaps", 1, "true"),
        ("1.5", "oops", 2, 1.5),
        ("u", "é", 1, "u"),
        ('"two\nlines"', '"and ""more""\n"', 9, "two\nlines"),
    ],
)
def test_late_rows_decide_for_early_ones(early, late, count, first, tmp_path: Path) -> None:
    values = [early] * (ROWS - count) + [late.format(i) for i in range(count)]
    data = ("k\tv\n" + "".join(f"{i + 10**8}\t{v}\r\n" for i, v in enumerate(values))).encode()
    table, whole = in_batches(data, tmp_path), read(data)
    assert (cells(table)["v"][0], table.rows) == (first, ROWS)
    assert cells(table) == cells(whole)
    for ours, theirs in zip(table.columns, whole.columns, strict=True):
        assert ours.model_dump(exclude={"mean"}) == theirs.model_dump(exclude={"mean"})
        assert ours.mean == pytest.approx(theirs.mean)


@pytest.mark.parametrize("kind", ["csv", "gzip", "parquet", "ipc", "ipc_stream", "ndjson"])
def test_every_streamed_format_spills_all_its_rows_in_order(kind: str, tmp_path: Path) -> None:
    frame = pl.DataFrame({"x": [i / 7 for i in range(ROWS)], "c": ["u", "v", None] * (ROWS // 3)})
    data = written(getattr(frame, "write_" + kind.replace("gzip", "csv")))
    table = in_batches(gzip.compress(data) if kind == "gzip" else data, tmp_path)
    assert cells(table) == frame.to_dict(as_series=False)
    assert table.by_name["c"].top == {"u": ROWS // 3, "v": ROWS // 3}


def test_totals_are_found_below_many_batches(tmp_path: Path) -> None:
    data = "name,x\n" + "a long name,2\nanother name,3\n" * (ROWS // 2) + f"Total,{ROWS * 2.5}\n"
    assert in_batches(data.encode(), tmp_path).rows == ROWS


def test_files_are_joined_by_name_with_one_type_for_each_column(tmp_path: Path) -> None:
    files = [b"x,zip,note\n1,007,\n2,008,\n", b"note,zip,x\nyes,K1A,6\nno,K1A,\n"]
    table = read_tables(files, ReadOptions(), Limits(), tmp_path)
    assert cells(table) == {
        "x": [1, 2, 6, None], "zip": ["007", "008", "K1A", "K1A"], "note": [None, None, True, False]
    }  # fmt: skip
    x = table.by_name["x"]
    assert (x.missing, x.min, x.max, x.mean) == (1, 1, 6, 3)


def test_tables_that_disagree_are_not_joined() -> None:
    with pytest.raises(Invalid, match='lacks the column "b"'):
        join_tables([read("a,b\n1,2\n"), read("a\n1\n")])
    with pytest.raises(Invalid, match="number in one table and category in another"):
        join_tables([read("a\n1\n"), read("a\nu\n")])


def test_sparse_tables_of_different_widths_are_joined() -> None:
    table = join_tables([read("1 1:2\n"), read("0 3:4\n")])
    assert cells(table) == {"label": [1, 0], "x1": [2, 0], "x2": [0, 0], "x3": [0, 4]}


def test_parts_keep_every_row_and_load_their_numbers_without_a_copy(tmp_path: Path) -> None:
    frame = pl.DataFrame({f"x{j}": [i / 7 + j for i in range(ROWS)] for j in range(20)})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(raw, "BATCH_CELLS", 20 * 2003)
        table = read_table(written(frame.write_ipc), ReadOptions(), Limits(), tmp_path)
    assert len(table.parts) == 6
    assert pl.concat(table.frames()).equals(frame)
    for part in table.parts[:-1]:
        assert part.load(frame.columns[:-1]).to_numpy(allow_copy=False).shape == (part.rows, 19)


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 1, "t": "10:30"}\n{"a": 2, "t": "11:30", "a": 3}\n',
        '{"rows": [{"a": 1, "t": "10:30"}, {"a": 2, "a" : 3}]}',
        '{"rows": [{"a": 1}], "rows": [{"a": 2}]}',
        '{"a": {"0": 1, "0": 2}, "b": {"0": 1}}',
    ],
)
def test_a_key_given_twice_is_refused_in_every_layout(text: str) -> None:
    assert refusal(text).code == "duplicate_column"


def test_a_stored_part_keeps_a_name_that_holds_a_nul(tmp_path: Path) -> None:
    frame = pl.DataFrame({"a\0b": [1.5, 2.5], "a": [3.5, 4.5]})
    table = read_table(written(frame.write_parquet), ReadOptions(), Limits())
    assert table.parts[0].spill(tmp_path).load().equals(frame)
