"""A file as people save it gives the clean file's table, or a refusal that names the cause."""

import gzip

import pytest

from tests.reading.tables import cells, codes, read, refusal

CLEAN = "city,area,price\nZürich,120.5,1250\nSão Paulo,80.25,340\nOslo,66,-210\nOslo,71.5,815\n"
HEADER, *BODY = CLEAN.splitlines(keepends=True)
TABLE = {
    "city": ["Zürich", "São Paulo", "Oslo", "Oslo"],
    "area": [120.5, 80.25, 66, 71.5],
    "price": [1250, 340, -210, 815],
}
QUOTED = "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines())
SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": QUOTED.replace(".", ","),
    "aligned": CLEAN.replace("São Paulo", '"São Paulo"').replace(",", "   "),
    "quoted": QUOTED,
    "spaces before quotes": QUOTED.replace(",", ", "),
    "padded": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "loose accents": CLEAN.replace("ü", "u\u0308"),
    "gzip": gzip.compress(CLEAN.encode()),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n" + HEADER + BODY[0] + "\n,,\n  \n" + "".join(BODY[1:]) + ",,\n\n",
    "delimiter at line ends": CLEAN.replace("\n", ",\n"),
    "delimiter after data only": HEADER + "".join(BODY).replace("\n", ",\n"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Flats sold, by city\n\n" + CLEAN,
    "padded title": "Flats sold,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-01-31\nRows,4\n\n" + CLEAN,
    "comments": "# made by hand\n# a, b, c, d\n" + CLEAN,
    "group names": "Where,Facts,\n" + CLEAN,
    "units": HEADER + ",m2,EUR\n" + "".join(BODY),
    "repeated header": HEADER + "".join(BODY[:2]) + HEADER + "".join(BODY[2:]),
    "totals": CLEAN + "Total,338.25,2195\n",
    "unlabelled totals": CLEAN + ",338.25,2195\n",
    "totals and a note": CLEAN + "Total,338.25,2195\n\nSource: the registry\n",
}


@pytest.mark.parametrize("saved", SAVED_AS)
def test_a_file_however_saved_gives_the_clean_table(saved: str) -> None:
    table = read(SAVED_AS[saved])
    assert cells(table) == TABLE
    assert cells(read(SAVED_AS[saved], **table.read.model_dump())) == TABLE


@pytest.mark.parametrize("saved", SAVED_AS)
def test_rows_to_predict_however_saved_give_the_clean_table(saved: str) -> None:
    table = read(SAVED_AS[saved], read(CLEAN).columns, empty_rows="drop")
    assert cells(table) == TABLE


@pytest.mark.parametrize(
    ("saved", "code"),
    [
        ("title", "title_rows"),
        ("units", "units_row"),
        ("totals", "totals_row"),
        ("totals and a note", "footer_rows"),
        ("repeated header", "repeated_header"),
        ("empty rows", "empty_rows"),
        ("windows", "encoding_guessed"),
    ],
)
def test_what_is_left_out_or_guessed_is_reported(saved: str, code: str) -> None:
    assert code in codes(read(SAVED_AS[saved]))
    assert codes(read(CLEAN)) == []


@pytest.mark.parametrize("text", ["Duë Lîtö-Daçlümü", "荡玻吨档荡玻", "charset=big5 é", "👩‍🔧 ✅"])
def test_utf8_is_never_taken_for_another_encoding(text: str) -> None:
    assert cells(read(f"a,b\n{text},1\n{text},2\n"))["a"] == [text, text]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Zürich Malmö Oslo", "cp1252"),
        ("£5off café thé", "cp1252"),
        ("東京都 大阪府 さいたま", "cp932"),
        ("서울특별시 부산 대구", "cp949"),
    ],
)
def test_common_code_pages_are_recognised(text: str, encoding: str) -> None:
    data = "name,area\n" + "".join(f"{word},{i}.5\n" for i, word in enumerate(text.split()))
    assert cells(read(data.encode(encoding)))["name"] == text.split()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(3))
def test_a_character_may_straddle_two_blocks(encoding: str, shift: int) -> None:
    text = f"a{'a' * shift},b\n" + f"{'東' * 999},1\n" * 200
    assert read(text.encode(encoding)).columns[0].top == {"東" * 200: 200}


def test_overrides_win_over_guesses() -> None:
    assert read(SAVED_AS["totals"], skip_footer=0).rows == 5
    assert read(CLEAN, skip_footer=1).rows == 3
    assert read(CLEAN, header=False).rows == 5
    assert cells(read("1,2\n3,4\n", header=True)) == {"1": [3], "2": [4]}
    assert cells(read("a,b\nc,d\n1,2\n", skip_rows=1)) == {"c": [1], "d": [2]}
    assert cells(read("a:b\n1:2\n", delimiter=":")) == {"a": [1], "b": [2]}
    assert cells(read("a,b\nłódź,2\n".encode("cp1250"), encoding="cp1250"))["a"] == ["łódź"]
    assert read("a,b\n1,2\n,\n3,4\n", empty_rows="keep").rows == 3


