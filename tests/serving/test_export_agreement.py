"""However its cells are written, an export equals `/predict` or fails loudly."""

import csv
import io
from functools import cache, partial

import numpy as np
import pandas as pd
import psycopg
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from tests.reading import test_columns, test_dates, test_layout, test_numbers
from tests.serving import runtimes
from tests.serving.runtimes import as_frame, assert_same
from tests.support.calls import body


def written_in(*modules):
    """The columns that the reading tests write, and their lone cells."""
    for module in modules:
        for test in vars(module).values():
            for mark in getattr(test, "pytestmark", ()):
                names = mark.args[0] if isinstance(mark.args[0], tuple) else None
                if mark.args[0] == "written" or (names and names[0] == "written"):
                    yield from (values[0] if names else values for values in mark.args[1])


WRITTEN = list(written_in(test_columns, test_numbers, test_dates))
LONE_DATES = [cell for cell in WRITTEN if isinstance(cell, str)]

# Every runtime that parses text must read these columns, not merely refuse them.
READ = {
    "markers": ["88.7", "-", "NA", " 12 ", "", "1e2", "-.5", "NULL", "+3."],
    "logical": ["TRUE", "FALSE", "true", "NA", "False"],
    "yes and no": ["Y", "N", "n", "", "y"],
    "money": ["$1,200.50", "-$3", "($4)", "$ -", "$1.3M", "25.00", "$12,345,678"],
    "decimal commas": ["1.234,5", "1.250", "12", "0,125", "-3,5"],
    "per cent": ["12.3%", "7 %", "-0.5%"],
    "kilograms": ["5 kg", "6.5kg", "7"],
    "zulu": ["2024-03-01T00:00:00Z", "2024-03-02T12:00:00Z", "NA", "2024-03-04"],
    "offsets": ["2024-03-09 06:00:00-05:00", "2024-03-09 09:30+0530", "2024-03-09 01:00:00+02"],
    "microseconds": [f"2024-01-01 00:00:0{i}.{i}23456789" for i in range(4)],
    "day first": ["31/01/2024", "1/2/2024", "05/11/2023 9:05", "2024-03-04"],
    "month first": ["1/31/2024", "02/03/2024", "11-5-2023"],
    "points": ["31.01.2024", "01.02.2024", "5.11.2023"],
    "birth years": ["03/14/55", "07/21/68", "1/19/75"],
    "year first": ["55/03/14", "75/01/19", "62/12/01"],
    "levels": ["Tile", "tin roof", "Zürich", "Москва", "東京", "Red", "red", "", "NA", "\xa0Tile"],
    "numbers as levels": ["1", "2", "020", "1.10", "4+", "few", "many", "none"],
}
COLUMNS = READ | {
    "named months": ["15-Mar-70", "20-Jun-72", "25 January 1985", "Aug 14, 1999 1:05 PM"],
    **{" ".join(cells)[:40]: cells for cells in WRITTEN if isinstance(cells, list)},
}
LATER_CELLS = [
    *["-", "--", "1-2", "1.2.3", "1e", "e5", "+", "+-1", "1e5", "1E-3", ".", "5.", "0x10", "1_000"],
    *["inf", "1e999", "NaN", "NAn", "1,250", "1.250", "0.125", "1,23", "12,34,567", "1 000", "５"],
    *["$5", "5 kg", "5 lb", "(5)", "5%", "$1,2", "$,", "€5", "2", "0", "1.0", "yes", "No", "maybe"],
    *["2024-02-31", "2024-01-31 24:00", "2024-01-31T25:00", "13/13/2024", "01/13/2024", "1/2/24"],
    *["31.01.24", "0001-01-01", "2024-01-31 10:00 GMT+02:00", "2024-01-31 12:30 AM", "now"],
    *["TILE", "tIn RoOf", "tin  roof", "tin\xa0roof", "Ti\u200ble", "ZÜRICH", "zu\u0308rich"],
    *["МОСКВА", "МоСкВа", "京東", "RED", "na", "Besançon", "thatch", "20", "1.1", "2.0", "4+"],
]  # fmt: skip


@pytest.fixture
def runs(database):
    return {
        "sklearn": runtimes.in_sklearn,
        "sqlite": runtimes.in_sqlite,
        "postgresql": partial(runtimes.in_postgresql, database),
        "onnx": runtimes.in_onnx,
    }


