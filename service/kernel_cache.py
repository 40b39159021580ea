"""Finds numba a folder it can write to. It needs one even to read kernels compiled earlier."""

import os
import shutil
from pathlib import Path

import solvers

VARIABLE = "NUMBA_CACHE_DIR"


def ensure_writable(fallback: Path) -> None:
    """On a read-only install, move the cache to `fallback`, with whatever it already holds."""
    usual = Path(os.environ.get(VARIABLE) or Path(solvers.__file__).parent)
    if os.access(usual, os.W_OK) or not usual.exists():
        return
    fallback.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for compiled in usual.glob("*/*.nb[ci]"):
        copy = fallback / compiled.relative_to(usual)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(compiled, copy)
    os.environ[VARIABLE] = str(fallback.resolve())
