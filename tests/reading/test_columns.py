"""What a column is taken to hold."""

from datetime import datetime

import numpy as np
import pytest

from service.errors import Invalid
from service.tables.reading.types.scalars import parse_cell
from tests.reading.tables import cells, codes, one_column, read


@pytest.mark.parametrize("spelling", ["{}", " {} ", "comma"])
def test_numbers_are_rounded_correctly(spelling: str) -> None:
    rng = np.random.default_rng(0)
    texts = [
        f"{rng.integers(10**17)}.{rng.integers(10**17)}e{rng.integers(-300, 280)}"
        for _ in range(2000)
    ] + ["2.2250738585072011e-308", "1.00000000000000011102230246251565404236316680908203126"]
    written = [t.replace(".", ",") if spelling == "comma" else spelling.format(t) for t in texts]
    assert cells(one_column(written))["v"] == [float(text) for text in texts]


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["1,234.5", "1,234", "12"], [1234.5, 1234, 12]),
        (["1.234,5", "1.234", "12"], [1234.5, 1234, 12]),
        (["1\u202f234,5", "1'000", "0,125"], [1234.5, 1000, 0.125]),
        (["12,34,567", "1,000,000"], [1234567, 1e6]),
        (["(5)", "6-", "\u22127", "+8", "\uff19"], [-5, -6, -7, 8, 9]),
        (["3504.", ".5", "1.5D+03"], [3504, 0.5, 1500]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["12.3%", "7 %"], [0.123, 0.07]),
        (["5 kg", "6kg", "7"], [5, 6, 7]),
        (["1", "NA", "?", "n/a", "NaN", "None", "", "-"], [1, *[None] * 7]),
    ],
)
def test_numbers_are_read_as_people_write_them(written: list[str], values: list) -> None:
    table = one_column(written)
    assert cells(table)["v"] == values
    assert table.by_name["v"].flaw is None


def test_a_mark_that_could_be_either_is_refused_until_named() -> None:
    with pytest.raises(Invalid, match="Set decimal") as caught:
        one_column(["12", "1,234"])
    assert (caught.value.column, caught.value.row) == ("v", 2)
    assert cells(one_column(["1,234"], decimal=","))["v"] == [1.234]
    assert cells(one_column(["1,234"], decimal="."))["v"] == [1234]


def test_another_column_settles_the_decimal_mark() -> None:
    assert cells(read("a\tb\n1,234\t0.5\n"))["a"] == [1234]
    assert cells(read("a;b\n1.234;0,5\n"))["a"] == [1234]
    assert cells(read('[{"a": 1.234}, {"a": "0,5"}]'))["a"] == [1.234, 0.5]


@pytest.mark.parametrize(
    ("stray", "code"),
    [
        ("n.a.", "not_a_number"),
        ("5 kg", "not_a_number"),
        ("1,23", "not_a_number"),
        ("10²", "not_a_number"),
        ("inf", "infinite_value"),
        ("1e999", "infinite_value"),
    ],
)
def test_a_stray_cell_bars_its_own_column_alone(stray: str, code: str) -> None:
    written = [f"{i}.5" for i in range(40)]
    written[16] = written[30] = stray
    table = one_column(written)
    assert (table.by_name["v"].type, codes(table)) == ("number", [code])
    table.require(["k"])
    with pytest.raises(Invalid, match=r"17.*31") as caught:
        table.require(["v"])
    assert (caught.value.code, caught.value.column, caught.value.row) == (code, "v", 17)
    mended = one_column(written, na_values=[stray]).by_name["v"]
    assert (mended.flaw, mended.missing) == (None, 2)


def test_numbers_among_many_words_become_levels_with_a_warning() -> None:
    table = one_column(["1", "2", "3", "4+"] * 10)
    assert table.by_name["v"].type == "category"
    assert '"4+" in row 4' in table.notices[0].message


def test_a_number_can_be_listed_as_missing() -> None:
    assert cells(one_column(["-200", "3", "-200.0"], na_values=["-200"]))["v"] == [None, 3, None]


def test_na_is_a_level_unless_the_file_writes_it_for_missing_numbers() -> None:
    assert cells(read("n,c\n1,NA\n,Pave\n3,\n"))["c"] == ["NA", "Pave", None]
    assert cells(read("n,c\n1,NA\nNA,male\n3,female\n"))["c"] == [None, "male", "female"]
    assert cells(read("n,c\n1,NA\n2,male\n", na_values=["NA"]))["c"] == [None, "male"]
    assert cells(read("n,c\n1,None\nNone,mild\n3,None\n"))["c"] == ["None", "mild", "None"]


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (["yes", "no", "NA"], ["no", "yes"]),
        (["T", "F", ""], ["F", "T"]),
        (["TRUE", "false", ""], [False, True]),
    ],
)
def test_booleans_keep_their_spelling(written: list[str], labels: list) -> None:
    table = one_column(written)
    assert (table.by_name["v"].labels, cells(table)["v"]) == (labels, [True, False, None])


