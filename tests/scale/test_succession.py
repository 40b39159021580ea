"""No append, refresh or alias move changes what a name means without saying so."""

import gzip
import io
import secrets

import openpyxl
import polars as pl
import pytest

from tests.scale.support import awkward, parquet, spec_of, stored, trained
from tests.support.calls import ASYNC, body, job_when, problem, upload

FIRST, MONDAY, TUESDAY = awkward(400, 0), awkward(30, 1, first_id=400), awkward(30, 2, first_id=430)


@pytest.fixture
def name():
    return f"m-{secrets.token_hex(4)}"


def append(client, dataset, content, **query):
    return client.post(f"/datasets/{dataset}/rows", content=content, params=query)


def refresh(client, model, dataset, headers=None, **fields):
    order = {"dataset": dataset, **fields}
    return client.post(f"/models/{model}/refresh", json=order, headers=headers)


def warnings(document, code):
    return [warning for warning in document["warnings"] if warning["code"] == code]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        (parquet(MONDAY), "401 to 430"),
        (parquet(FIRST), "1 to 400"),
        (gzip.compress(MONDAY.write_csv().encode()), "401 to 430"),
        (parquet(MONDAY.reverse()[MONDAY.columns[::-1]]), "401 to 430"),
        (parquet(pl.concat([awkward(5, 7), TUESDAY, awkward(9, 8)])), "431 to 460"),
    ],
    ids=["the same file", "the first file", "saved anew", "reordered", "in a longer export"],
)
def test_rows_that_the_dataset_holds_are_appended_only_on_request(client, content, rows):
    dataset = stored(client, TUESDAY, after=stored(client, MONDAY, after=stored(client, FIRST)))
    refusal = problem(append(client, dataset, content), 409)
    assert refusal["code"] == "already_appended"
    assert f"rows {rows} " in refusal["detail"]
    assert body(append(client, dataset, content, repeat=True), 201)["rows"] > 460


def test_a_few_rows_that_recur_by_chance_are_no_repeat(client):
    dataset = upload(client, b"x,y\n0,1\n1,0\n1,1\n")
    body(append(client, dataset, b"x,y\n0,0\n0,1\n1,0\n1,1\n"), 201)


def test_another_sheet_of_the_same_workbook_is_no_repeat(client):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for sheet, shift in ((book.active, 0), (book.create_sheet("June"), 1)):
        for row in (["x", "y"], [1, 2 + shift], [2, 5], [3, 7]):
            sheet.append(row)
    book.save(file)
    first = body(client.post("/datasets?sheet=Sheet", content=file.getvalue()), 201)["id"]
    both = body(append(client, first, file.getvalue(), sheet="June"), 201)["id"]
    problem(append(client, both, file.getvalue(), sheet="June"), 409)


def test_a_folder_that_has_grown_is_not_appended_whole(start_server, tmp_path):
    client = start_server(dataset_roots=tmp_path).client
    for day, rows in (("1", "1,2\n2,3\n"), ("2", "3,5\n")):
        (tmp_path / f"{day}.csv").write_text("x,y\n" + rows)
    dataset = body(client.post("/datasets", json={"uri": str(tmp_path)}), 201)["id"]
    (tmp_path / "3.csv").write_text("x,y\n4,7\n")
    for place, status in ((".", 409), ("2.csv", 409), ("3.csv", 201)):
        body(client.post(f"/datasets/{dataset}/rows", json={"uri": str(tmp_path / place)}), status)


def test_refreshing_an_alias_does_not_drop_the_newer_versions_rows(client, name):
    first = stored(client, FIRST)
    trained(client, first, spec_of(name=name))
    body(client.put(f"/models/{name}/aliases/live", json={"version": 1}))
    monday = stored(client, MONDAY, after=first)
    body(refresh(client, f"{name}@live", monday), 201)

    without_monday = stored(client, TUESDAY, after=first)
    for headers in (None, ASYNC):
        refusal = problem(refresh(client, f"{name}@live", without_monday, headers), 409)
        assert (refusal["code"], monday in refusal["detail"]) == ("newer_rows_dropped", True)
    both = body(refresh(client, f"{name}@live", stored(client, TUESDAY, after=monday)), 201)
    assert (both["version"], both["rows"]["train"]) == (3, 460)
    job = body(refresh(client, f"{name}@live", without_monday, ASYNC, force=True), 202)
    job_when(client, job["id"], "succeeded")
    assert body(client.get(f"/models/{name}"))["rows"]["train"] == 430