def table_of(cells):
    cells = cells * 4
    return pd.DataFrame({"v": cells, "y": np.sqrt(np.arange(len(cells)) % (len(cells) // 4) + 2)})


def as_text(frame):
    return frame.to_csv(sep="\t", index=False, quoting=csv.QUOTE_ALL)


def attempt(run, export, rows):
    """Each row's prediction, or NaN where the runtime says that it has none."""
    if run is runtimes.in_onnx and b"LabelEncoder" not in export("onnx"):
        return None  # The graph takes numbers, which it is the caller's task to parse.
    try:
        return run(export, rows).prediction0.to_numpy(float)
    except (ValueError, InvalidArgument, psycopg.DataError):
        if len(rows) == 1:
            return np.array([np.nan])
    return np.concatenate([attempt(run, export, rows[i : i + 1]) for i in range(len(rows))])


def assert_equal_or_loud(runs, export, rows, expected, loud=()):
    """`expected` is NaN where `/predict` refuses the row. Only the `loud` runtimes may fail."""
    for name, run in runs.items():
        if (found := attempt(run, export, rows)) is not None:
            agree = np.isclose(found, expected, rtol=1e-9, atol=0) | np.isnan(found) & (
                name in loud
            )
            assert rows.assign(found=found, expected=expected)[~agree].values.tolist() == [], name


@pytest.mark.parametrize("name", COLUMNS)
def test_an_export_agrees_on_its_own_training_file(name, train, runs):
    rows = table_of(COLUMNS[name])
    model = train(as_text(rows), type="ridge", target="y", features=["v"])
    expected = body(model.client.post(f"{model.url}/predict", content=as_text(rows)))["predictions"]
    count = len(COLUMNS[name])
    # ONNX trims only spaces, and SQL knows no names of months.
    loud = {"levels": ["onnx"], "named months": ["sqlite", "postgresql"]}
    loud = loud.get(name, () if name in READ else runs)
    assert_equal_or_loud(runs, cache(model.export), rows[:count], expected[:count], loud)


@pytest.mark.parametrize(
    "name",
    ["markers", "yes and no", "money", "decimal commas", "day first", "points", *list(READ)[-2:]],
)
def test_an_export_agrees_on_later_cells_of_any_kind(name, train, runs):
    model = train(as_text(table_of(READ[name])), type="ridge", target="y", features=["v"])
    cells = LATER_CELLS + LONE_DATES * (name == "day first")
    answers = [model.post("predict", [{"v": cell}]).json() for cell in cells]
    expected = [answer.get("predictions", [np.nan])[0] for answer in answers]
    assert_equal_or_loud(runs, cache(model.export), pd.DataFrame({"v": cells}), expected, runs)


def test_a_level_in_another_case_is_that_level_and_a_new_one_is_unseen(train, runs):
    model = train(as_text(table_of(READ["levels"])), type="ridge", target="y", features=["v"])
    rows = pd.DataFrame({"v": ["TILE", "Tin Roof", "ZÜRICH", "москва", "RED", "Besançon", "京東"]})
    assert_equal_or_loud(runs, model.export, rows, model.predict(rows)["predictions"])


def test_a_typed_number_is_its_level_unless_it_may_have_lost_its_zeros(train, runs):
    table = as_text(table_of(READ["numbers as levels"]))
    model = train(table, type="ridge", target="y", features=["v"])
    for name in ("sklearn", "sqlite", "postgresql"):
        rows = pd.DataFrame({"v": [1.0, 2.0, 7.0, 20.0, 1.1]})
        expected = [*model.predict(rows)["predictions"][:3], np.nan, np.nan]
        np.testing.assert_allclose(attempt(runs[name], model.export, rows), expected, rtol=1e-9)


def test_a_typed_number_is_not_read_by_the_decimal_comma(train, runs):
    model = train(as_text(table_of(READ["decimal commas"])), type="ridge", target="y")
    rows = pd.DataFrame({"v": [1.234, 0.1 + 0.2]})
    assert_equal_or_loud(runs, model.export, rows, model.predict(rows)["predictions"])


def test_an_offset_is_read_as_it_was_in_training(train, runs):
    rows = table_of(READ["decimal commas"]).rename(columns={"v": " base"}).assign(x=range(20))
    model = train(as_text(rows), type="ols", target="y", offset="base")
    plain = rows.assign(**{" base": [1234.5, 1250, 12, 0.125, -3.5] * 4})
    expected = model.predict(plain)["predictions"]
    assert model.predict(rows[1:2])["predictions"] == pytest.approx(expected[1:2])
    assert_equal_or_loud(runs, model.export, rows, expected)


def test_no_class_is_given_to_a_row_that_cannot_be_read(train, runs):
    model = train("v,y\nY,a\nN,b\nY,a\nN,c\n", type="ridge-classifier", target="y")
    rows = pd.DataFrame({"v": ["maybe"]})
    for name in ("sqlite", "postgresql"):
        assert runs[name](model.export, rows).isna().all(axis=None)
    for name, error in (("sklearn", ValueError), ("onnx", InvalidArgument)):
        with pytest.raises(error):
            runs[name](model.export, rows)


@pytest.mark.parametrize(
    "saved",
    [
        test_layout.CLEAN.replace(",", ", "),
        test_layout.CLEAN.replace("area", "floor\xa0 area "),
        *(test_layout.SAVED_AS[name] for name in ("padded", "quoted", "quoted decimal commas")),
        test_layout.SAVED_AS["loose accents"],
    ],
)
def test_an_export_reads_its_training_file_under_the_headers_as_written(saved, train, runs):
    model = train(saved, type="ridge", target="price")
    rows = pd.read_csv(io.StringIO(saved), dtype=str, keep_default_na=False)
    expected = as_frame(body(model.client.post(f"{model.url}/predict", content=saved)))
    tidy = rows.rename(columns=lambda name: " ".join(name.split()))
    for name in ("sklearn", "sqlite", "postgresql"):
        assert_same(runs[name](model.export, rows), expected)
        query = {} if name == "sklearn" else {"names": "features"}
        assert_same(runs[name](model.export, tidy, **query), expected)


@pytest.mark.parametrize("name", ["century", "r_logical", "r_na", "zulu"])
def test_the_manuals_recipe_agrees_on_files_that_users_reported(name, train, shared_data):
    path = shared_data / "misread" / "sklearn-export-own-file" / f"{name}.csv"
    model = train(path.read_bytes(), type="ols", target="y")
    expected = as_frame(body(model.client.post(f"{model.url}/predict", content=path.read_bytes())))
    rows = pd.read_csv(path, dtype=str, keep_default_na=False)
    np.testing.assert_allclose(runtimes.in_sklearn(model.export, rows), expected, atol=1e-8)
