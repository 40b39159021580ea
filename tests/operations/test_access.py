import stat
import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright
from pydantic import ValidationError

from service.settings import Settings
from tests.support.processes import wait_for
from tests.support.programs import require
from tests.support.server import Server

SCOPES = ["predict", "train", "admin"]
KEYS = {scope: f"{scope}-key-0123456789" for scope in SCOPES}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    keys = {f"{scope}_keys": f"spare-{scope}-0123456789, {key}" for scope, key in KEYS.items()}
    server = Server(tmp_path_factory.mktemp("keyed"), log_level="debug", **keys).start()
    yield server
    server.close()


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "models.example"])
def test_an_address_past_loopback_needs_keys_or_an_opt_out(host):
    with pytest.raises(ValidationError, match="RIATA_ALLOW_KEYLESS"):
        Settings(host=host)
    assert not Settings(host=host, predict_keys=KEYS["predict"]).keyless
    assert Settings(host=host, allow_keyless=True).keyless


def test_a_weak_key_stops_the_start_and_is_not_printed(tmp_path):
    command = [sys.executable, "-m", "service.cli", "serve", "--port", "0"]
    environment = {"RIATA_ADMIN_KEYS": "hunter2"}
    ended = subprocess.run(
        command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert ended.returncode == 2
    assert ended.stderr.startswith("RIATA_ADMIN_KEYS: A key needs at least 16")
    assert "hunter2" not in ended.stdout + ended.stderr


@pytest.mark.parametrize(
    ("variable", "module", "extra"),
    [("DATABASE_URL", "psycopg", "postgresql"), ("DASK_SCHEDULER", "distributed", "dask")],
)
def test_a_setting_whose_extra_is_absent_names_it(tmp_path, variable, module, extra):
    script = f"import sys; sys.modules['{module}'] = None; from service.cli import app; app()"
    ended = subprocess.run(
        [sys.executable, "-c", script, "serve", "--port", "0"],
        env={f"RIATA_{variable}": "postgresql://127.0.0.1:1/none"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert ended.returncode == 2
    assert ended.stderr.startswith(f"RIATA_{variable}: ")
    assert f'".[{extra}]"' in ended.stderr


@pytest.mark.parametrize(
    ("method", "path", "needed"),
    [
        ("POST", "/models/absent/predict", "predict"),
        ("POST", "/models/absent/score", "predict"),
        ("POST", "/v2/models/absent/infer", "predict"),
        ("GET", "/models/absent", "predict"),
        ("GET", "/metrics", "predict"),
        ("POST", "/models", "train"),
        ("GET", "/datasets", "train"),
        ("GET", "/models/predict/export", "train"),
        ("DELETE", "/jobs/absent", "train"),
        ("DELETE", "/models/absent", "admin"),
        ("DELETE", "/datasets/absent", "admin"),
        ("PUT", "/models/absent/aliases/predict", "admin"),
    ],
)
def test_a_scope_allows_its_own_routes_and_those_below(keyed, method, path, needed):
    for scope, key in KEYS.items():
        status = keyed.client.request(method, path, headers=bearer(key)).status_code
        assert status != 401
        assert (status == 403) == (SCOPES.index(scope) < SCOPES.index(needed))


def test_every_documented_route_but_the_probes_asks_for_a_key(keyed):
    document = keyed.client.get("/openapi.json").json()
    assert document["security"] == [{"key": []}]
    for template, operations in document["paths"].items():
        for method in operations:
            answer = keyed.client.request(method, template.replace("{", "").replace("}", ""))
            assert (answer.status_code == 401) == ("/health" not in template), template


@pytest.mark.parametrize("key", [KEYS["admin"][:-1], KEYS["admin"] + "0", KEYS["admin"].upper()])
def test_a_nearly_right_key_is_unknown(keyed, key):
    answer = keyed.client.get("/models", headers=bearer(key))
    assert (answer.status_code, answer.json()["code"]) == (401, "unknown_key")
    assert answer.headers["www-authenticate"] == "Bearer"


def test_keys_stay_out_of_the_log_and_the_metrics(keyed, order):
    trained = keyed.client.post("/models", json=order, headers={"X-API-Key": KEYS["train"]})
    assert trained.status_code == 201
    last = keyed.client.get("/models", params={"key": KEYS["admin"]}, headers=bearer("0123456789"))
    wait_for(lambda: last.headers["x-request-id"] in keyed.log.read_text())
    metrics = keyed.client.get("/metrics", headers=bearer(KEYS["predict"])).text
    assert "key-0123456789" not in keyed.log.read_text() + metrics + last.text


def test_a_key_file_is_made_once_and_for_its_owner_alone(start_server, tmp_path):
    server = start_server(admin_key_file=tmp_path / "admin.key", job_workers=0)
    key = (tmp_path / "admin.key").read_text().strip()
    assert stat.S_IMODE((tmp_path / "admin.key").stat().st_mode) == 0o600
    server.restart()
    assert server.client.get("/models").status_code == 401
    assert server.client.delete("/models/absent", headers=bearer(key)).status_code == 404
    assert key not in server.log.read_text()


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "rebound.example"}, "host_not_allowed"),
        ({"Host": "localhost.rebound.example:8000"}, "host_not_allowed"),
        ({"Host": "[::1"}, "host_not_allowed"),
        ({"Origin": "https://pages.example"}, "origin_not_allowed"),
        ({"Origin": "null"}, "origin_not_allowed"),
        ({"Host": "localhost:8000", "Origin": "http://localhost:3000"}, "origin_not_allowed"),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, "origin_not_allowed"),
    ],
)
def test_a_keyless_service_refuses_other_sites(client, order, headers, code):
    answer = client.post("/models", json=order, headers=headers)
    assert (answer.status_code, answer.json()["code"]) == (403, code)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "[::1]:8000"},
        {"Host": "LOCALHOST:8000", "Origin": "http://localhost:8000"},
        {"Sec-Fetch-Site": "same-origin"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    ],
)
def test_a_keyless_service_answers_its_own_pages_and_followed_links(client, headers):
    assert client.get("/models", headers=headers).status_code == 200


