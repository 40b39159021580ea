"""Jobs through retries, cancellation, crashes and restarts, on both kinds of storage."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.calls import (
    ASYNC,
    body,
    frozen_workers,
    is_gone,
    job_when,
    listed,
    make_csv,
    post_model,
    predict,
    problem,
    submit,
    train,
    upload,
)
from tests.support.processes import wait_for


def running_job(api):
    return wait_for(lambda: listed(api, "jobs", state="running"))[0]["id"]


def test_a_job_gives_the_model_that_waiting_would(api, stored_keys):
    before, response = stored_keys(), post_model(api, headers={"Prefer": "wait=5, respond-async"})
    job = job_when(api, body(response, 202)["id"], "succeeded")
    assert body(api.get(response.headers["location"])) == job
    assert (job["progress"], job["error"]) == (1, None)
    wait_for(lambda: len(stored_keys() - before) == 2)  # the upload's copy goes
    assert predict(api, job["model"]) == predict(api, train(api)["id"])
    assert body(api.delete(f"/jobs/{job['id']}")) == job


def test_a_failed_job_holds_the_error_that_waiting_would_give(api):
    job = job_when(api, submit(api, target="absent"), "failed")
    assert job["error"] == problem(post_model(api, target="absent"), 422)


def test_retries_with_one_key_give_one_model(api):
    key = {"Idempotency-Key": "once"}
    with ThreadPoolExecutor(4) as threads:
        responses = list(threads.map(lambda _: post_model(api, None, key, name="once"), range(4)))
    [model] = listed(api, "models", name="once")
    assert {body(response, 201)["id"] for response in responses} == {model["id"]}
    assert body(post_model(api, None, key | ASYNC, name="once"), 202)["model"] == model["id"]
    for other in (post_model(api, None, key), post_model(api, make_csv(1), key, name="once")):
        assert problem(other, 409)["code"] == "idempotency_key_reused"


def test_a_full_queue_refuses_and_what_it_holds_still_runs(service, api):
    dataset = upload(api)
    order = {"dataset": dataset, "spec": {"type": "ols", "target": "y"}}
    with frozen_workers(service):
        jobs = [job_when(api, submit(api), "running")["id"], submit(api), submit(api)]
        jobs.append(body(api.post("/models", json=order, headers=ASYNC), 202)["id"])
        for response in (post_model(api), post_model(api, headers=ASYNC)):
            assert problem(response, 429)["code"] == "queue_full"
            assert response.headers["retry-after"].isdigit()
        assert jobs[3] in problem(api.delete(f"/datasets/{dataset}"), 409)["detail"]
        assert body(api.delete(f"/jobs/{jobs[1]}"))["state"] == "cancelled"
    states = [job_when(api, job)["state"] for job in jobs]
    assert states == ["succeeded", "cancelled", "succeeded", "succeeded"]


def test_cancelling_a_fit_under_way_kills_it_and_stores_nothing(service, api, stored_keys):
    before, workers = stored_keys(), service.job_workers()
    job = submit(api, make_csv(rows=1500, features=300), type="lasso-cv", cv={"folds": 1500})
    wait_for(lambda: 0.1 < job_when(api, job, "running")["progress"] < 1)
    assert body(api.delete(f"/jobs/{job}"))["state"] == "cancelled"
    assert any(map(is_gone, workers))
    wait_for(lambda: stored_keys() <= before)
    train(api)


def test_a_worker_s_death_fails_its_job_alone_and_a_retry_runs(service, api):
    model, key = train(api)["id"], {"Idempotency-Key": "crash"}
    with frozen_workers(service) as workers, ThreadPoolExecutor() as threads:
        waiting = threads.submit(post_model, api, None, key)
        doomed, queued = running_job(api), submit(api)
        for worker in workers:
            worker.kill()
        assert problem(waiting.result(), 503)["code"] == "worker_crashed"
    predict(api, model)
    assert job_when(api, doomed, "failed")["error"]["code"] == "worker_crashed"
    job_when(api, queued, "succeeded")
    body(post_model(api, None, key), 201)


def test_after_kill_9_a_job_resumes_or_fails_with_a_reason(service, api):
    with ThreadPoolExecutor() as threads, frozen_workers(service) as workers:
        durable = job_when(api, submit(api, name="resumed"), "running")["id"]
        waiting = threads.submit(post_model, api)
        [waited_for] = wait_for(lambda: listed(api, "jobs", state="queued"))
        service.kill()
        for worker in workers:
            worker.kill()
        with pytest.raises(httpx.TransportError):
            waiting.result()
    service.start()
    assert job_when(api, durable, "succeeded")["attempts"] == 2
    assert len(listed(api, "models", name="resumed")) == 1
    assert job_when(api, waited_for["id"], "failed")["error"]["code"] == "interrupted"


def test_replicas_share_models_and_finish_each_other_s_jobs(service, api, storage, start_server):
    first, second = (train(api, make_csv(seed), name="shared") for seed in (1, 2))
    other = start_server(**storage, lease_seconds=3)
    for version, model in ((1, first), (2, second)):
        body(api.put("/models/shared/aliases/live", json={"version": version}))
        wait_for(lambda model=model: body(other.client.get("/models/shared@live")) == model)
    predict(other.client, first["id"])
    api.delete(f"/models/{first['id']}")
    wait_for(lambda: other.client.get(f"/models/{first['id']}").status_code == 404)

    with frozen_workers(service), frozen_workers(other) as doomed:
        # Each has room for one job, so one of the two is on the replica that dies.
        jobs = [job_when(api, submit(api, name="once-each"), "running")["id"] for _ in range(2)]
        other.kill()
        for worker in doomed:
            worker.kill()
    assert sorted(job_when(api, job, "succeeded")["attempts"] for job in jobs) == [1, 2]
    assert len(listed(api, "models", name="once-each")) == 2


def test_a_replica_without_workers_hands_on_training_and_cancels_it(service, storage, start_server):
    front = start_server(**storage, job_workers=0).client
    assert predict(front, train(front)["id"]) == predict(front, train(service.client)["id"])
    with frozen_workers(service) as workers, ThreadPoolExecutor() as threads:
        waiting = threads.submit(post_model, front)
        body(front.delete(f"/jobs/{running_job(front)}"))
        assert problem(waiting.result(), 409)["code"] == "job_cancelled"
        wait_for(lambda: any(map(is_gone, workers)))
