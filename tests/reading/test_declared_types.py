"""What a Parquet file, an Arrow file or a workbook declares is believed."""

import io
import re
import zipfile
from datetime import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.reading.tables import cells, read, refusal
from tests.support.calls import body


def saved(write, **options):
    write(file := io.BytesIO(), **options)
    return file.getvalue()


def parquet(values, **options):
    return saved(lambda file: pq.write_table(pa.table({"v": values}), file, **options))


def workbook(rows, merged=(), **formats):
    sheet = (book := openpyxl.Workbook()).active
    for row in rows:
        sheet.append(row)
    for cell_range in merged:
        sheet.merge_cells(cell_range)
    for letter, code in formats.items():
        for cell in sheet[letter][1:]:
            cell.number_format = code
    return saved(book.save)


def rewritten(data, pattern, replacement):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(pattern, replacement, old.read(name)))
    return file.getvalue()


@pytest.mark.parametrize("write", ["to_parquet", "to_feather"])
@pytest.mark.parametrize("levels", [["101", "205", "330"], [101, 205, 330], [101.0, 205.0, 330.0]])
def test_a_factor_of_numbers_is_a_category(write, levels):
    data = saved(getattr(pd.DataFrame({"store": pd.Categorical(levels * 2)}), write))
    assert cells(read(data)) == {"store": ["101", "205", "330"] * 2}
    assert cells(read(data, types=["store:number"])) == {"store": [101, 205, 330] * 2}


def test_a_factor_gets_a_term_a_level_and_an_index_gets_none(client):
    frame = pd.DataFrame({"store": pd.Categorical([101, 205, 330]), "y": [10, 40, 20]})
    for index in ([0, 1, 2], ["u", "v", "w"]):
        twice = pd.concat([frame.set_axis(index), frame.set_axis(index[::-1])])
        dataset = body(client.post("/datasets", content=saved(twice.to_parquet)), 201)
        request = {"spec": {"type": "ols", "target": "y"}, "dataset": dataset["id"]}
        model = body(client.post("/models", json=request), 201)
        assert model["coefficients"] == pytest.approx({"store=205": 30, "store=330": 10})


def test_an_index_that_starts_again_is_no_feature_in_a_csv_either(client):
    frame = pd.DataFrame({"x": [3, 1, 4, 1, 5, 9], "y": [6, 2, 8, 2, 10, 19]})
    dataset = body(client.post("/datasets", content=pd.concat([frame] * 2).to_csv()), 201)
    request = {"spec": {"type": "ols", "target": "y"}, "dataset": dataset["id"]}
    assert list(body(client.post("/models", json=request), 201)["coefficients"]) == ["x"]


@pytest.mark.parametrize("kind", [np.float32, np.float16])
def test_a_short_float_is_the_decimal_that_it_stands_for(kind):
    data = parquet(np.array([0.1, 2.7, -99.9, np.nan], kind))
    assert cells(read(data, na_values=["-99.9"])) == {"v": [0.1, 2.7, None, None]}


@pytest.mark.parametrize("write", ["to_parquet", "to_feather"])
@pytest.mark.parametrize(
    "frequency", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-WED", "D", "h", "min", "s"]
)
def test_a_period_is_the_date_on_which_it_starts(write, frequency):
    periods = pd.PeriodIndex(["1961-02-03 04:05:06", "2024-08-15", None], freq=frequency)
    data = saved(getattr(pd.DataFrame({"v": periods}), write))
    assert cells(read(data))["v"] == [*periods.start_time[:2], None]


def test_a_period_is_a_date_to_a_service_that_has_not_loaded_pandas(client):
    frame = pd.DataFrame({"v": pd.period_range("2024-01", periods=3, freq="M")})
    column = body(client.post("/datasets", content=saved(frame.to_parquet)), 201)["columns"][0]
    assert (column["type"], column["min"]) == ("date", pd.Timestamp("2024-01-01").timestamp())


@pytest.mark.parametrize("kind", [pa.decimal256(76, 38), pa.decimal128(20, 10), pa.decimal32(5, 2)])
def test_a_decimal_of_any_width_is_its_nearest_float(kind):
    data = parquet(pa.array([Decimal("0.1"), Decimal("-123.45"), Decimal(0), None], kind))
    assert cells(read(data)) == {"v": [0.1, -123.45, 0, None]}


