"""A throwaway pgbouncer on loopback, pooling by transaction."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from tests.support.postgres import answers
from tests.support.processes import LOOPBACK, free_ports, wait_for
from tests.support.programs import require

_CONFIGURATION = """
[databases]
* = host={url.host} port={url.port}
[pgbouncer]
listen_addr = {host}
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
"""


@contextmanager
def running_pgbouncer(database_url: str) -> Iterator[str]:
    """Yields the URL of the same database through the pooler."""
    program, url, [port] = require("pgbouncer"), sa.make_url(database_url), free_ports(1)
    with tempfile.TemporaryDirectory(prefix="riata-pgbouncer-") as folder:
        Path(folder, "users.txt").write_text(f'"{url.username}" "{url.password}"\n')
        Path(folder, "pool.ini").write_text(
            _CONFIGURATION.format(url=url, host=LOOPBACK, port=port)
        )
        how: dict[str, Any] = {"cwd": folder, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # pgbouncer refuses to run as root
            how["user"] = "nobody"
            shutil.chown(folder, "nobody")
        process = subprocess.Popen([program, "pool.ini"], **how)
        try:
            pooled = url.set(port=port).render_as_string(hide_password=False)
            wait_for(lambda: answers(pooled))
            yield pooled
        finally:
            process.kill()
            process.wait()
