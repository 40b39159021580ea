"""Rows to predict are read as the training rows were, one for one."""

import json
from datetime import datetime

import pytest

from service.errors import Invalid
from service.limits import Limits
from service.tables.reading.read import table_from_rows
from service.tables.reading.types.scalars import parse_cell
from tests.reading.tables import cells, codes, read, refusal

TRAINED = read(
    "size,code,day,sold,cost\n1,020,31/01/2024,yes,$5\n-9,7,01/02/2024,no,$6\nNA,B,,no,$7\n4,NA,,no,\n"
    "5,C,,no,\n",
    na_values=["-9"],
).columns
SIZE, CODE, DAY, SOLD, COST = TRAINED


def test_one_row_is_read_with_the_types_of_training() -> None:
    table = read(" SIZE ,Code,day,sold,cost\n-9,020,03/04/2024,1,$8\n", TRAINED)
    assert cells(table) == {
        "size": [None], "code": ["020"], "day": [datetime(2024, 4, 3)], "sold": [True], "cost": [8]
    }  # fmt: skip


def test_a_level_of_training_stays_one_whatever_the_new_file_writes() -> None:
    trained = read("n,c\n1,NA\n2,Pave\n").columns
    assert cells(read("n,c\nNA,NA\n2,u\n", trained))["c"] == ["NA", "u"]
    assert cells(read("code\nNA\n", [CODE]))["code"] == [None]


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("size,code\n1,B\n,\n2,B\n", [1, None, 2]),
        ("size,code\n1,B\n\n2,B\n\n", [1, 2]),
        ("size,code\n1,B\n,\n,\n", [1]),
        ("size,code\n,\n", [None]),
        ("size,code\nNA,NA\n", [None]),
        ("size,code\n", []),
        ("1,B\n", [1]),
        ("[]", []),
        ('[{}, {"size": 1}, {"SIZE": 2}, [3, "B"]]', [None, 1, 2, 3]),
        ('{"size": 1, "code": 7}', [1]),
    ],
)
def test_there_is_one_row_for_each_row_of_data(text: str, sizes: list) -> None:
    assert cells(read(text, [SIZE, CODE]))["size"] == sizes


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("size\n1\n\n2\n\n\n", [1, None, 2]),
        ('size\n""\n1\n""\n', [None, 1, None]),
        ("size\n\n1\n", [None, 1]),
        ("5\n6\n", [5, 6]),
    ],
)
def test_a_gap_in_a_single_column_is_a_missing_value(text: str, sizes: list) -> None:
    assert cells(read(text, [SIZE]))["size"] == sizes


def test_a_unit_that_training_never_saw_is_named_as_the_fault() -> None:
    assert '"$5" in row 1, but its numbers have no unit' in refusal("size\n$5\n", [SIZE]).detail


def test_a_stray_word_is_refused_only_in_a_column_that_the_model_uses() -> None:
    error = refusal("size,code\n1,B\nbig,B\n", [SIZE, CODE])
    assert (error.code, error.column, error.row) == ("not_a_number", "size", 2)
    table = read("size\tx\tx\td\n1\t1,234\t2\t01/02/2024\n", [SIZE])
    assert (cells(table)["size"], codes(table)) == ([1], [])


VALUES = [None, "", " 5 ", 7, 7.0, 1, 2.5, True, "NA", -9, "$3", "no", "1,5", "1,234", "03/04/2024",
          "12/25/2024", "e\u0301", 10**400, float("inf"), float("nan"), [1]]  # fmt: skip


@pytest.mark.parametrize("column", TRAINED, ids=lambda column: column.name)
def test_a_single_cell_is_read_as_it_would_be_in_a_table(column) -> None:
    for value in VALUES:
        try:
            whole = cells(table_from_rows([{column.name: value}], Limits(), expected=[column]))
        except Invalid:
            with pytest.raises(Invalid):
                parse_cell(value, column)
        else:
            assert whole[column.name] == [parse_cell(value, column)], json.dumps(value)
