"""Files in their publishers' layouts."""

import json
from pathlib import Path

import polars as pl
import pytest

from tests.reading.tables import cells, read


def test_each_reads_as_described(shared_data: Path) -> None:
    for name, facts in json.loads((shared_data / "messy/expected.json").read_text()).items():
        table = read(shared_data / "messy" / name)
        shape = table.rows, len(table.columns), table.read.header
        assert shape == (facts["rows"], facts["columns"], facts["header"]), name
        numeric = [table.columns[n].name if isinstance(n, int) else n for n in facts["numeric"]]
        assert [c.name for c in table.columns if c.type == "number"] == numeric, name
        table.require(table.by_name)


@pytest.mark.parametrize(
    ("messy", "clean"),
    [
        ("winequality-red.csv", "winequality_red"),
        ("housing.data", "boston"),
        ("boston_house_prices.csv", "boston"),
        ("auto-mpg.data", "auto_mpg"),
        ("diabetes.data", "diabetes"),
        ("Folds5x2_pp.xlsx", "ccpp"),
    ],
)
def test_each_has_the_values_of_its_clean_copy(shared_data: Path, messy: str, clean: str) -> None:
    frame = pl.read_csv(shared_data / "tables" / f"{clean}.csv", infer_schema_length=None)
    assert list(cells(read(shared_data / "messy" / messy)).values()) == [c.to_list() for c in frame]


def test_na_is_a_level_in_ames_and_missing_in_penguins(shared_data: Path) -> None:
    ames = read(shared_data / "tables/ames.csv").by_name
    assert (ames["Alley"].top["NA"], ames["Alley"].missing) == (2732, 0)
    assert (ames["Mas Vnr Type"].top["None"], ames["Mas Vnr Type"].missing) == (1752, 23)
    sex = read(shared_data / "messy/penguins-raw.csv").by_name["Sex"]
    assert (sex.missing, set(sex.top)) == (11, {"MALE", "FEMALE"})
