"""The home page, signing in and /docs in Chromium, on a service with keys and on one without."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.reports.samples import AWKWARD_NAMES, awkward
from tests.support.calls import body, listed, make_csv, train
from tests.support.processes import LOOPBACK, wait_for
from tests.support.server import Server

expect.set_options(timeout=120_000)

KEY = "an-admin-key-for-the-tests"
keyed_only = pytest.mark.parametrize("server", ["keys"], indirect=True)


@pytest.fixture(scope="module", params=["keys", "keyless"])
def server(request, tmp_path_factory):
    keys = {"admin_keys": KEY} if request.param == "keys" else {}
    started = Server(tmp_path_factory.mktemp("door"), **keys).start()
    started.client.headers.update({"X-API-Key": KEY} if keys else {})
    yield started
    started.close()


def sign_in(page, key=KEY):
    page.get_by_label("API key").fill(key)
    page.get_by_role("button", name="Sign in").click()


@pytest.fixture
def home(tab, server):
    tab.page.goto("/")
    if "X-API-Key" in server.client.headers:
        sign_in(tab.page)
    expect(tab.page.get_by_role("heading", name="Train a model")).to_be_visible()
    return tab.page


@pytest.fixture
def docs(tab, server):
    page = tab.page
    page.goto("/docs")
    if "X-API-Key" in server.client.headers:
        page.locator(".auth-wrapper .authorize").click()
        page.locator(".auth-container input").fill(KEY)
        with page.expect_response("**/session"):
            page.locator(".auth-container .authorize").click()
        page.locator(".auth-container .btn-done").click()
    expect(page.locator(".opblock").first).to_be_visible()
    return page


def table(content, name="table.csv"):
    return {"name": name, "mimeType": "text/csv", "buffer": content}


def execute(operation):
    """Gives the status of the answer."""
    operation.locator("button.execute").click()
    status = operation.locator(".live-responses-table tbody .response-col_status")
    refusal = operation.locator(".validation-errors")
    expect(status.or_(refusal)).to_be_visible()
    return status.or_(refusal).inner_text()


def opened(page, name):
    operation = page.locator(f'.opblock[id$="-{name}"]')
    operation.locator(".opblock-summary-control").click()
    return operation


def test_every_example_runs_from_top_to_bottom(docs, tab, server):
    paths = body(server.client.get("/openapi.json"))["paths"]
    operations = docs.locator(".opblock").all()
    assert len(operations) == sum(map(len, paths.values()))
    failed = {}
    for operation in operations:
        heading = operation.locator(".opblock-summary-control")
        heading.click()
        if not execute(operation).startswith("2"):
            failed[heading.inner_text()] = operation.inner_text()[-1500:]
        heading.click()
    assert (failed, tab.faults) == ({}, [])
    assert not any(KEY in url for url in tab.requests)


def test_the_docs_train_on_ones_own_file_and_open_its_report(docs, tab, server):
    training = opened(docs, "train_model")
    expect(training.locator('[data-param-name="delimiter"]')).to_have_count(0)
    training.locator("input[type=file]").set_input_files(table(make_csv(), "mine.csv"))
    editor = training.locator(".own-file textarea")
    editor.fill(json.dumps(json.loads(editor.input_value()) | {"target": "y"}))
    assert execute(training) == "201"
    model = body(server.client.get(f"/models/{listed(server.client, 'models')[0]['id']}"))
    assert (model["name"], model["lineage"]["datasets"][0]["filename"]) == (None, "mine.csv")

    with docs.expect_popup() as new_tab:
        training.locator("a", has_text="Open the report").click()
    expect(new_tab.value.locator(".verdict")).to_be_visible()
    report = opened(docs, "read_report")
    report.locator('[data-param-name="model"] input').fill(model["id"])
    assert execute(report) == "200"
    expect(report.frame_locator("iframe").locator(".verdict")).to_be_visible()
    assert tab.faults == []


def test_a_dropped_file_ends_in_its_report_and_its_names_stay_text(home, tab, server):
    home.locator("#file").set_input_files(table(awkward(), "<img src=x onerror=alert(1)>.csv"))
    home.locator("#target").select_option(AWKWARD_NAMES[0])
    assert set(AWKWARD_NAMES) <= set(home.locator("#columns td").all_text_contents())
    home.locator("#name").fill("awkward")
    home.get_by_role("button", name="Train").click()
    expect(home.locator(".verdict")).to_be_visible()

    body(server.client.put("/models/awkward/aliases/live", json={"version": 1}))
    home.set_viewport_size({"width": 390, "height": 800})
    home.goto("/")
    card = home.locator("article", has_text="awkward")
    for text in ("v1", "@live", AWKWARD_NAMES[0], "cross-validated"):
        expect(card).to_contain_text(text)
    assert home.evaluate("document.documentElement.scrollWidth") == 390
    with home.expect_download() as download:
        card.get_by_role("link", name="json").click()
    assert "features" in json.loads(download.value.path().read_text())
    assert tab.faults == []


@keyed_only
def test_the_home_page_names_the_feature_that_drifts(home, server):
    model, client = train(server.client, make_csv(rows=500), name="drifting"), server.client
    rows = np.random.default_rng(0).normal(size=(500, 3)) + np.array([0, 3, 0])
    body(client.post(f"/models/{model['id']}/predict", json={"rows": rows.tolist()}))
    wait_for(lambda: "Drift in x1" in client.get("/?name=drifting").text)
    home.reload()
    home.get_by_role("link", name="Drift in x1").click()
    expect(home.locator("svg").first).to_contain_text("x1")


@keyed_only
def test_an_ambiguous_file_is_read_again_and_labels_need_no_family(home, server):
    rows = (f"1.{100 + 7 * i};{'yes' if i % 3 == 0 or i > 30 else 'no'}\n" for i in range(40))
    home.locator("#file").set_input_files(table("".join(["size;sold\n", *rows]).encode()))
    expect(home.get_by_role("alert")).to_contain_text("decimal")
    home.get_by_text("Read it differently").click()
    home.locator("[name=decimal]").select_option(",")
    home.get_by_role("button", name="Read again").click()
    expect(home.locator("#columns")).to_contain_text("1100 to 1373")
    home.locator("#target").select_option("sold")
    home.get_by_role("button", name="Train").click()
    expect(home.locator(".verdict")).to_be_visible()
    assert listed(server.client, "models")[0]["spec"]["family"] == "binomial"


@pytest.mark.parametrize("server", ["keyless"], indirect=True)
def test_the_home_page_trains_a_gam_with_a_holdout_and_without_a_column(home, server):
    home.locator("#file").set_input_files(table(make_csv(rows=200)))
    home.locator("#target").select_option("y")
    home.locator("#type").select_option("gam")
    home.get_by_label("Use x2").uncheck()
    home.locator("#holdout").check()
    home.get_by_role("button", name="Train").click()
    expect(home.locator(".verdict")).to_be_visible()
    model = listed(server.client, "models")[0]
    assert (model["spec"]["type"], model["spec"]["exclude"]) == ("gam", ["x2"])
    assert model["validated"]["source"] == "holdout"


@keyed_only
def test_a_link_asks_for_the_key_once_and_until_signing_out(tab, server):
    model, page = train(server.client), tab.page
    page.goto(model["report"])
    sign_in(page, "not-a-key-of-this-service")
    expect(page.get_by_role("alert")).to_contain_text("not one of the service's keys")
    sign_in(page)
    expect(page.locator(".verdict")).to_be_visible()
    assert page.request.get(f"/models/{model['id']}/plots/coefficients").status == 200
    page.goto("/")
    assert KEY not in json.dumps([page.context.storage_state(), tab.requests])
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("API key")).to_be_visible()
    assert page.goto(model["report"]).status == 401


def test_another_sites_page_can_link_to_a_report_but_cannot_act(home, server):
    report = server.url + train(server.client)["report"]
    html = f"""<a href="{report}">report</a>
        <form method="post" action="{server.url}/datasets" enctype="multipart/form-data">
        <textarea name="file">x,y\n1,2\n3,4</textarea><button>send</button></form>"""

    class OtherSite(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(html.encode())

    before = listed(server.client, "datasets")
    # It is another port of the same host, so the browser sends the cookie along.
    with HTTPServer((LOOPBACK, 0), OtherSite) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        url = f"http://{LOOPBACK}:{other.server_port}/"
        home.context.route(url, lambda route: route.continue_())
        home.goto(url)
        home.get_by_role("button").click()
        expect(home.locator("body")).to_contain_text(re.compile("missing_key|origin_not_allowed"))
        home.goto(url)
        home.get_by_role("link").click()
        expect(home.locator(".verdict")).to_be_visible()
        other.shutdown()
    assert listed(server.client, "datasets") == before
