"""Each limit, against a service whose processes could not afford to ignore it."""

import gzip
import io
import json
import resource
import socket
import zipfile

import psutil
import pytest

from tests.reading.test_formats import workbook
from tests.reading.test_limits import edited
from tests.support.server import Server

MIB = 2**20
SPARE_MEMORY = 400 * MIB
SPARE_CPU_SECONDS = 60

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """Limits that only a huge body could pass are lowered; the others keep their defaults."""
    server = Server(
        tmp_path_factory.mktemp("capped"),
        max_upload_bytes=16 * MIB,
        max_json_bytes=8 * MIB,
        max_decompressed_bytes=32 * MIB,
        max_terms=50_000,
        max_cells=1_000_000_000,
        max_contributions=10_000,
    ).start()
    processes = [psutil.Process(server.process.pid), *server.job_workers()]
    for process in processes:
        process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + SPARE_MEMORY,) * 2)
        process.rlimit(
            resource.RLIMIT_CPU, (int(sum(process.cpu_times())) + SPARE_CPU_SECONDS,) * 2
        )
    yield server
    survived = all(process.is_running() for process in processes)
    server.close()
    assert survived


def assert_refused(answer, setting):
    assert answer.status_code == 413, answer.text
    assert setting in answer.text.lower()


def table(rows, columns):
    lines = [",".join(["y", *(f"x{j}" for j in range(columns))])]
    lines += [",".join(str((i * j + i // 7) % 11) for j in range(columns + 1)) for i in range(rows)]
    return "\n".join(lines).encode()


def train(server, content, **spec):
    spec = json.dumps({"type": "ols", "target": "y"} | spec)
    return server.client.post("/models", files={"file": content}, data={"spec": spec})


def test_a_declared_length_is_refused_before_the_body_is_sent(capped):
    with socket.create_connection(("127.0.0.1", capped.port), timeout=120) as connection:
        connection.sendall(
            b"POST /datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n"
        )
        assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize(
    ("path", "media_type", "setting"),
    [
        ("/datasets", "text/csv", "max_upload_bytes"),
        ("/models", "application/json", "max_json_bytes"),
        ("/v2/models/any/infer", "text/plain", "max_json_bytes"),
    ],
)
def test_a_body_of_undeclared_length_is_cut_off(capped, path, media_type, setting):
    chunks = (b"1,2\n" * (MIB // 4) for _ in range(20))
    answer = capped.client.post(path, content=chunks, headers={"Content-Type": media_type})
    assert_refused(answer, setting)


def test_a_long_form_is_refused(capped):
    assert_refused(train(capped, bytes(17 * MIB)), "max_upload_bytes")


@pytest.mark.parametrize("path", ["/models", "/models/any/predict", "/v2/models/any/infer"])
def test_deep_json_is_refused(capped, path):
    body = b'{"rows":' + b"[" * MIB + b"]" * MIB + b"}"
    answer = capped.client.post(path, content=body, headers={"Content-Type": "application/json"})
    assert_refused(answer, "max_json_depth")


def test_a_content_type_sent_twice_is_judged_as_the_route_reads_it(capped):
    headers = [("Content-Type", "application/json"), ("Content-Type", "text/csv")]
    answer = capped.client.post("/models", content=b"[" * 1000, headers=headers)
    assert_refused(answer, "max_json_depth")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_deep_json_is_refused_as_a_file(capped, pack):
    rows = b'[{"y": 1, "x":' + b"[" * 100_000 + b"]" * 100_000 + b"}]"
    answer = train(capped, pack(rows))
    assert answer.status_code == 422
    assert "nested too deeply" in answer.json()["detail"]


@pytest.mark.parametrize(
    ("body", "setting"),
    [(b'{"parameters":' + b"[" * MIB, "nested"), (b" " * 40 * MIB, "max_json_bytes")],
    ids=["deep", "long"],
)
def test_compression_carries_no_inference_request_past_the_limits(capped, body, setting):
    path = f"/v2/models/{train(capped, table(50, 3)).json()['id']}/infer"
    headers = {"Content-Encoding": "gzip"}
    assert_refused(capped.client.post(path, content=gzip.compress(body), headers=headers), setting)


def test_a_deep_spec_is_refused_in_a_form(capped):
    form = {"spec": "[" * 10_000 + "]" * 10_000}
    answer = capped.client.post("/models", files={"file": table(5, 2)}, data=form)
    assert_refused(answer, "max_json_depth")


def test_gzip_is_unpacked_no_further_than_the_limit(capped):
    four_gigabytes = gzip.compress(b"y,x\n") + gzip.compress(b"1,2\n" * 4 * MIB) * 256
    assert_refused(train(capped, four_gigabytes), "max_decompressed_bytes")


def test_a_workbook_is_unpacked_no_further_than_the_limit(capped):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as workbook:
        workbook.writestr("[Content_Types].xml", "<Types/>")
        workbook.writestr("xl/workbook.xml", "<workbook/>")
        workbook.writestr("xl/worksheets/sheet1.xml", b" " * 40 * MIB)
    assert_refused(train(capped, buffer.getvalue()), "max_decompressed_bytes")


def test_a_workbook_of_two_far_corners_is_not_laid_out(capped):
    small = workbook(A=[["y", "x"], [1, 2]])
    vast = edited(small, "xl/worksheets/sheet1.xml", b'r="B2"', b'r="XFD1048576"')
    assert_refused(train(capped, vast), "max_workbook_bytes")


def test_a_text_that_many_cells_share_is_not_copied_to_each(capped):
    with zipfile.ZipFile(buffer := io.BytesIO(workbook(A=[["y"]])), "a") as archive:
        cells = '<row><c t="s"><v>0</v></c></row>' * 100_000
        archive.writestr("xl/worksheets/sheet2.xml", f"<sheetData>{cells}</sheetData>")
        archive.writestr("xl/SharedStrings.xml", f"<sst><si><t>{'u' * 30_000}</t></si></sst>")
    assert_refused(train(capped, buffer.getvalue()), "max_workbook_bytes")


def test_json_rows_that_share_no_key_are_not_made_a_rectangle(capped):
    rows = [{f"x{i}": 1} for i in range(20_000)]
    assert_refused(train(capped, json.dumps(rows).encode()), "max_cells_in_memory")


def test_a_path_too_long_to_hold_is_refused(capped):
    content = "y,x\n" + "".join(f"{i % 101},level{i // 2}\n" for i in range(6000))
    spec = {"type": "ridge-classifier-cv", "alphas": 1000, "cv": {"folds": 2}}
    assert_refused(train(capped, content.encode(), **spec), "max_cells_in_memory")


def test_a_fit_past_the_memory_setting_fails_alone(capped, start_server):
    # What an idle worker holds varies with the machine, so the setting is measured from one.
    most = capped.job_workers()[0].rlimit(resource.RLIMIT_DATA)[0]
    server = start_server(job_memory_bytes=most)
    [worker] = server.job_workers()
    model = train(server, table(50, 3)).json()["id"]
    assert worker.rlimit(resource.RLIMIT_DATA) == (most, most)
    worker.rlimit(resource.RLIMIT_CPU, (int(sum(worker.cpu_times())) + SPARE_CPU_SECONDS,) * 2)
    answer = train(server, table(9000, 135), type="ridge", polynomial={"degree": 2})
    assert_refused(answer, "riata_job_memory_bytes")
    assert server.client.post(f"/models/{model}/predict", json={"rows": [[1, 2, 3]]}).is_success
    assert train(server, table(50, 3)).status_code == 201


def test_too_many_columns_are_refused(capped):
    content = b"\n".join([b",".join([b"1"] * 1_500_000)] * 3)
    assert_refused(train(capped, content), "max_columns")


def test_too_many_levels_are_refused(capped):
    content = "y,x\n" + "".join(f"{i % 7},level{i}\n" for i in range(60_000))
    assert_refused(train(capped, content.encode(), features=["x"]), "max_terms")


def test_a_vast_polynomial_is_refused(capped):
    answer = train(capped, table(30, 200), polynomial={"degree": 8})
    assert_refused(answer, "max_polynomial_terms")


def test_too_many_cells_after_encoding_are_refused(capped):
    answer = train(capped, table(200_000, 12), polynomial={"degree": 5})
    assert_refused(answer, "max_cells")


def test_too_many_contributions_are_refused(capped):
    path = f"/models/{train(capped, table(50, 3)).json()['id']}/predict?explain=true"
    assert_refused(capped.client.post(path, files={"file": table(5000, 3)}), "max_contributions")


def test_too_many_folds_and_alphas_are_refused(capped):
    answer = train(capped, table(2000, 3), type="lasso-cv", alphas=1000, cv={"folds": 1000})
    assert_refused(answer, "max_fits")


def test_the_capped_service_still_trains(capped):
    assert train(capped, table(50, 3)).status_code == 201
