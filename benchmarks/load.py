"""One request, sent over and over by wrk."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

import httpx

from benchmarks.environments import on_path
from benchmarks.servers import Server

CONNECTIONS = 8


class Outcome(NamedTuple):
    requests: int
    seconds: float
    p99: float


@dataclass(frozen=True)
class Load:
    server: Server
    path: str
    body: bytes
    media_type: str = "application/json"  # of the body, and of the answer

    def once(self) -> httpx.Response:
        headers = {"Content-Type": self.media_type, "Accept": self.media_type}
        return self.server.send("POST", self.path, content=self.body, headers=headers)

    def apply(self, seconds: int, connections: int = CONNECTIONS, gap_ms: int = 0) -> Outcome:
        command = [on_path("wrk"), "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "60s"]
        command += ["-s", str(Path(__file__).with_suffix(".lua")), self.server.url + self.path]
        with NamedTemporaryFile(buffering=0) as body:
            body.write(self.body)
            command += ["--", body.name, self.media_type, str(gap_ms)]
            printed = subprocess.check_output(command, text=True, timeout=seconds + 60)
        summary = json.loads(printed.splitlines()[-1])
        if errors := summary.pop("errors"):
            raise RuntimeError(f"{errors} requests to {self.path} failed")
        self.once()  # Answered after those that wrk left behind, which must not tax the next side.
        return Outcome(**summary)
