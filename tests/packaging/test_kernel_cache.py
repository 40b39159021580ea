"""An image's compiled kernels are read-only, and may be for another processor."""

import os
import subprocess
import sys

import pytest

START = """
import os, pathlib, sys
from service import kernel_cache

if sys.argv[1] == "read-only":
    usual, access = pathlib.Path(os.environ["NUMBA_CACHE_DIR"]), os.access
    os.access = lambda path, *mode: path != usual and access(path, *mode)  # modes do not bind root
kernel_cache.ensure_writable(pathlib.Path("data/kernels"))

import numba

@numba.njit(cache=True)
def double(x):
    return 2 * x

double(1.0)
print(len(double.stats.cache_misses))
"""


@pytest.fixture
def compilations(tmp_path):
    (tmp_path / "start.py").write_text(START)

    def start(image, **variables):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "image")} | variables
        command = [sys.executable, "start.py", image]
        return int(subprocess.check_output(command, cwd=tmp_path, env=environment))

    return start


def test_an_image_from_another_processor_compiles_once_and_the_next_image_is_used(
    compilations, tmp_path
):
    assert compilations("writable", NUMBA_CPU_NAME="generic") == 1
    assert not (tmp_path / "data").exists()
    assert [compilations("read-only") for _ in range(2)] == [1, 0]

    (tmp_path / "start.py").write_text(START.replace("2 * x", "x + x + 0"))
    assert [compilations("writable"), compilations("read-only")] == [1, 0]
