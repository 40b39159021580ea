"""A number's dress is part of it."""

import pytest

from api_schemas.datasets import ReadOptions
from service.errors import Invalid
from service.limits import Limits
from service.tables.reading.joining import read_tables
from service.tables.reading.read import read_table
from service.tables.reading.sidecars import written_name
from service.tables.reading.types.scalars import parse_cell
from tests.reading.tables import cells, codes, one_column, read


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["1.5 million", "2 Million", "250,000", "3bn", "2 lakh"], [1.5e6, 2e6, 25e4, 3e9, 2e5]),
        (["1.1 million", "2.3 million"], [1_100_000, 2_300_000]),
        (["$340K", "$1.3M", "$2b", "$5m", "$7 MM", "$950"], [34e4, 13e5, 2e9, 5e6, 7e6, 950]),
        (["1,5 Mio. €", "3 k€", "2 Mrd €"], [1.5e6, 3e3, 2e9]),
        (["340K", "1.3M", "2B", "950", "1.2 k"], [34e4, 13e5, 2e9, 950, 1200]),
        (["340k", "1.3m", "2b"], [34e4, 13e5, 2e9]),
        (["1.2 K", "950"], [1200, 950]),
        (["300 K", "295.5 K"], [300, 295.5]),
        (["5 m", "6 m"], [5, 6]),
        (["5 km", "6km"], [5, 6]),
        (["$(1,234.50)", "$ (5)", "($1.5M)", "$   7.00"], [-1234.5, -5, -1.5e6, 7]),
        (["(1.234,50) €", "( 5 €)", "- €"], [-1234.5, -5, 0]),
        (["$1,200.50", "300.00", "25.00"], [1200.5, 300, 25]),
        ([" $-   ", "$ -", "$5", "$\u2014", "-"], [0, 0, 5, 0, 0]),
        (["1,200.50", "(300.00)", " -   ", "\u2013", "NA"], [1200.5, -300, 0, 0, None]),
        (["1.5", "-", "2"], [1.5, None, 2]),
        (["(5%)", "(2.5)%", "7 percent", "8%"], [-0.05, -0.025, 0.07, 0.08]),
    ],
)
def test_a_number_keeps_the_value_that_its_dress_gives_it(written, values):
    table = one_column(written)
    column = table.by_name["v"]
    assert (cells(table)["v"], column.flaw) == (values, None)
    assert [parse_cell(text, column) for text in written] == values
    assert [cells(read(f"k\tv\n1\t{text}\n", [column]))["v"][0] for text in written] == values


@pytest.mark.parametrize(
    ("usual", "stray"),
    [("{}", "221B"), ("{} m", "340 k"), ("{}", "100 CR"), ("{}", "5m"), ("{} kg", "2K")],
)
def test_a_suffix_that_may_mean_something_else_is_refused_by_its_cell(usual, stray):
    table = one_column([*(usual.format(i) for i in range(40)), stray])
    with pytest.raises(Invalid, match=f'"{stray}" in row 41'):
        table.require(["v"])


def test_a_unit_that_may_be_a_magnitude_is_refused_beside_large_plain_numbers():
    written = ["1.5 m", "2 m", "250000"]
    with pytest.raises(Invalid, match=r'"1\.5 m" beside plain numbers'):
        one_column(written).require(["v"])
    assert one_column(written, types=["v:number"]).by_name["v"].flaw is None


def test_codes_that_end_in_one_letter_stay_levels():
    assert cells(one_column(["1B", "2B", "3B"] * 3))["v"][:3] == ["1B", "2B", "3B"]
    assert cells(one_column(["1.5m", "2m"] * 3))["v"][:2] == ["1.5m", "2m"]
    assert cells(one_column(["1M", "2M"], types=["v:number"]))["v"] == [1e6, 2e6]


def test_a_column_stored_with_a_magnitude_as_its_unit_keeps_its_scale():
    column = one_column(["1.5"]).by_name["v"].model_copy(update={"unit": "million"})
    assert parse_cell("2.5 million", column) == 2.5


def test_a_dash_in_accounts_is_announced_and_can_be_listed_as_missing():
    written = ["1,200.50", "(300.00)", "-"]
    assert codes(one_column(written)) == ["dash_read_as_zero"]
    assert cells(one_column(written, na_values=["-"]))["v"] == [1200.5, -300, None]


def test_a_dash_is_zero_in_every_column_of_amounts_but_not_in_the_others():
    found = cells(read('profit,sales,age\n(5),"1,200",40\n7,-,-\n'))
    assert (found["sales"], found["age"]) == ([1200, 0], [40, None])


def test_dashes_are_zero_though_the_first_bracket_comes_late():
    assert cells(one_column(["5", "-"] * 50 + ["(3)"]))["v"] == [5, 0] * 50 + [-3]


@pytest.mark.parametrize("code", ["..", ":", ": c", "#NULL!", ".a", ".Z", "...", "-1.#IND"])
def test_a_standard_code_is_a_missing_number(code):
    table = one_column(["1.5", code, "2"])
    assert (cells(table)["v"], codes(table)) == ([1.5, None, 2], [])


@pytest.mark.parametrize("code", ["-999", "-9999", "-999.9"])
def test_a_usual_code_far_below_the_other_numbers_is_refused_until_it_is_settled(code):
    written = ["3.5", code, "-2"]
    with pytest.raises(Invalid, match=f"holds {code}, far below"):
        one_column(written).require(["v"])
    assert cells(one_column(written, na_values=[code]))["v"] == [3.5, None, -2]
    assert one_column(written, types=["v:number"]).by_name["v"].flaw is None
    assert one_column([code, code[:-1] + "8", "5"]).by_name["v"].flaw is None


def test_one_file_of_a_folder_settles_the_decimal_mark_of_another():
    files = [b"a\tb\n1.200\t2,5\n", b"a\tb\n1.250\t3\n"]
    assert cells(read_tables(files, ReadOptions(), Limits()))["a"] == [1200, 1250]


def test_the_files_of_a_folder_cannot_differ_in_unit():
    files = [b"a,b\n5,1\n", b"a,b\n5 kg,1\n", b"a,b\n5 lb,1\n"]
    with pytest.raises(Invalid, match="in kg in one table and number in lb"):
        read_tables(files, ReadOptions(), Limits())


@pytest.mark.parametrize(
    "text",
    [
        "a;b\n2,5;3\n1,250;NA\n",
        "a;b\n" + "1;2\n" * 30 + "2,5;3\n",
        "a,b,c,d\n1e3,NaN,007,yes\n+2.50,-,10,no\n.5,inf,3,\nTotal,,20,\n",
        "a,b\n1,2\n3,NA\n4,-\n",
        '[{"a": 1.5, "b": "2024-01-31"}, {"a": "$2", "b": null}]',
    ],
)
def test_keeping_the_text_changes_no_value(text):
    plain, kept = (
        read_table(text.encode(), ReadOptions(), Limits(), keeps_text=keep)
        for keep in (False, True)
    )
    assert (kept.columns, cells(kept), kept.read) == (plain.columns, cells(plain), plain.read)
    assert written_name("b") in kept.parts[0].stored().columns


def test_a_header_of_terms_is_not_a_row_of_magnitudes():
    assert list(read("1M,3M,6M\n1.5,2.5,3\n2,3,4\n").by_name) == ["1M", "3M", "6M"]
