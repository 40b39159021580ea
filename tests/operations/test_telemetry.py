import json
from concurrent.futures import ThreadPoolExecutor

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support.processes import wait_for


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    return [sample for family in families for sample in family.samples]


def total(client, name, **labels):
    return sum(
        sample.value
        for sample in samples(client)
        if sample.name == name and labels.items() <= sample.labels.items()
    )


def log_lines(server):
    return [json.loads(line) for line in server.log.read_text().split("\n")[:-1]]


def test_requests_are_counted_by_route_and_models_by_the_catalogue(client, order):
    route = {"route": "/models/{model}/predict", "status": "200"}
    requests, models = total(client, "riata_requests_total", **route), total(client, "riata_models")
    model = client.post("/models", json=order).json()["id"]
    for _ in range(3):
        client.post(f"/models/{model}/predict", json={"rows": [[1]]})
    assert total(client, "riata_requests_total", **route) == requests + 3
    assert total(client, "riata_models") == models + 1
    assert total(client, "riata_jobs", state="succeeded") >= 1


def test_callers_cannot_add_series(client):
    def series_after(word, method):
        client.get(f"/models/{word}")
        client.get(f"/{word}")
        client.request(method, f"/{word}")
        samples(client)  # a scrape is itself counted, once it is over
        return len(samples(client))

    assert series_after("one", "PURGE") == series_after("another", "PROPFIND")


def test_any_worker_reports_the_requests_of_all(start_server):
    server = start_server(workers=2, job_workers=0)
    workers, sent = set(), []

    def ask(_):
        sent.append(httpx.get(f"{server.url}/datasets", trust_env=False, verify=False))
        workers.add(sent[-1].headers["x-request-id"].partition("-")[0])

    with ThreadPoolExecutor(8) as pool:
        wait_for(lambda: list(pool.map(ask, range(8))) and len(workers) == 2)
    wait_for(lambda: total(server.client, "riata_requests_total", route="/datasets") == len(sent))
    timed = "riata_request_duration_seconds_count"
    wait_for(lambda: total(server.client, timed, route="/datasets") == len(sent))


def test_each_request_is_one_json_line_even_the_last_before_shutdown(start_server):
    server = start_server(job_workers=0)
    replaced = server.client.get("/models", headers={"X-Request-ID": 'a "b'})
    kept = server.client.get("/models/a%0Ab", headers={"X-Request-ID": "trace-7"})
    server.stop()
    lines = {line.get("request_id"): line for line in log_lines(server)}
    assert kept.headers["x-request-id"] == "trace-7"
    assert (lines["trace-7"]["path"], lines["trace-7"]["status"]) == ("/models/a\nb", 404)
    assert '"' not in replaced.headers["x-request-id"]
    assert lines[replaced.headers["x-request-id"]]["status"] == 200