def test_of_two_refreshes_at_once_the_later_does_not_drop_the_others_rows(client, name):
    first = stored(client, FIRST)
    trained(client, first, spec_of(name=name))
    forks = [stored(client, rows, after=first) for rows in (MONDAY, TUESDAY)]
    answers = [refresh(client, f"{name}:1", fork, ASYNC) for fork in forks]
    jobs = [job_when(client, each.json()["id"]) for each in answers if each.status_code == 202]
    assert [job["state"] for job in jobs].count("succeeded") == 1


@pytest.mark.parametrize(
    ("column", "factor", "fields"),
    [
        ("y", 100, {}),
        ("y", 0.01, {"target_transform": "log", "weight": "w"}),
        ("y", 100, {"type": "ridge", "target": ["x5", "y"]}),
        ("x2", 100, {}),
    ],
)
def test_rows_in_another_unit_are_named_by_the_append_and_the_refresh(
    client, column, factor, fields
):
    first = stored(client, FIRST)
    model = trained(client, first, spec_of(**fields))["id"]
    sound = body(append(client, first, parquet(MONDAY)), 201)
    assert not warnings(sound, "new_rows_out_of_range")
    assert not warnings(body(refresh(client, model, sound["id"]), 201), "new_rows_disagree")

    seven = MONDAY.head(7).with_columns(pl.col(column) * factor, w=1)
    spoilt = body(append(client, first, parquet(seven)), 201)
    assert [each["column"] for each in warnings(spoilt, "new_rows_out_of_range")] == [column]
    warning = body(refresh(client, model, spoilt["id"]), 201)["warnings"][0]
    assert (warning["code"], warning["column"]) == ("new_rows_disagree", "y")
    assert "rows 401, " in warning["message"]


def test_a_classifier_s_refresh_names_labels_that_were_swapped(client):
    first = stored(client, FIRST)
    model = trained(client, first, spec_of(type="ridge-classifier-cv", target="big"))["id"]
    rows = awkward(200, 1, first_id=400)
    swapped = rows.with_columns(pl.col("big").replace({"yes": "no", "no": "yes"}))
    for batch, expected in ((rows, 0), (swapped, 1)):
        new = body(refresh(client, model, stored(client, batch, after=first)), 201)
        assert len(warnings(new, "new_rows_disagree")) == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"target": "y"}, {"target": "x2"}),
        ({"target": ["y", "x2"]}, {"target": ["x2", "y"]}),
        ({"target": "w"}, {"target": "w", "type": "ridge-classifier-cv"}),
    ],
)
def test_an_alias_moves_to_another_target_or_kind_of_answer_only_by_force(client, name, old, new):
    dataset, base = stored(client, FIRST), {"type": "ridge", "name": name, "features": ["x3"]}
    versions = [trained(client, dataset, base | spec) for spec in (old, old | {"alpha": 9}, new)]
    assert [len(warnings(each, "answer_changed")) for each in versions] == [0, 0, 1]
    alias = f"/models/{name}/aliases/live"
    for version in (1, 2):
        body(client.put(alias, json={"version": version}))
    assert problem(client.put(alias, json={"version": 3}), 409)["code"] == "incompatible_model"
    assert body(client.get(f"/models/{name}@live"))["version"] == 2
    body(client.put(alias, json={"version": 3, "force": True}))
    assert body(client.get(f"/models/{name}@live"))["version"] == 3


def test_an_alias_follows_a_further_class_but_not_respelt_labels(client, name):
    spec = {"type": "ridge-classifier-cv", "target": "y", "name": name}
    for labels in ("ab", "abc", "pq"):
        rows = [{"x": row % 7, "y": labels[row % len(labels)]} for row in range(30)]
        body(client.post("/models", json={"rows": rows, "spec": spec}), 201)
    for version, status in ((1, 200), (2, 200), (3, 409)):
        body(client.put(f"/models/{name}/aliases/live", json={"version": version}), status)
