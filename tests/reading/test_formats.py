"""Every format gives the same table, and is told from its content."""

import gzip
import io
import json
import pickle
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.datasets import dump_svmlight_file

from api_schemas.datasets import ReadOptions
from service.errors import RiataError
from service.limits import Limits
from service.tables.reading.read import read_table
from service.tables.table import Table
from tests.reading.tables import cells, codes, read, refusal

FRAME = pl.DataFrame(
    {
        "n": [3, None, 1, 8],
        "x": [0.1, 2.5, None, -1e-30],
        "c": ["u", "v", None, "é"],
        "b": [True, False, None, True],
        "d": [datetime(2024, 1, 31), datetime(1999, 5, 6, 7, 8, 9), None, datetime(2024, 3, 1)],
    }
)


def written(write: Callable[[io.BytesIO], object]) -> bytes:
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def workbook(**sheets: list) -> bytes:
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return written(book.save)


PANDAS = FRAME.to_pandas()
FILES = {
    "csv": written(FRAME.write_csv),
    "json": written(FRAME.write_json),
    "json under a key": b'{"rows": ' + written(FRAME.write_json) + b"}",
    "json columns": PANDAS.to_json(date_format="iso").encode(),
    "json split": PANDAS.to_json(date_format="iso", orient="split").encode(),
    "jsonl": written(FRAME.write_ndjson),
    "parquet": written(FRAME.write_parquet),
    "parquet of pandas": written(PANDAS.astype({"c": "category"}).to_parquet),
    "arrow": written(FRAME.write_ipc),
    "arrow stream": written(FRAME.cast({"c": pl.Categorical}).write_ipc_stream),
    "feather": written(PANDAS.astype({"c": "category"}).to_feather),
    "xlsx": workbook(Notes=[["Read me"]], Data=[["Sales"], [], FRAME.columns, *FRAME.rows()]),
}


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("kind", FILES)
def test_every_format_gives_the_same_table(kind: str, packed: bool, tmp_path: Path) -> None:
    data = gzip.compress(FILES[kind]) if packed else FILES[kind]
    (path := tmp_path / "misnamed.txt").write_bytes(data)
    for table in read(data), read_table(path, ReadOptions(), Limits(), tmp_path):
        assert cells(table) == FRAME.to_dict(as_series=False)
        assert table.columns == read(FILES["csv"]).columns


@pytest.mark.parametrize("kind", FILES)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(kind: str) -> None:
    rng, refused = np.random.default_rng(0), 0
    for trial in range(40):
        data = bytearray(FILES[kind])
        for at in rng.integers(len(data), size=3):
            data[at] = rng.integers(256)
        try:
            cells(read(bytes(data[: rng.integers(len(data))] if trial % 4 == 0 else data)))
        except RiataError:
            refused += 1
    assert refused


def test_a_stored_table_comes_back_the_same() -> None:
    table = read(FILES["csv"])
    again = Table.rebuild(
        json.loads(json.dumps(table.describe())), [p.to_ipc() for p in table.parts]
    )
    assert (again.columns, again.read) == (table.columns, table.read)
    assert cells(pickle.loads(pickle.dumps(again))) == cells(table)


def test_arrow_types_become_ours() -> None:
    source = pa.table(
        {
            "money": [Decimal("0.10")],
            "user_id": pa.array([2**63 + 1], pa.uint64()),
            "at": pa.array([datetime(2024, 1, 1, tzinfo=UTC)], pa.timestamp("ns", "Asia/Tokyo")),
            "tags": [["u"]],
            "x": pa.array([float("nan")], pa.float32()),
        }
    )
    table = read(written(lambda file: pq.write_table(source, file)))
    assert [values[0] for values in cells(table).values()] == [
        0.1, str(2**63 + 1), datetime(2024, 1, 1), None, None
    ]  # fmt: skip
    assert [column.name for column in table.columns if column.flaw] == ["tags"]


def test_a_sheet_can_be_chosen_and_its_errors_are_strays() -> None:
    data = workbook(A=[["x", "y"], [1, 2], [5, 3], [4, 9]], B=[["z"], [1], ["#DIV/0!"], [3]])
    assert (read(data).read.sheet, codes(read(data))) == ("A", ["other_sheets"])
    assert read(data, sheet="B").columns[0].flaw.row == 2
    assert '"A", "B"' in refusal(data, sheet="C").detail


def test_svmlight_gives_the_matrix_that_was_written() -> None:
    rng = np.random.default_rng(0)
    x, y = rng.integers(-8, 8, (30, 6)) / 4 * (rng.random((30, 6)) < 0.4), rng.integers(3, size=30)
    x[0] = 0
    table = read(written(lambda file: dump_svmlight_file(x, y, file, comment="made up")))
    names = [f"x{j}" for j in range(6)]
    assert list(table.by_name) == ["label", *names]
    assert (table.parts[0].load_sparse(names[::-1]).toarray() == x[:, ::-1]).all()
    assert cells(table)["label"] == y.tolist()
    assert [c.mean for c in table.columns[1:]] == pytest.approx(x.mean(axis=0))
    later = read("2:1.5 0:1\n1:2\n", table.columns[1:])
    assert later.parts[0].load_sparse(["x0", "x2", "x5"]).toarray().tolist() == [
        [1, 1.5, 0],
        [0] * 3,
    ]


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"1 1:2\n0 1:x\n", "bad_svmlight"),
        (b"1 1:2 1:3\n", "bad_svmlight"),
        (b'[{"a": 1},]', "bad_json"),
        (b"[" * 100_000, "bad_json"),
        (b'[{"a": 1, "a": 2}]', "duplicate_column"),
        (b'[{"a": 1}, 5]', "bad_rows"),
        (FILES["parquet"][:-9], "damaged_file"),
        (gzip.compress(FILES["csv"])[:-9], "damaged_file"),
        (pickle.dumps([1]), "unsupported_format"),
        (bytes(range(128)) * 4, "unsupported_format"),
    ],
    ids=range(10),
)
def test_what_is_no_table_is_refused_by_name(data: bytes, code: str) -> None:
    assert refusal(data).code == code
