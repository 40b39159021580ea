"""A throwaway PostgreSQL server on loopback."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg

from tests.support.processes import LOOPBACK, free_ports, wait_for
from tests.support.programs import require


class Postgres:
    def __init__(self, port: int, password: str, pid: int) -> None:
        self.pid = pid
        self._address = f"postgresql://riata:{password}@{LOOPBACK}:{port}"

    def new_database(self) -> str:
        """The URL of an empty database."""
        name = f"test_{secrets.token_hex(6)}"
        self.execute(f"CREATE DATABASE {name}")
        return f"{self._address}/{name}"

    def execute(self, statement: str) -> None:
        with psycopg.connect(f"{self._address}/postgres", autocommit=True) as connection:
            connection.execute(statement)

    def answers(self) -> bool:
        return answers(f"{self._address}/postgres")


def answers(url: str) -> bool:
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True


@contextmanager
def running_postgres() -> Iterator[Postgres]:
    initdb = Path(require("initdb")).resolve()
    [port], password = free_ports(1), secrets.token_hex(12)
    # Not under pytest's own folder, which another user cannot enter.
    with tempfile.TemporaryDirectory(prefix="riata-postgres-") as folder:
        how: dict[str, Any] = {"cwd": folder, "stdout": subprocess.DEVNULL}
        Path(folder, "password").write_text(password)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            how["user"] = "nobody"
            for path in (folder, f"{folder}/password"):
                shutil.chown(path, "nobody")
        options = "-D data -U riata --pwfile=password -A scram-sha-256 -E UTF8 --no-locale -N"
        subprocess.run([initdb, *options.split()], check=True, **how)
        process = subprocess.Popen(
            [initdb.with_name("postgres"), "-D", "data", "-h", LOOPBACK, "-p", str(port), "-k", ""],
            stderr=subprocess.DEVNULL,
            **how,
        )
        try:
            postgres = Postgres(port, password, process.pid)
            wait_for(postgres.answers)
            yield postgres
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait()