@pytest.mark.parametrize(
    ("text", "table"),
    [
        ("1,2,3\n4,5,6\n", {"column_1": [1, 4], "column_2": [2, 5], "column_3": [3, 6]}),
        ("u,1.5\nv,2\n", {"column_1": ["u", "v"], "column_2": [1.5, 2]}),
        ("NA,1\n2,3\n", {"column_1": [None, 2], "column_2": [1, 3]}),
        (" 1.5  2\n 3  4\n", {"column_1": [1.5, 3], "column_2": [2, 4]}),
        ("1,5;2\n3;4,5\n", {"column_1": [1.5, 3], "column_2": [2, 4.5]}),
        ("0,1\n.5,.2\n", {"0": [0.5], "1": [0.2]}),
        ("0,1,y\n5,3,1\n", {"0": [5], "1": [3], "y": [1]}),
        ("land,2019,2020\nu,5,6\n", {"land": ["u"], "2019": [5], "2020": [6]}),
        (",x\n0,5\n1,7\n", {"column_1": [0, 1], "x": [5, 7]}),
        ('"x" "y"\n"1" 5 6\n"2" 7 9\n', {"column_1": [1, 2], "x": [5, 7], "y": [6, 9]}),
        ("# x y\n1 2\n3 5\n", {"x": [1, 3], "y": [2, 5]}),
        ("a,b\nu,v\nw,x\n", {"a": ["u", "w"], "b": ["v", "x"]}),
        ("a,b\n1,\n2,\n", {"a": [1, 2], "b": [None, None]}),
        ("floor area\n50\n", {"floor area": [50]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("home town\nNew York\nSan Jose\n", {"home town": ["New York", "San Jose"]}),
        ("a,b\nx^2,1\nx^3,2\n", {"a": ["x^2", "x^3"], "b": [1, 2]}),
        ("*,^a$\n1,2\n", {"*": [1], "^a$": [2]}),
        ('a,b\n5" pipe,1\n"two\nlines",2\n', {"a": ['5" pipe', "two\nlines"], "b": [1, 2]}),
        ("a,b\n1,2\n2,4\n3,6\n", {"a": [1, 2, 3], "b": [2, 4, 6]}),
    ],
)
def test_small_and_odd_tables_are_read_as_a_person_would(text: str, table: dict) -> None:
    assert cells(read(text)) == table


def test_a_firm_called_total_stays_with_a_warning() -> None:
    table = read("firm,sales\nShell,5\nEni,7\nTotal,3\n")
    assert (table.rows, codes(table)) == (3, ["totals_row"])


@pytest.mark.parametrize("label", ["Subtotal", "Total", "North Total", "Total for north"])
@pytest.mark.parametrize("last", ["", "Grand Total,23,\n"])
def test_subtotals_that_sum_their_groups_are_left_out(label: str, last: str) -> None:
    groups = ["u,5,1\nv,7,9\n", "w,3,4\n", "x,2,6\n\ny,6,3\n"]
    totals = (f"{label},{total},\n" for total in (12, 3, 8))
    text = "firm,sales,age\n" + "".join(map(str.__add__, groups, totals)) + last
    table = read(text)
    assert cells(table) == cells(read("firm,sales,age\n" + "".join(groups)))
    assert "subtotal_rows" in codes(table)
    assert cells(read(text, table.columns)) == cells(table)
    assert read(text, subtotals="keep", skip_footer=0).rows == 8 + bool(last)


def test_a_labelled_row_that_sums_nothing_is_kept_and_reported() -> None:
    table = read("firm,sales\nu,5\nv,7\nSubtotal,11\nw,3\nx,1\n")
    assert [(n.code, "row 3" in n.message) for n in table.notices] == [("totals_row", True)]


@pytest.mark.parametrize(
    ("text", "code", "row", "mend"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "short_row", 2, "short_rows"),
        ("a,b,c\n1,2,3\n4,5,6\n7", "short_row", 3, "short_rows"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "long_row", 2, "delimiter"),
        ('a,b\n1,u\n2,"v\n3,w\n', "open_quote", 2, "Close"),
        ("a,y,y\n1,2,3\n", "duplicate_column", None, "duplicate_names"),
        ("0,1,2,3\n4,2,6,1\n", "ambiguous_header", None, "header"),
        ("2.5,oops,1.5\n4.5,2.5,6.5\n", "ambiguous_header", None, "header"),
        ("a,b\n", "no_rows", None, "export"),
        ("\n\n", "empty_file", None, "export"),
        ("", "empty_file", None, "export"),
        ("#\n", "no_rows", None, "export"),
    ],
)
def test_a_refusal_names_the_row_and_the_mend(text: str, code: str, row: int, mend: str) -> None:
    error = refusal(text)
    assert (error.code, error.row) == (code, row)
    assert mend in error.detail


def test_short_rows_and_duplicate_names_are_taken_on_request() -> None:
    assert cells(read("a,b\n1,2\n3\n4,5\n", short_rows="fill"))["b"] == [2, None, 5]
    assert cells(read("a,b\n1,2\n3\n4,5\n", short_rows="drop"))["a"] == [1, 4]
    assert cells(read("y,y\n1,2\n", duplicate_names="first")) == {"y": [1]}
    assert cells(read("y,y\n1,2\n", duplicate_names="rename")) == {"y": [1], "y_2": [2]}