@pytest.mark.parametrize(
    "written", [["F", "F"], ["M", "F"], ["yes", "no", "None"], ["Y", "N", "P"]]
)
def test_initials_and_third_answers_are_levels(written: list[str]) -> None:
    assert cells(one_column(written))["v"] == written


@pytest.mark.parametrize(
    "written",
    [
        "2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "31.01.2024", "31 Jan 2024",
        "31-JAN-24", "January 31st, 2024", "Wed, 31 Jan 2024 00:00:00 GMT", "1/31/2024 12:00 AM",
        "2024-01-31T02:00:00+02:00", "2024年1月31日",
    ],
)  # fmt: skip
def test_dates_are_read_as_people_write_them(written: str) -> None:
    table = one_column([written])
    assert cells(table)["v"] == [parse_cell(written, table.by_name["v"])] == [datetime(2024, 1, 31)]


def test_many_iso_times_keep_their_fractions() -> None:
    moments = [datetime(2024, 1, 1 + i % 28, i % 24, 0, 0, 1000 * (i % 3) * i) for i in range(400)]
    assert cells(one_column([moment.isoformat() for moment in moments]))["v"] == moments


def test_day_or_month_first_is_refused_until_a_date_or_the_caller_settles_it() -> None:
    with pytest.raises(Invalid, match="date_order"):
        one_column(["01/02/2024", "03/04/2024"])
    with pytest.raises(Invalid, match="date_order"):
        one_column(["13/02/2024", "02/13/2024"])
    assert cells(one_column(["01/02/2024", "13/04/2024"]))["v"][0] == datetime(2024, 2, 1)
    assert cells(one_column(["01/02/2024"], date_order="mdy"))["v"] == [datetime(2024, 1, 2)]


def test_long_identifiers_keep_every_digit_and_large_measures_stay_numbers() -> None:
    ids = ["9007199254740993", "9007199254740992"]
    assert cells(one_column(ids))["v"] == ids
    assert cells(read(f'[{{"v": {ids[0]}}}, {{"v": {ids[1]}}}]'))["v"] == ids
    late = "user_id,y\n" + "5,1\n" * 30 + f"{ids[0]},2\n"
    assert cells(read(late))["user_id"][-1] == ids[0]
    assert cells(one_column(["3" + "0" * 25, "1" + "0" * 25] * 3))["v"][:2] == [3e25, 1e25]


def test_a_type_can_be_given() -> None:
    table = one_column(["020", "20"], types=["V:category"])
    assert cells(table)["v"] == ["020", "20"]
    assert cells(one_column(["20240131"], types=["v:date"]))["v"] == [datetime(2024, 1, 31)]
    with pytest.raises(Invalid, match="not a column"):
        one_column(["1"], types=["w:number"])


def test_each_column_is_profiled() -> None:
    rows = "".join(f"{i},{i / 2 if i else ''},{'uuv'[i % 3]},name {i}\n" for i in range(30))
    index, x, c, name = read(",x,c,name\n" + rows).columns
    assert (index.unnamed, index.integer, x.unnamed, x.integer) == (True, True, False, False)
    assert (x.missing, x.min, x.max, x.mean) == (1, 0.5, 14.5, 7.5)
    assert (c.type, c.distinct, c.top) == ("category", 2, {"u": 20, "v": 10})
    assert (name.type, name.distinct) == ("text", 30)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["02134", "10001"], ["leading_zeros"]),
        (["0", "0.5", "10"], []),
        (["3.5", "-999", "2"], ["marker_kept_as_number"]),
        (["Red", "blue", "red", "blue"], ["similar_levels"]),
        (["red.", "blue", "red", "blue"], ["similar_levels"]),
        (["\uff52\uff45\uff44", "blue", "red", "blue"], ["similar_levels"]),
    ],
)
def test_a_reading_that_may_not_be_meant_is_remarked_on(values: list, expected: list) -> None:
    assert codes(one_column(values)) == expected


def test_a_word_in_another_case_is_the_same_level():
    written = ["New York", "new york", "NEW YORK", "New York", "Rome"]
    assert cells(one_column(written))["v"] == ["New York"] * 4 + ["Rome"]
    assert cells(one_column(written, types=["v:category"]))["v"] == written


@pytest.mark.parametrize(
    "written", [["AA", "Aa", "aa"], ["mW", "MW"], ["a", "A"], ["mRNA", "MRNA"]]
)
def test_codes_keep_their_case(written):
    assert cells(one_column(written))["v"] == written


def test_appended_levels_take_the_case_of_their_dataset():
    first = one_column(["Red", "Blue"]).columns
    assert cells(read("k,v\n1,RED\n2,blue\n", first))["v"] == ["Red", "Blue"]
