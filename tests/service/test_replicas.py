"""A caller reads its own write, whichever replica it asks next."""

from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.support.calls import body, job_when, make_csv, post_row, predict, problem, submit, train


def test_another_replica_answers_with_the_new_version_at_once(start_server, backend):
    servers = [start_server(wait=False, **backend) for _ in range(2)]
    writer, reader = (server.wait_until_ready().client for server in servers)
    predictions = {}
    for version in range(1, 9):
        model = train(writer, make_csv(version), name="m")
        predictions[version] = predict(reader, "m")
        assert predictions[version] == predict(writer, model["id"])
    for version, expected in predictions.items():
        body(writer.put("/models/m/aliases/live", json={"version": version}))
        assert predict(reader, "m@live") == expected
    for seed in range(10, 14):
        predict(reader, "m")
        job = job_when(writer, submit(writer, make_csv(seed), name="m"), "succeeded")
        assert predict(reader, "m") == predict(writer, job["model"])
    assert writer.delete(f"/models/{job['model']}").status_code == 204
    assert body(reader.get("/models/m"))["version"] == 11
    problem(post_row(reader, job["model"]), 404)

    # A replica that was paused during the move must not trust what it knew before.
    predict(reader, "m@live")
    paused = psutil.Process(servers[1].process.pid)
    paused.suspend()
    with ThreadPoolExecutor(1) as thread:
        try:
            body(writer.put("/models/m/aliases/live", json={"version": 1}))
            answer = thread.submit(predict, reader, "m@live")
        finally:
            paused.resume()
        assert answer.result() == predictions[1]
