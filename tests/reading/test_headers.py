"""Headers as common tools write them."""

import io

import pandas as pd
import pytest

from tests.reading.tables import cells, codes, read, refusal

BODY = "25,0.5\n29,3.5\n33,6.5\n37,9.5\n"
AGES, SCORES = [25, 29, 33, 37], [0.5, 3.5, 6.5, 9.5]
IMPORT_IDS = '"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n'
LANDS = "".join(f'"Land {c}","{c * 3}","{i}.5","","{i + 7}",\n' for i, c in enumerate("ABCD"))
PREAMBLE = '"Data Source","Indicators",\n\n"Last Updated Date","2025-07-01",\n\n'


def assert_reads_as(data, table):
    """It does so when guessed, and with the overrides that it reports."""
    found = read(data)
    assert cells(found) == table
    assert cells(read(data, **found.read.model_dump())) == table
    return found


@pytest.mark.parametrize(
    "text",
    [
        "a,b\nHow old are you?,Will you stay?\n" + IMPORT_IDS + BODY,
        "a,b\n" + IMPORT_IDS + BODY,
        "a,b\n-,-----\n" + BODY + "\n(4 rows affected)\n",
        "a,b\nint64,float64\n" + BODY,
        "a,b\n<int>,<dbl>\n" + BODY,
        "a,b\nyears,kg\n" + BODY,
        (" a | b\n---+---\n" + BODY + "(4 rows)\n").replace(",", " | "),
        "| a | b |\n|---|--:|\n" + "".join(f"| {x.replace(',', ' | ')} |\n" for x in BODY.split()),
        ("a,b\n----,----\n" + BODY + "\n(4 rows affected)\n").replace(",", "    "),
    ],
)
def test_what_a_tool_writes_below_the_names_is_no_data(text):
    table = assert_reads_as(text, {"a": AGES, "b": SCORES})
    assert {"header_rows", "units_row"} & set(codes(table))
    assert cells(read(text, table.columns)) == {"a": AGES, "b": SCORES}


def test_labels_below_the_names_are_no_data_but_are_refused_among_rows_to_predict():
    text = "a,b\nAge of the owner,Score at the end\n" + BODY
    table = assert_reads_as(text, {"a": AGES, "b": SCORES})
    assert refusal(text, table.columns).code == "not_a_number"
    assert read(text, table.columns, header_rows=2).rows == 4
    assert read(text, header_rows=1).rows == 5


@pytest.mark.parametrize("first", ["oops,1.5", "unknown,unknown", "NA,?"])
def test_a_first_row_with_stray_or_missing_cells_is_data(first):
    assert read(f"a,b\n{first}\n{BODY}").rows == 5


@pytest.mark.parametrize("text", ["a,b,c\nu,u,u\nv,,\nw,w,x\n", "a,b,c\nu,NA,NA\nv,,\nw,1,2\n"])
def test_a_row_with_only_its_first_cell_is_data(text):
    assert cells(read(text))["a"] == ["u", "v", "w"]


def test_a_survey_s_choices_are_named_for_their_question():
    text = (
        "ID,Age,Tried,,,Spend\n,Response,Tea,Coffee,Milk,Open-Ended Response\n"
        "1,25,Tea,,Milk,10\n2,29,,Coffee,,13\n3,33,Tea,,,16\n"
    )
    names = ["ID", "Age", "Tried Tea", "Tried Coffee", "Tried Milk", "Spend"]
    table = read(text)
    assert (list(table.by_name), cells(table)["Spend"]) == (names, [10, 13, 16])
    assert cells(read(text, table.columns)) == cells(table)


@pytest.mark.parametrize("write", ["to_csv", "to_excel"])
@pytest.mark.parametrize("index", [pd.date_range("2024-03-11", periods=4), list("uvwz")])
@pytest.mark.parametrize(
    ("columns", "names"),
    [
        ([("Close", "A"), ("High", "A")], ["Close", "High"]),
        ([("Close", "A"), ("Close", "B"), ("High", "A"), ("High", "B")], None),
        ([(field, firm) for field in ("Close", "High") for firm in "ABCD"], None),
    ],
)
def test_pandas_columns_of_two_levels_get_one_name_each(write, index, columns, names):
    values = [[i * 1.5 + j * j for j in range(len(columns))] for i in range(4)]
    levels = pd.MultiIndex.from_tuples(columns, names=["Price", "Ticker"])
    frame = pd.DataFrame(values, pd.Index(index, name="Date"), levels)
    getattr(frame, write)(file := io.BytesIO())
    table = read(file.getvalue())
    assert list(table.by_name) == ["Date", *(names or map(" ".join, columns))]
    assert list(cells(table).values())[1:] == frame.to_numpy().T.tolist()
    assert cells(read(file.getvalue(), table.columns)) == cells(table)
    assert cells(read(file.getvalue(), **table.read.model_dump())) == cells(table)


