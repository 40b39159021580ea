"""System programs that some tests run."""

import os
import shutil
from glob import glob

import pytest

# Debian keeps PostgreSQL's server programs, and pgbouncer, off a user's PATH.
_UNLISTED = [*sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True), "/usr/sbin"]


def require(name: str) -> str:
    """The program's path. Where it is absent the test is skipped, except in CI."""
    if path := shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *_UNLISTED])):
        return path
    if os.environ.get("CI"):
        pytest.fail(f"{name} is not on PATH; .ci/run must install it.")
    pytest.skip(f"{name} is not installed")
