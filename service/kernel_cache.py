"""Finds numba a folder it can write to. It needs one even to read kernels compiled earlier."""

import hashlib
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
    files = sorted(usual.glob("*/*.nb[ci]"))
    indexes = hashlib.sha256(b"".join(file.read_bytes() for file in files if file.suffix == ".nbi"))
    # Each install is copied once. Its indexes lack whatever this processor has compiled since.
    if not (copied := fallback / f"copied-{indexes.hexdigest()}").exists():
        fallback.mkdir(exist_ok=True)
        for marker in fallback.glob("copied-*"):
            marker.unlink(missing_ok=True)
        for compiled in files:
            copy = fallback / compiled.relative_to(usual)
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(compiled, copy)
        copied.touch()
    os.environ[VARIABLE] = str(fallback.resolve())