@pytest.mark.parametrize("zone", ["+05:30", "-03:30", "Asia/Kolkata"])
def test_a_time_in_any_zone_is_read_in_utc(zone):
    data = parquet(
        pa.array([datetime.fromisoformat("2024-01-01T12:00+05:30")], pa.timestamp("ms", zone))
    )
    assert cells(read(data)) == {"v": [datetime(2024, 1, 1, 6, 30)]}


def test_int96_times_reach_from_year_1_to_9999():
    times = [datetime(9999, 12, 31, 23, 59, 59, 999999), datetime(1, 1, 1), datetime(2024, 5, 6)]
    assert cells(read(parquet(times, use_deprecated_int96_timestamps=True))) == {"v": times}


def test_each_cell_of_a_merged_range_holds_its_value():
    rows = [
        ["Sales by region"],
        ["region", "Sold", None, "y"],
        [None, "low", "high", None],
        ["north", 1, 2, 9],
        [None, None, 5, 11],
        ["south", 7, None, 49],
        [None, 3, 4, 51],
        ["Source: the registry"],
    ]
    merged = ["A1:D1", "A2:A3", "B2:C2", "D2:D3", "A4:A5", "A6:A7", "B4:B5", "B6:C6", "A8:D8"]
    assert cells(read(workbook(rows, merged))) == {
        "region": ["north", "north", "south", "south"],
        "Sold low": [1, 1, 7, 3],
        "Sold high": [2, 5, 7, 4],
        "y": [9, 11, 49, 51],
    }


@pytest.mark.parametrize(
    ("code", "unit"),
    [
        ("0%", "%"),
        ("0.0%;[Red]-0.0%", "%"),
        ('0.0"%"', None),
        ('"$"#,##0.00', "$"),
        ("#,##0.00 [$€-407]", "€"),
        ("[$-409]0.00", None),
    ],
)
def test_a_format_gives_the_unit_and_leaves_the_value(code, unit):
    values = [0.07, -1.234, 0.01234, 1 / 3, 1e-9, 2]
    data = workbook([["v", "y"], *([value, 1] for value in values)], A=code)
    table = read(data)
    assert (table.columns[0].unit, cells(table)["v"]) == (unit, values)
    for trained in (table, read("v,y\n0.5,1\n")):
        assert cells(read(data, trained.columns))["v"] == values


def test_a_model_of_a_sheet_in_per_cent_reads_per_cent_from_text():
    trained = read(workbook([["v", "y"], [0.02, 2], [0.04, 4]], A="0%"))
    assert cells(read("v\n5%\n", trained.columns[:1])) == {"v": [0.05]}


def test_a_format_that_pads_with_zeros_keeps_them():
    data = workbook([["zip", "y"], [2134, 1], [10001, 2]], A="00000")
    assert cells(read(data, types=["zip:category"]))["zip"] == ["02134", "10001"]


@pytest.mark.parametrize("number", [14, 31, 57, 71, 81])
def test_a_built_in_date_format_of_any_locale_makes_a_date(number):
    data = workbook([["v", "y"], [45306, 1], [45307.5, 2]], A="0%")
    data = rewritten(data, rb'numFmtId="9"', b'numFmtId="%d"' % number)
    assert cells(read(data))["v"] == [datetime(2024, 1, 15), datetime(2024, 1, 16, 12)]


FORMULAS = workbook([["x", "y"], *([i, f"=A{i + 1}*2"] for i in range(1, 5))])
NO_VALUE = rb"<v ?/>|<v></v>"


@pytest.mark.parametrize(
    "data", [FORMULAS, rewritten(FORMULAS, NO_VALUE, b"<v>0</v>")], ids=range(2)
)
def test_formulas_that_were_never_worked_out_are_refused_where_needed(data):
    error = refusal(data)
    assert (error.code, error.column, error.row) == ("formula_without_value", "y", 1)
    assert cells(read(data, read("x\n1\n").columns))["x"] == [1, 2, 3, 4]


def test_formulas_with_values_are_read_and_a_total_needs_none():
    assert cells(read(rewritten(FORMULAS, NO_VALUE, b"<v>7</v>")))["y"] == [7] * 4
    data = workbook([["n", "y"], ["u", 1], ["v", 5], ["w", 2], ["Total", "=SUM(B2:B4)"]])
    assert cells(read(data))["y"] == [1, 5, 2]
