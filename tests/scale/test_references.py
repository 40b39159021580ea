"""Datasets named by a URI."""

import gzip
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import httpx
import pytest

from tests.scale.support import assert_same_model, awkward, parquet, spec_of, stored, trained
from tests.support.calls import body, problem
from tests.support.s3 import S3
from tests.support.server import Server

ROWS = awkward(900, 0)
PARTS = {
    "a.parquet": parquet(ROWS[:100]),
    "b/day=2/c.csv": ROWS[100:101].write_csv().encode(),
    "b/empty.parquet": parquet(ROWS[:0]),
    "d e.csv.gz": gzip.compress(ROWS[101:].write_csv().encode()),
    "_SUCCESS": b"",
    "_temporary/half.csv": b"x0\n1\n",
    "README.md": b"Sales",
}


def refer(client: httpx.Client, uri: object, route: str = "/datasets") -> httpx.Response:
    return client.post(route, json={"uri": str(uri)})


def write(folder: Path, files: dict[str, bytes]) -> Path:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture(scope="module")
def root(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("disk")
    write(folder, {"data/in.csv": b"x,y\n1,2\n", "database/out.csv": b"secret,y\n1,2\n"})
    return folder / "data"


@pytest.fixture(scope="module")
def rooted(root: Path) -> Iterator[httpx.Client]:
    settings = {"dataset_roots": root, "data_dir": root / "service", "max_upload_bytes": 2**20}
    server = Server(root.parent, **settings).start()
    yield server.client
    server.close()


def test_by_default_no_uri_is_read(client: httpx.Client, root: Path) -> None:
    assert "RIATA_DATASET_ROOTS" in problem(refer(client, root / "in.csv"), 403)["detail"]


def test_a_folder_of_parts_is_the_table_that_they_make(rooted: httpx.Client, root: Path) -> None:
    folder = write(root / "two words", PARTS)
    dataset = body(refer(rooted, folder.as_uri()), 201)
    codes = {warning["code"] for warning in dataset["warnings"]}
    assert {"files_passed_over", "partition_columns_ignored"} <= codes
    whole = trained(rooted, stored(rooted, ROWS), spec_of())
    assert_same_model(trained(rooted, dataset["id"], spec_of()), whole)


def test_a_source_and_its_dataset_leave_each_other_alone(rooted: httpx.Client, root: Path) -> None:
    file = write(root, {"own.parquet": parquet(ROWS)}) / "own.parquet"
    kept, deleted = (body(refer(rooted, file), 201)["id"] for _ in range(2))
    before = trained(rooted, kept, spec_of())
    assert rooted.delete(f"/datasets/{deleted}").status_code == 204
    assert file.read_bytes() == parquet(ROWS)
    file.write_bytes(parquet(awkward(50, 1)))
    assert_same_model(trained(rooted, kept, spec_of()), before)
    assert body(refer(rooted, file, f"/datasets/{kept}/rows"), 201)["rows"] == 950


def test_every_way_out_of_a_root_gets_the_same_refusal(rooted: httpx.Client, root: Path) -> None:
    outside, links = root.parent / "database", write(root / "links", {"in.csv": b"x,y\n1,2\n"})
    (links / "file.csv").symlink_to(outside / "out.csv")
    (root / "folder").symlink_to(outside)
    (root / "dangling.csv").symlink_to(outside / "absent.csv")
    uris = [
        *(outside / name for name in ("out.csv", "absent.csv", "")),
        *(root / name for name in ("folder", "folder/out.csv", "folder/absent", "dangling.csv")),
        *(f"{root.as_uri()}/{up}database/out.csv" for up in ("../", "%2e%2e/", "..%2F")),
        *(links, links / "file.csv", root / "service/catalogue.sqlite", f"s3://bucket{root}"),
    ]
    assert len({problem(refer(rooted, uri), 403)["detail"] for uri in uris}) == 1


def test_a_link_within_a_root_is_followed(rooted: httpx.Client, root: Path) -> None:
    (root / "latest.csv").symlink_to("in.csv")
    assert body(refer(rooted, root / "latest.csv"), 201)["rows"] == 1


def test_what_cannot_be_read_is_refused_by_its_cause(rooted: httpx.Client, root: Path) -> None:
    os.mkfifo(root / "pipe.csv")
    write(root, {"bare/notes.txt": b"x", "large.csv": bytes(2**20 + 1), "loop/a.csv": b"x\n1\n"})
    (root / "loop/again").symlink_to(root / "loop")
    (root / "self.csv").symlink_to("self.csv")
    causes = {
        "in.csv": "invalid_uri",
        f"{root}/in\0.csv": "invalid_uri",
        f"{root}/{'n' * 300}": "invalid_uri",
        root / "pipe.csv": "invalid_uri",
        root / "loop": "invalid_uri",
        root / "self.csv": "invalid_uri",
        root / "absent.csv": "source_not_found",
        root / "bare": "no_rows",
    }
    assert {uri: problem(refer(rooted, uri), 422)["code"] for uri in causes} == causes
    problem(refer(rooted, root / "large.csv"), 413)
    problem(rooted.post("/datasets", json={"uri": 7}), 422)


LOGS = {
    "Delta Lake": "_delta_log/00000000000000000000.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Iceberg": "metadata/00001-5c1f.metadata.json",
}


def assert_logged_tables_are_refused(client, uri, put):
    for number, (kind, log) in enumerate(LOGS.items()):
        put(f"lake{number}/sales/{log}", b"{}")
        put(f"lake{number}/sales/data/a.parquet", PARTS["a.parquet"])
        for folder in ("", "/sales", "/sales/data"):
            refusal = problem(refer(client, f"{uri}/lake{number}{folder}"), 422)
            assert refusal["code"] == "unsupported_table_format"
            assert kind in refusal["detail"]
    assert body(refer(client, f"{uri}/lake0/sales/data/a.parquet"), 201)["rows"] == 100
    put("plain/metadata/notes.json", b"{}")
    put("plain/a.parquet", PARTS["a.parquet"])
    assert body(refer(client, f"{uri}/plain"), 201)["rows"] == 100


def test_a_table_whose_log_may_delete_rows_is_refused(rooted: httpx.Client, root: Path) -> None:
    assert_logged_tables_are_refused(rooted, root, lambda name, data: write(root, {name: data}))


def test_s3_files_and_folders_are_read_under_their_root_alone(
    start_server: Callable[..., Server], s3: S3
) -> None:
    url = s3.new_url()
    files: dict[str, Any] = {f"data/sales/{name}": content for name, content in PARTS.items()}
    for name, content in (
        files | {"database/out.csv": b"x\n1\n", "data/sales2/a.csv": b"x\n1\n"}
    ).items():
        s3.store(url).put(name, content)
    client = start_server(dataset_roots=f"{url}/data", environment=s3.environment).client
    dataset = body(refer(client, f"{url}/data/sales"), 201)
    whole = trained(client, stored(client, ROWS), spec_of())
    assert_same_model(trained(client, dataset["id"], spec_of()), whole)
    assert body(refer(client, f"{url}/data/sales/a.parquet"), 201)["rows"] == 100
    for outside in ("database/out.csv", "data/../database/out.csv", ""):
        problem(refer(client, f"{url}/{outside}"), 403)
    assert_logged_tables_are_refused(
        client, f"{url}/data", lambda name, data: s3.store(url).put(f"data/{name}", data)
    )
    for absent in ("data/absent", "data/%2e%2e/database/out.csv"):
        assert problem(refer(client, f"{url}/{absent}"), 422)["code"] == "source_not_found"
