"""Quotes never swallow rows in silence."""

import csv
import io
import random

import pytest

from service.errors import Invalid
from tests.reading.tables import cells, read, refusal

BARE = 'name\tx\n"Big Oak\t1\nElm\t2\nAsh\t3\nPine 12"\t4\n'
SPARK = 'item,x\n"a 2\\" pipe",1\nbolt,2\n"a 3\\" pipe",3\nnut,4\n'
DITTO = 'x,shop\n1,Oslo\n2,"\n3,"\n4,Rome\n'


@pytest.mark.parametrize(
    ("text", "row", "quoting", "words"),
    [
        (BARE, 1, "none", ['"Big Oak', "Elm", "Ash", 'Pine 12"']),
        (DITTO, 2, "none", ["Oslo", '"', '"', "Rome"]),
        ('n,x\nu,1\n"v,2\nw,3\n"z" z,4\n', 2, "none", ["u", '"v', "w", '"z" z']),
        ('n,x\nu,1\n"v,2\n\nw,3\nz",4\n', 2, "none", ["u", '"v', "w", 'z"']),
        ('x,"n\n1,u\n2,v"\n3,w\n4,z\n', None, "none", ["u", 'v"', "w", "z"]),
        (SPARK, 1, "backslash", ['a 2" pipe', "bolt", 'a 3" pipe', "nut"]),
        (
            'n,x\n"2\\"",1\n"u,v",2\n"3\\"",3\n"c:\\\\",4\n',
            1,
            "backslash",
            ['2"', "u,v", '3"', "c:\\"],
        ),
    ],
)
def test_quotes_that_would_join_rows_are_refused_until_settled(text, row, quoting, words):
    error = refusal(text)
    assert (error.code, error.row) == ("ambiguous_quotes", row)
    assert "quoting" in error.detail
    table = cells(read(text, quoting=quoting))
    assert (table.pop("x"), *table.values()) == ([1, 2, 3, 4], words)


def test_a_cell_that_looks_like_rows_is_one_cell_on_request():
    assert cells(read(BARE, quoting="double"))["x"] == [4]


@pytest.mark.parametrize(
    "words",
    [
        ['5" pipe', "bolt", '3" pipe', "nut"],
        ['5"', 'a "b" c', '3"', "nut"],
    ],
)
def test_inch_marks_are_characters(words):
    text = "n,x\n" + "".join(f"{word},{i}\n" for i, word in enumerate(words))
    assert cells(read(text)) == {"n": words, "x": [0, 1, 2, 3]}
    assert cells(read(text + '"u,v",4\n'))["n"] == [*words, "u,v"]


@pytest.mark.parametrize(
    "word", ["12 High St, Leeds\nWest Yorkshire", 'He said "no"\n\nOK', "c:\\"]
)
def test_a_cell_that_is_properly_quoted_is_read_whole(word):
    csv.writer(file := io.StringIO()).writerows([["a\nb", "x"], [word, 1], ["u", 2], [word, 3]])
    assert cells(read(file.getvalue())) == {"a b": [word, "u", word], "x": [1, 2, 3]}


@pytest.mark.parametrize("delimiter", ",\t")
def test_unescaped_quotes_anywhere_give_every_row_or_a_refusal(delimiter):
    rng, outcomes = random.Random(0), set()
    words = ["u", "v", "w", "z", '"u', 'u"', '"', '"u"', 'u"v', '"u\\"v"', '""', '"u" v']
    for _ in range(300):
        rows = [[rng.choice(words), str(i), rng.choice(words)] for i in range(5)]
        text = "".join(delimiter.join(row) + "\n" for row in [["a", "x", "b"], *rows])
        try:
            outcomes.add(tuple(cells(read(text)).get("x", [text])))
        except Invalid:
            outcomes.add(None)
    assert outcomes == {None, (0, 1, 2, 3, 4)}
