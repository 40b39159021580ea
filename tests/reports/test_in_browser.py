"""The pages in Chromium, with no network."""

from pathlib import Path
from typing import Any

import httpx
import pytest
from playwright.sync_api import Locator, expect

from tests.reports.samples import AWKWARD_NAMES, awkward, linear
from tests.support.calls import body, train

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def model(client: httpx.Client) -> dict[str, Any]:
    return train(client, awkward(), type="ols", target=AWKWARD_NAMES[0])


@pytest.fixture(scope="module")
def report(client: httpx.Client, model: dict[str, Any]) -> str:
    path = f"/models/{model['id']}/report"
    client.get(path).raise_for_status()
    return path


def test_the_report_needs_one_request_and_keeps_names_as_text(tab: Any, report: str) -> None:
    tab.page.goto(report)
    assert AWKWARD_NAMES[0] in tab.page.locator("h1").inner_text()
    for selector in (".terms tbody th", "figure text"):
        assert set(AWKWARD_NAMES[1:]) <= set(tab.page.locator(selector).all_text_contents())
    assert tab.page.locator("figure").count() == 8
    assert tab.page.locator("script").count() == 0
    assert (len(tab.requests), tab.faults) == (1, [])


def test_a_saved_report_keeps_its_style_and_still_runs_no_script(
    tab: Any, client: httpx.Client, report: str, tmp_path: Path
) -> None:
    saved, script = tmp_path / "report.html", "<script>document.title = 'ran'</script></main>"
    saved.write_text(client.get(report).text.replace("</main>", script), "utf-8")
    tab.page.goto(saved.as_uri())
    expect(tab.page.locator(".gallery").first).to_have_css("display", "grid")
    assert tab.page.title() != "ran"
    [fault] = tab.faults
    assert "Content Security Policy" in fault


def test_the_report_fits_a_phone_and_prints(tab: Any, report: str) -> None:
    tab.page.set_viewport_size({"width": 360, "height": 700})
    tab.page.goto(report)
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 360
    assert all(svg.bounding_box()["width"] > 330 for svg in tab.page.locator("figure svg").all())
    assert 2 <= tab.page.pdf(format="A4").count(b"/Type /Page\n") <= 6


def test_a_phone_shows_every_figure_and_whole_names(tab: Any, client: httpx.Client) -> None:
    names = ["distance_to_the_nearest_station", "neighbourhood"]
    model = train(client, linear(60, [1e-3, 2e4], names=names)[2], type="ols", holdout={})
    specs = [{"type": "elastic-net-cv", "target": "y", "name": name} for name in names]
    comparison = body(client.post("/comparisons", json={"model": model["id"], "specs": specs}))
    tab.page.set_viewport_size({"width": 390, "height": 800})
    for path, label in ((f"/models/{model['id']}/report", "p"), (comparison["report"], "Verdict")):
        tab.page.goto(path, timeout=120_000)
        expect(tab.page.locator(f'td[data-label="{label}"]').first).to_be_visible()
        right = "cells => Math.max(...cells.map(cell => cell.getBoundingClientRect().right))"
        assert tab.page.locator("td").evaluate_all(right) <= 390
        lines = "names => names.map(name => name.getClientRects().length)"
        assert set(tab.page.locator("tbody bdi").evaluate_all(lines)) == {1}


def test_a_plot_opened_alone_keeps_names_as_text(tab: Any, model: dict[str, Any]) -> None:
    tab.page.route("**/favicon.ico", lambda route: route.fulfill(status=204))
    tab.page.goto(f"/models/{model['id']}/plots/coef-path")
    assert set(AWKWARD_NAMES[1:]) <= set(tab.page.locator("text").all_text_contents())
    assert tab.faults == []


def test_a_comparisons_page_keeps_names_as_text(
    tab: Any, client: httpx.Client, model: dict[str, Any]
) -> None:
    specs = [{"type": kind, "target": "y", "features": AWKWARD_NAMES} for kind in ("ols", "ridge")]
    comparison = body(client.post("/comparisons", json={"model": model["id"], "specs": specs}))
    tab.page.goto(comparison["report"])
    assert set(AWKWARD_NAMES) <= set(tab.page.locator("figure text").all_text_contents())
    assert (tab.page.locator("script").count(), len(tab.requests), tab.faults) == (0, 1, [])


def test_the_examples_of_the_docs_page_run_as_they_stand(tab: Any) -> None:
    def execute(method: str, path: str, status: str) -> Locator:
        heading = tab.page.locator(f'.opblock-summary-path[data-path="{path}"]')
        operation = tab.page.locator(f".opblock-{method}", has=heading)
        operation.locator(".opblock-summary-control").click()
        operation.get_by_role("button", name="Execute").click()
        answer = operation.locator(".live-responses-table tbody")
        expect(answer.locator(".response-col_status")).to_have_text(status)
        return answer

    tab.page.goto("/docs")
    expect(execute("post", "/models", "201")).to_contain_text('"coefficients"')
    expect(execute("post", "/models/{model}/predict", "200")).to_contain_text('"predictions"')
    expect(execute("get", "/models/{model}/plots/{plot}", "200")).to_contain_text("image/svg+xml")
    assert tab.faults == []
