"""A table of thousands of columns, read as a matrix, is the table that the usual reader gives."""

import numpy as np
import polars as pl
import pytest

from api_schemas.datasets import ReadOptions
from service.limits import Limits
from service.tables import matrix
from service.tables.reading.formats import wide_csv
from service.tables.reading.joining import join_tables
from service.tables.reading.read import read_table
from service.tables.table import Table
from tests.reading.tables import read
from tests.support.calls import body

WIDTH, ROWS = 300, 40


def text(changes=(), delimiter=",", header=True, last=""):
    values = np.random.default_rng(0).integers(-400, 400, (ROWS, WIDTH)) / np.tile(
        [1, 8], WIDTH // 2
    )
    rows = [[f"x{j}" for j in range(WIDTH)], *([f"{v:g}" for v in row] for row in values)]
    for (row, column), cell in dict(changes).items():
        for i in range(1, ROWS + 1) if row is None else [row]:
            rows[i][column] = cell.format(i)
    return ("".join(delimiter.join(row) + "\n" for row in rows[not header :]) + last).encode()


@pytest.fixture
def read_wide(monkeypatch, tmp_path):
    def read(data, expected=None, **options):
        with monkeypatch.context() as patch:
            patch.setattr(wide_csv, "FEWEST_COLUMNS", 100)
            patch.setattr(wide_csv, "_RUN_BYTES", 5000)
            patch.setattr(wide_csv, "_PART_CELLS", 4000)
            return read_table(data, ReadOptions(**options), Limits(), tmp_path, expected)

    return read


def cells(table):
    return pl.concat(table.frames()).to_dict(as_series=False)


def assert_same(table, usual):
    assert (cells(table), table.read, table.notices) == (cells(usual), usual.read, usual.notices)
    for ours, theirs in zip(table.columns, usual.columns, strict=True):
        assert ours.model_dump(exclude={"mean"}) == theirs.model_dump(exclude={"mean"})
        assert ours.mean == pytest.approx(theirs.mean)


AS_MATRIX = {
    "plain": text(),
    "tabs": text(delimiter="\t"),
    "spaces": text(delimiter="  "),
    "no header": text(header=False),
    "empty last lines": text(last="\n\n"),
    "row names": text({(0, 0): '""', (None, 0): '"r{}"'}),
    "gaps": text({(3, 50): "", (9, 51): "NA", (None, 52): "", (None, 60): "u", (5, 60): "NA"}),
    "words and dates": text({(None, 20): "u", (None, 21): "2024-01-31", (None, 22): "yes"}),
    "a late stray": text({(38, 100): "oops", (39, 101): "inf"}),
    "padding": text({(None, 30): "{:04}", (31, 32): "007", (0, 40): " x40 "}),
    "odd numbers": text({(30, 30): "-9999", (None, 32): "90071992547409931{}", (4, 34): "$5"}),
    "a gap in the header": text({(0, 77): ""}),
}
AS_USUAL = {
    "a note": text(last="Source: the registry\n"),
    "a repeated header": text() + text(),
    "a quoted delimiter": text({(None, 20): '"u,v"'}),
    "totals": text({(ROWS, 0): "Total"}),
}


@pytest.mark.parametrize("saved", AS_MATRIX | AS_USUAL)
def test_a_wide_table_is_the_same_however_it_is_read(read_wide, saved):
    data = (AS_MATRIX | AS_USUAL)[saved]
    table, usual = read_wide(data), read(data)
    assert matrix.holds_matrix(table.parts[0].stored()) == (saved in AS_MATRIX)
    assert_same(table, usual)
    assert_same(Table.rebuild(table.describe(), [part.to_ipc() for part in table.parts]), usual)
    expected = [column for column in usual.columns[5:] if not column.flaw]
    assert cells(read_wide(data, expected)) == cells(read(data, expected))


def test_overrides_hold_for_a_wide_table(read_wide):
    for options in ({"types": ["X50:category"]}, {"na_values": ["5"]}, {"skip_footer": 2}):
        assert_same(read_wide(text(), **options), read(text(), **options))


def test_a_wide_table_joins_one_in_which_its_empty_column_holds_words(read_wide):
    first, second = text({(None, 50): ""}), text({(None, 50): "u"})
    joined = join_tables([read_wide(first), read(second)])
    assert cells(joined) == cells(join_tables([read(first), read(second)]))


def test_a_model_of_a_wide_table_is_that_of_the_same_rows_as_json(client):
    rng = np.random.default_rng(0)
    names = [f"x{j}" for j in range(wide_csv.FEWEST_COLUMNS)]
    values = [
        [*row, "uv"[i % 2]] for i, row in enumerate(rng.integers(3, size=(12, len(names))).tolist())
    ]
    rows = [dict(zip([*names, "g"], row, strict=True)) for row in values]
    csv = "".join(",".join(map(str, row)) + "\n" for row in [[*names, "g"], *values])
    spec = {"type": "ridge", "target": "x50", "categorical": ["x60"], "holdout": {"fraction": 0.25}}
    fits = []
    for sent in ({"content": csv}, {"json": rows}):
        dataset = body(client.post("/datasets", **sent), 201)["id"]
        model = body(client.post("/models", json={"dataset": dataset, "spec": spec}), 201)
        answer = body(client.post(f"/models/{model['id']}/predict", **sent), 200)
        longer = body(client.post(f"/datasets/{dataset}/rows?repeat=true", **sent), 201)["id"]
        again = body(client.post(f"/models/{model['id']}/predict", json={"dataset": longer}), 200)
        assert again["predictions"] == pytest.approx(answer["predictions"] * 2)
        fits.append((model["coefficients"], answer["predictions"]))
    for ours, theirs in zip(*fits, strict=True):
        assert ours == pytest.approx(theirs)
