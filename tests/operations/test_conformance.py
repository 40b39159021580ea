"""Generated requests to every route. CONFORMANCE_EXAMPLES makes it a long run."""

import os
import subprocess
import sys
from pathlib import Path

from api_schemas import examples

CONFIG = Path(__file__).with_name("schemathesis.toml")


def test_no_request_gives_a_server_error_or_an_undocumented_answer(start_server, tmp_path):
    server = start_server()
    order = {"spec": examples.SPEC, "rows": examples.ROWS}
    server.client.post("/models", json=order).raise_for_status()
    # An alias keeps the model from being deleted, so that routes under it are really reached.
    kept = f"/models/{examples.MODEL_NAME}/aliases/kept"
    server.client.put(kept, json={"version": 1}).raise_for_status()
    long_run = os.environ.get("CONFORMANCE_EXAMPLES")
    command = [
        *(sys.executable, "-m", "schemathesis.cli", f"--config-file={CONFIG}", "--no-color"),
        *("run", f"{server.url}/openapi.json", "--generation-database=none"),
        f"--seed={os.environ.get('CONFORMANCE_SEED', 1)}",
        f"--max-examples={long_run or 8}",
        f"--phases=examples,fuzzing{',coverage' if long_run else ''}",
        "--suppress-health-check=all",
    ]
    environment = os.environ | {"no_proxy": "*"}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "Traceback" not in server.log.read_text()
