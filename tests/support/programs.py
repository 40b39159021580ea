"""System programs that some tests run."""

import os
import shutil
from glob import glob
from typing import NoReturn

import pytest

# Debian keeps PostgreSQL's server programs, and pgbouncer, off a user's PATH.
_UNLISTED = [*sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True), "/usr/sbin"]


def require(name: str) -> str:
    """The program's path. Where it is absent the test is skipped, except in CI."""
    path = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *_UNLISTED]))
    return path or skip_except_in_ci(f"{name} is not installed. .ci/run shows how to install it.")


def skip_except_in_ci(reason: str) -> NoReturn:
    """A skipped test would pass unnoticed in CI, so there it fails."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
