"""A small file that stands for a huge table is refused before it is built."""

import gzip
import io
import zipfile

import numpy as np
import polars as pl
import pytest

from api_schemas.datasets import ReadOptions
from service.errors import TooLarge
from service.limits import Limits
from service.tables.reading.read import read_table
from tests.reading.test_formats import workbook, written

ZEROS = pl.DataFrame({"a": np.zeros(100_000)})


def refuse(data: bytes, limit: str, value: int | None = None) -> None:
    with pytest.raises(TooLarge, match=f"RIATA_{limit.upper()} "):
        read_table(data, ReadOptions(), Limits(**{limit: value} if value else {}))


def edited(data: bytes, member: str, old: bytes, new: bytes) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(buffer, "w") as copy:
        assert old in source.read(member)
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(old, new if name == member else old))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("data", "limit"),
    [
        (written(ZEROS.write_csv), "max_upload_bytes"),
        (gzip.compress(written(ZEROS.write_csv)), "max_decompressed_bytes"),
        (written(lambda file: ZEROS.write_ipc(file, compression="zstd")), "max_decompressed_bytes"),
        (written(lambda f: ZEROS.write_ipc_stream(f, compression="lz4")), "max_workbook_bytes"),
        (written(pl.DataFrame({"a": ["u" * 999] * 99}).write_parquet), "max_decompressed_bytes"),
        (written(ZEROS.write_parquet), "max_cells"),
        (written(ZEROS.write_csv), "max_cells_in_memory"),
        (gzip.compress(written(ZEROS.write_json)), "max_json_bytes"),
        (workbook(A=[["a"], *[[1]] * 2000]), "max_workbook_bytes"),
        (b"a," * 60_000 + b"\n", "max_columns"),
        (b"1 60000:1\n", "max_columns"),
    ],
    ids=range(11),
)
def test_each_limit_refuses_and_names_its_setting(data: bytes, limit: str) -> None:
    refuse(data, limit, 50_000)


def test_two_cells_far_apart_are_not_made_a_rectangle() -> None:
    data = workbook(A=[["a", "b"], [1, 2]])
    sheet = "xl/worksheets/sheet1.xml"
    refuse(edited(data, sheet, b'r="B2"', b'r="XFD1048576"'), "max_workbook_bytes")
    row = b'<row r="1048576">' + b"<c><v>1</v></c>" * 16_000 + b"</row></sheetData>"
    refuse(edited(data, sheet, b"</sheetData>", row), "max_workbook_bytes")


def test_a_long_text_shared_by_many_cells_counts_for_each() -> None:
    buffer = io.BytesIO(workbook(A=[["a"]]))
    with zipfile.ZipFile(buffer, "a") as archive:
        cells = '<row><c t="s"><v>0</v></c></row>' * 1000
        archive.writestr("xl/worksheets/sheet2.xml", f"<sheetData>{cells}</sheetData>")
        archive.writestr("xl/SharedStrings.xml", f"<sst><si><t>{'u' * 30_000}</t></si></sst>")
    refuse(buffer.getvalue(), "max_workbook_bytes", 10_000_000)
