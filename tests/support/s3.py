"""A throwaway S3 server (SeaweedFS) on loopback."""

import json
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.support.processes import LOOPBACK, free_ports, wait_for
from tests.support.programs import require

READER = "reader"  # an access key that may not write
_BUCKET = "riata"
_ROLES = ("master", "volume", "filer", "s3")
_LISTENERS = [f"-{role}.port{protocol}" for role in _ROLES for protocol in ("", ".grpc")]


@dataclass(frozen=True)
class S3:
    endpoint: str
    secret: str
    pid: int

    @property
    def environment(self) -> dict[str, str]:
        return {
            "AWS_ENDPOINT": self.endpoint,
            "AWS_ACCESS_KEY_ID": "riata",
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_REGION": "us-east-1",
        }

    def new_url(self) -> str:
        """The URL of an empty folder."""
        return f"s3://{_BUCKET}/{secrets.token_hex(6)}"

    def store(self, url: str) -> S3Store:
        return S3Store.from_url(
            url,
            endpoint=self.endpoint,
            access_key_id="riata",
            secret_access_key=self.secret,
            region="us-east-1",
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )

    def takes_writes(self) -> bool:
        try:
            # Large enough to need a volume. The first write also makes the bucket.
            self.store(self.new_url()).put("probe", bytes(100_000))
        except BaseError:
            return False
        return True


@contextmanager
def running_s3(folder: Path) -> Iterator[S3]:
    weed, secret = require("weed"), secrets.token_hex(12)
    credentials = [{"accessKey": "riata", "secretKey": secret}]
    identity = {"name": "riata", "credentials": credentials, "actions": ["Admin"]}
    reader = {"name": READER, "actions": ["Read", "List"]}
    reader["credentials"] = [{"accessKey": READER, "secretKey": secret}]
    (folder / "s3.json").write_text(json.dumps({"identities": [identity, reader]}))
    ports = dict(zip(_LISTENERS, free_ports(len(_LISTENERS)), strict=True))
    options = [
        *(f"{option}={port}" for option, port in ports.items()),
        *(f"{option}={LOOPBACK}" for option in ("-ip", "-ip.bind", "-s3.ip.bind")),
        *("-dir=.", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
        *("-master.volumeSizeLimitMB=256", "-volume.max=64", "-volume.minFreeSpace=0"),
    ]
    with (folder / "weed.log").open("wb") as log:
        process = subprocess.Popen([weed, "server", *options], cwd=folder, stdout=log, stderr=log)
    try:
        s3 = S3(f"http://{LOOPBACK}:{ports['-s3.port']}", secret, process.pid)
        wait_for(s3.takes_writes)
        yield s3
    finally:
        process.kill()
        process.wait()
        for role in _ROLES:  # weed has no option for where these go
            socket = f"/tmp/seaweedfs-{role}-grpc-{ports[f'-{role}.port.grpc']}.sock"
            Path(socket).unlink(missing_ok=True)
