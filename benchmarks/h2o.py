"""H2O-3 through its REST interface, which spares it the slow polling of its Python client."""

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.environments import on_path, program
from benchmarks.run import Run
from benchmarks.servers import Server, serve
from benchmarks.tasks import ALPHAS, FOLDS
from tests.support.processes import LOOPBACK, free_ports, wait_for


@contextmanager
def node(run: Run) -> Iterator[Server]:
    [jar] = Path(program("H2O-3")).parent.parent.glob("lib/*/site-packages/h2o/backend/bin/h2o.jar")
    folder, (port, inner_port) = run.folder(), sorted(free_ports(2))
    # Given a list of its cloud's members, a node looks for no others by multicast.
    (folder / "members").write_text(f"{LOOPBACK}:{port}\n")
    command = [on_path("java"), "-Dsys.ai.h2o.telemetry.disabled=true", "-jar", jar]
    command += ["-ip", LOOPBACK, "-web_ip", LOOPBACK, "-flatfile", folder / "members"]
    command += ["-port", port, "-port_offset", inner_port - port, "-name", uuid.uuid4().hex]
    command += ["-ice_root", folder, "-log_level", "WARN", "-disable_flow"]
    with serve(command, folder, port, "/3/Cloud") as server:
        wait_for(lambda: server.send("GET", "/3/Cloud").json()["consensus"])
        yield server


def train_lasso(server: Server, file: Path) -> dict[str, Any]:
    """Upload, parse, cross-validate and save. The answer has the form of Riata's."""
    raw = json.dumps([server.post_file("/3/PostFile", file)["destination_frame"]])
    setup = server.post("/3/ParseSetup", data={"source_frames": raw})
    parse = {name: setup[name] for name in ("parse_type", "separator", "number_columns")}
    parse |= {name: setup[name] for name in ("check_header", "chunk_size", "destination_frame")}
    parse |= {name: json.dumps(setup[name]) for name in ("column_names", "column_types")}
    frame = _await(server, "/3/Parse", {**parse, "source_frames": raw, "delete_on_done": True})
    glm: dict[str, Any] = {"training_frame": frame, "response_column": "y", "alpha": "[1]"}
    glm |= {"lambda_search": True, "nlambdas": ALPHAS, "lambda_min_ratio": 1e-3, "nfolds": FOLDS}
    name = _await(server, "/3/ModelBuilders/glm", glm | {"keep_cross_validation_models": False})
    server.send("GET", f"/99/Models.bin/{name}", params={"dir": name})
    output = server.send("GET", f"/3/Models/{name}").json()["models"][0]["output"]
    terms, coefficients, *_ = output["coefficients_table"]["data"]
    return {
        "alpha": output["lambda_best"],
        "coefficients": dict(zip(terms, coefficients, strict=True)),
    }


def _await(server: Server, path: str, fields: dict[str, Any]) -> str:
    """Runs a job, and gives the key of what it made."""
    job = server.post(path, data=fields)["job"]
    start = time.monotonic()
    while job["status"] in ("CREATED", "RUNNING"):
        time.sleep(0.005 + (time.monotonic() - start) / 100)
        [job] = server.send("GET", f"/3/Jobs/{job['key']['name']}").json()["jobs"]
    if job["status"] != "DONE":
        raise RuntimeError(job["exception"])
    return job["dest"]["name"]
