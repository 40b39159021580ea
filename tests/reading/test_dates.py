"""Dates in their many spellings, and the order and century of those that leave them open."""

from datetime import datetime, timedelta

import pytest

from api_schemas.datasets import Column, ReadOptions
from service.errors import Invalid
from service.limits import Limits
from service.tables.reading.joining import read_tables
from service.tables.reading.sidecars import offset_name
from service.tables.reading.types.scalars import parse_cell
from tests.reading.tables import cells, codes, one_column, read

SPELLINGS = {
    datetime(2023, 4, 1): [
        "Apr-23", "Apr '23", "April, 2023", "2023 Apr", "2023M04", "2023m4", "04-2023", "2023Q2",
        "2023-Q2", "Q2 2023", "2023-W13-6", "20230401T000000", "1. April 2023", "1er avril 2023",
        "1 de abril de 2023", "1st of April 2023", "2023. 4. 1.", "2023-03-31T24:00:00",
    ],
    datetime(2023, 1, 1, 14): [
        "2023-01-01 09:00:00 EST", "2023-01-01 15:00 CET", "2023-01-01 09:00:00 America/New_York",
        "2023-01-01T15:00:00+01:00[Europe/Paris]", "2023-01-01 14:00:00 +0000 UTC",
        "Sun Jan  1 14:00:00 2023", "Sun Jan 01 06:00:00 PST 2023", "20230101T090000-0500",
        "Sun Jan 01 2023 09:00:00 GMT-0500 (Eastern Standard Time)", "2023-01-01 2 PM",
        "Jan 1, 2023, 2:00\u202fp.m.", "2023-01-01T14", "20230101T140000Z",
        "2023-01-01 19:30 +05:30",
    ],
}  # fmt: skip


@pytest.mark.parametrize(
    ("written", "date"), [(text, date) for date, texts in SPELLINGS.items() for text in texts]
)
def test_a_spelling_is_read_as_its_date(written, date):
    table = one_column([written, written])
    assert cells(table)["v"][0] == parse_cell(written, table.by_name["v"]) == date


def test_a_zone_that_several_countries_use_is_refused_by_name():
    with pytest.raises(Invalid, match="IST can mean several time zones"):
        one_column(["2023-01-01 09:00:00 IST"] * 2).require(["v"])


def test_a_zero_date_is_missing():
    assert cells(one_column(["2024-01-13", "0000-00-00"]))["v"] == [datetime(2024, 1, 13), None]


def test_days_of_a_month_with_no_year_are_not_taken_for_years():
    assert one_column([f"Jan-{day:02}" for day in range(1, 32)] * 2).by_name["v"].type == "category"


def years(table):
    return [date.year for date in cells(table)["v"]]


@pytest.mark.parametrize(
    ("written", "full"),
    [
        (["03/14/55", "07/21/68", "01/19/75"], [1955, 1968, 1975]),
        (["03/14/99", "07/21/05", "01/19/24"], [1999, 2005, 2024]),
        (["14-Mar-40", "21-Jul-70", "19-Jan-99", "19-Jan-04"], [1940, 1970, 1999, 2004]),
        (["03/14/55", "03/14/1950"], [1955, 1950]),
        (["55/03/14", "75/01/19"], [1955, 1975]),
    ],
)
def test_two_digit_years_fall_in_the_century_of_the_shortest_span(written, full):
    table = one_column(written)
    assert (years(table), codes(table)) == (full, ["two_digit_years"])
    assert [parse_cell(text, table.by_name["v"]).year for text in written] == full
    assert years(one_column(written, century_start=table.read.century_start)) == full


def test_the_century_can_be_given():
    assert years(one_column(["03/14/05", "07/21/24"], century_start=1900)) == [1905, 1924]


def test_later_two_digit_years_fall_near_the_full_years_of_training():
    column = one_column(["1940-01-01", "1990-01-01"]).by_name["v"]
    assert years(read("v\n03/14/55\n", [column])) == [1955]


@pytest.mark.parametrize("gap", "/-.")
def test_a_year_that_may_come_first_or_last_is_refused_until_it_is_settled(gap):
    written = [text.replace("/", gap) for text in ("23/01/15", "23/02/20", "24/03/25")]
    with pytest.raises(Invalid, match="Set date_order to dmy or ymd"):
        one_column(written)
    assert years(one_column(written, date_order="ymd")) == [2023, 2023, 2024]
    assert years(one_column(written, date_order="dmy")) == [2015, 2020, 2025]


def test_first_numbers_that_run_through_a_month_are_days():
    days = [datetime(2023, 12, 1) + timedelta(days=i) for i in range(60)]
    assert cells(one_column([f"{day:%d/%m/%y}" for day in days]))["v"] == days


def test_an_impossible_day_does_not_put_the_year_first():
    written = [*(f"{day:02}/01/24" for day in range(1, 32)), "31/02/24"]
    with pytest.raises(Invalid, match="31/02/24"):
        one_column(written).require(["v"])


def test_a_part_keeps_the_offset_that_each_cell_wrote():
    zones = ["-05:00", "+0530", "-00:30", " EST", "Z", " Europe/Paris", "+02", ""]
    (part,) = one_column([f"2024-07-01 09:00:00{zone}" for zone in zones]).parts
    assert part.stored()[offset_name("v")].to_list() == [-300, 330, -30, -300, 0, 120, 120, None]


def test_the_files_of_a_folder_share_one_century():
    files = [b"k,v\n1,03/14/55\n2,03/14/62\n", b"k,v\n1,03/14/75\n"]
    assert years(read_tables(files, ReadOptions(), Limits())) == [1955, 1962, 1975]


def test_eight_digits_are_dates_where_the_name_says_so_and_every_one_is_a_day():
    found = cells(
        read(
            "sale_date,price,update_date\n20240131,20240131,20240131\n20240201,20240201,20240232\n"
        )
    )
    assert found["sale_date"] == [datetime(2024, 1, 31), datetime(2024, 2, 1)]
    assert (found["price"], found["update_date"]) == ([20240131, 20240201], [20240131, 20240232])


@pytest.mark.parametrize(("written", "day"), [("15.01.24", 15), ("15/01/24", 15), ("01/01/24", 1)])
def test_a_model_stored_without_a_century_reads_short_years_as_it_did(written, day):
    column = Column(name="v", type="date")
    assert parse_cell(written, column) == datetime(2024, 1, day)
    assert cells(read(f"v\n{written}\n", [column]))["v"] == [datetime(2024, 1, day)]