def test_an_opted_out_service_answers_to_addresses_and_listed_names(start_server):
    client = start_server(allow_keyless=True, allowed_hosts="riata,b", job_workers=0).client
    hosts = ["riata:8000", "192.0.2.1:8000", "rebound.example"]
    statuses = [client.get("/models", headers={"Host": host}).status_code for host in hosts]
    assert statuses == [200, 200, 403]


def test_the_docs_page_calls_routes_with_a_key(keyed):
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=require("chromium"), args=quiet)
        page = browser.new_page()
        page.goto(f"{keyed.url}/docs#/models/list_models")
        page.locator("button.authorize").click()
        page.locator(".auth-container input").fill(KEYS["predict"])
        page.locator(".auth-container button.authorize").click()
        page.locator(".auth-container button.btn-done").click()
        with page.expect_response(lambda response: "/models?" in response.url) as answer:
            page.locator("button.execute").click()
        assert answer.value.status == 200


@pytest.mark.parametrize("route", ["predict", "predict?explain=true", "score"])
def test_naming_a_stored_dataset_needs_the_scope_that_may_read_it(keyed, order, route):
    model = keyed.client.post("/models", json=order, headers=bearer(KEYS["train"])).json()
    path = f"/models/{model['id']}/{route}"

    def status(scope, body):
        return keyed.client.post(path, json=body, headers=bearer(KEYS[scope])).status_code

    assert status("predict", {"dataset": model["dataset"]}) == 403
    assert status("predict", {"dataset": "absent"}) == 403
    assert status("predict", {"rows": order["rows"]}) == 200
    assert status("train", {"dataset": model["dataset"]}) == 200


def test_a_predict_key_reaches_no_other_route_than_those_listed(keyed):
    """A new route that reads stored rows must not become a predict key's by accident."""
    allowed = set()
    for template, operations in keyed.client.get("/openapi.json").json()["paths"].items():
        for method in operations if not template.startswith(("/v2", "/health")) else ():
            path = template.replace("{", "").replace("}", "")
            answer = keyed.client.request(method, path, headers=bearer(KEYS["predict"]))
            allowed |= {f"{method} {path}"} if answer.status_code != 403 else set()
    reading = {"get /models", "get /models/model", "get /metrics"}
    assert allowed == reading | {"post /models/model/predict", "post /models/model/score"}