def test_group_names_tell_shared_names_apart_and_fill_gaps():
    text = "Sales report\nshop,Tea,,Milk,\n,low,high,low,high\nu,1,2,3,5\nv,5,6,7,9\nw,2,8,3,4\n"
    names = ["shop", "Tea low", "Tea high", "Milk low", "Milk high"]
    assert list(read(text).by_name) == names


@pytest.mark.parametrize("preamble", ["", PREAMBLE, PREAMBLE.replace("\n\n", "\n")])
@pytest.mark.parametrize(
    "periods",
    [["2020", "2021", "2022"], ["2022", "2021", "2020"], ["1/22/20", "1/23/20", "1/24/20"]],
)
def test_years_and_dates_over_numbers_are_names(preamble, periods):
    names = ["Country", "Code", *periods]
    table = read(preamble + "".join(f'"{name}",' for name in names) + "\n" + LANDS)
    assert (list(table.by_name), cells(table)[periods[2]]) == (names, [7, 8, 9, 10])


def test_years_below_names_are_data():
    assert read("n,from,to\nu,1990,1995\nv,12,15\nw,3,4\n").rows == 3
    assert read("u,1990,1995\nv,2001,2003\nw,1980,2020\n").rows == 3


@pytest.mark.parametrize(
    "text",
    [
        "land,2022\nu,1.5\nv,2.5\nw,4\n",
        "sample,400,410,420,430,440\n" + "u,.1,.5,.2,.7,.3\n" * 3,
    ],
)
def test_a_first_row_that_may_number_the_columns_is_refused_until_settled(text):
    assert refusal(text).code == "ambiguous_header"
    assert read(text, header=True).rows == 3


@pytest.mark.parametrize(
    ("text", "table"),
    [
        ('"x" "y"\n"3" 5 6\n"17" 7 9\n', {"x": [5, 7], "y": [6, 9]}),
        ("x\ty\n3\t5\t6\n17\t7\t9\n", {"x": [5, 7], "y": [6, 9]}),
        ("x,y\n0,5,6\n1,7,9\n", {"x": [5, 7], "y": [6, 9]}),
        ("x,y\n2024-01-01,5.5,6\n2024-01-02,7,9\n", {"x": [5.5, 7], "y": [6, 9]}),
        ("g\tx\nr1\tu\t5\nr2\tu\t7\n", {"g": ["u", "u"], "x": [5, 7]}),
        ('"x"\n"Mazda RX4" 5\n"Fiat 128" 7\n', {"x": [5, 7]}),
        ('"x","y"\n"Fiat",5,6\n', {"x": [5], "y": [6]}),
        ("# counts\nx\ty\nTP53\t5\t6\nBRCA1\t7\t9\n", {"x": [5, 7], "y": [6, 9]}),
    ],
)
def test_a_header_one_name_short_leaves_the_row_names_unnamed(text, table):
    found = read(text)
    assert found.columns[0].unnamed
    assert_reads_as(text, {"column_1": cells(found)["column_1"]} | table)
    assert cells(read(text, found.columns[1:])) == cells(found)


@pytest.mark.parametrize("text", ["n,price\nu,1,50\nv,2,25\n", "n,price\nu,1,5.5\nu,2,7\n"])
def test_a_short_header_over_what_may_not_be_row_names_is_refused_until_settled(text):
    assert "row_names" in refusal(text).detail
    assert cells(read(text, row_names=True))["n"] == [1, 2]
    assert cells(read(text, row_names=False))["price"] == [1, 2]


def test_a_name_is_also_kept_as_it_was_written():
    table = read('a, b,"c  d ",e\n1,2,3,4\n')
    assert [column.header for column in table.columns] == [None, " b", "c  d ", None]


def test_a_title_with_a_comma_is_no_short_header():
    assert list(read("Sold, by city\nn,x,y\nu,1,2.5\nv,3,4\n").by_name) == ["n", "x", "y"]
