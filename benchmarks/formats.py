"""A table written in each format that Riata reads."""

import gzip
from collections.abc import Callable
from pathlib import Path
from typing import Any

import openpyxl
import polars as pl
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file

from solvers import Floats


def write_svmlight(x: Any, y: Floats, path: Path) -> None:
    dump_svmlight_file(sp.csr_matrix(x), y, str(path), zero_based=False)


def _write_workbook(table: pl.DataFrame, path: Path) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in (table.columns, *table.iter_rows()):
        sheet.append(row)
    book.save(path)


WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    "CSV": pl.DataFrame.write_csv,
    "TSV": lambda table, path: table.write_csv(path, separator="\t"),
    "text with spaces": lambda table, path: table.write_csv(path, separator=" "),
    "CSV with decimal commas": lambda table, path: table.write_csv(
        path, separator=";", decimal_comma=True
    ),
    "CSV with quoted numbers": lambda table, path: table.write_csv(path, quote_style="always"),
    "gzip CSV": lambda table, path: path.write_bytes(gzip.compress(table.write_csv().encode(), 1)),
    "JSON": pl.DataFrame.write_json,
    "JSON Lines": pl.DataFrame.write_ndjson,
    "Parquet": pl.DataFrame.write_parquet,
    "Arrow": pl.DataFrame.write_ipc,
    "xlsx": _write_workbook,
    "svmlight": lambda table, path: write_svmlight(
        table.drop("y").to_numpy(), table["y"].to_numpy(), path
    ),
}
