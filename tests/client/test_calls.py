import asyncio
import subprocess
import sys
import uuid

import httpx
import pytest

import riata
from tests.support.checkout import DIABETES, ROOT
from tests.support.processes import free_ports

SPEC = {"type": "ridge", "target": "progression"}


class LosesFirstAnswer(httpx.HTTPTransport):
    """The service does the work, but the connection breaks on the way back."""

    sent = 0

    def handle_request(self, request):
        response = super().handle_request(request)
        self.sent += 1
        if self.sent == 1:
            response.close()
            raise httpx.ReadError("reset")
        return response


@pytest.fixture
def name():
    return f"client-{uuid.uuid4().hex[:8]}"


def test_a_retried_training_makes_one_model(server, service, name):
    with riata.Client(server.url, transport=(transport := LosesFirstAnswer())) as flaky:
        model = flaky.train(DIABETES, SPEC | {"name": name})
    assert transport.sent == 2
    assert [each["id"] for each in service.models(name=name)] == [model["id"]]


def test_a_deletion_that_may_have_happened_is_not_repeated(server, service, name):
    for _ in range(2):
        service.train(DIABETES, SPEC | {"name": name})
    flaky = riata.Client(server.url, transport=LosesFirstAnswer())
    with flaky, pytest.raises(riata.Unreachable):
        flaky.delete_model(name)
    assert [each["version"] for each in service.models(name=name)] == [1]


def test_a_full_queue_is_waited_for_as_long_as_it_asks(monkeypatch):
    problem = {"status": 429, "code": "queue_full", "detail": "Wait."}
    headers = {"Retry-After": "7", "Content-Type": "application/problem+json"}
    full = httpx.MockTransport(lambda _: httpx.Response(429, headers=headers, json=problem))
    monkeypatch.setattr("time.sleep", (pauses := []).append)
    with pytest.raises(riata.Busy):
        riata.Client(retries=2, transport=full).train(DIABETES, SPEC)
    assert len(pauses) == 2
    assert min(pauses) >= 7


def test_no_service_is_an_error_that_says_how_to_start_one():
    with pytest.raises(riata.Unreachable, match="riata serve"):
        riata.Client(f"http://127.0.0.1:{free_ports(1)[0]}", retries=0).health()


def test_a_refusal_is_raised_alike_from_a_request_and_from_a_job(service):
    spec = SPEC | {"target": "absent"}
    with pytest.raises(riata.Invalid) as direct:
        service.train(DIABETES, spec)
    with pytest.raises(riata.Invalid) as later:
        service.wait(service.start_training(DIABETES, spec)["id"])
    assert direct.value.problem == later.value.problem
    assert direct.value.column == "absent"
    assert direct.value.request_id


def test_a_name_cannot_reach_another_route(service, model):
    with pytest.raises(riata.NotFound):
        service.model(f"{model['id']}?x=")
    with pytest.raises(ValueError, match="slash"):
        service.delete_model(f"../datasets/{model['dataset']}")


def test_aliases_roll_back_and_lists_cross_pages(service, name, monkeypatch):
    versions = [service.train(DIABETES, SPEC | {"name": name}) for _ in range(3)]
    service.set_alias(name, "live", 1)
    assert service.model(f"{name}@live") == versions[0]
    with pytest.raises(riata.Conflict):
        service.delete_model(f"{name}:1")
    monkeypatch.setattr("riata.calls.building._LONGEST_PAGE", 2)
    assert [each["version"] for each in service.models(name=name)] == [3, 2, 1]


def test_paths_points_and_comparisons_take_python_values(service, model):
    assert service.coef_path(model["id"], [3])["alphas"] == [3.0]
    assert len(service.inference(model["id"], level=0.9)["coefficients"]) == 10
    specs = [SPEC | {"type": "lasso-cv"}, SPEC]
    entries = service.compare(model["dataset"], specs)["models"]
    lasso = next(entry["model"] for entry in entries if entry["index"] == 0)
    assert service.train_at(lasso, max_features=2)["nonzero"] == 2


def test_the_asynchronous_client_gives_what_the_blocking_one_does(server, service, model):
    async def work():
        async with riata.AsyncClient(server.url) as client:
            job = await client.start_training(DIABETES, model["spec"])
            again = await client.wait(job["id"], progress.append)
            return await asyncio.gather(*(client.predict(again["id"], DIABETES) for _ in range(2)))

    progress = []
    assert asyncio.run(work()) == [service.predict(model["id"], DIABETES)] * 2
    assert progress[-1] == 1


def test_both_clients_have_the_same_methods():
    assert set(vars(riata.Client)) ^ set(vars(riata.AsyncClient)) == {
        *("close", "__enter__", "__exit__"),
        *("aclose", "__aenter__", "__aexit__"),
    }


def test_importing_the_client_loads_no_server_or_array_library():
    listing = [sys.executable, "-c", "import riata.cli, sys; print(*sys.modules)"]
    loaded = set(subprocess.check_output(listing, text=True).split())
    assert "riata.clients" in loaded
    assert not loaded & {"service", "solvers", "api_schemas", "numba", "numpy", "pydantic"}


def test_the_types_are_those_of_the_openapi_document(tmp_path):
    fresh = tmp_path / "types.py"
    subprocess.run([sys.executable, ROOT / "client/generate_types.py", fresh], check=True)
    kept = ROOT / "client/riata/types.py"
    assert kept.read_text() == fresh.read_text(), "Run `make client-types`."
