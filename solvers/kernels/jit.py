"""How every kernel is compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

# numba checks its cache against a kernel's own file alone, not the files of those it calls.
_FILES = [*Path(__file__).parent.glob("*.py"), *Path(__file__).parents[1].glob("families/*.py")]
SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(_FILES))))

_REORDERED = {"reassoc", "contract", "nsz"}

KERNELS: list[Any] = []


def _compile(
    function: F, fastmath: set[str] | bool, allocates: bool = True, inline: bool = False
) -> F:
    function.__qualname__ += f"_{SOURCES:x}"
    options: dict[str, Any] = {
        "nogil": True,
        "cache": True,
        "error_model": "numpy",
        "fastmath": fastmath,
        "_nrt": allocates,
        "forceinline": inline,
        "no_cfunc_wrapper": True,  # No kernel is passed as a value, so none needs this copy.
    }
    KERNELS.append(numba.njit(**options)(function))
    return cast(F, KERNELS[-1])


def kernel(function: F) -> F:
    """Sums may be reordered, which lets them use vector instructions; infinities stay exact."""
    return _compile(function, _REORDERED)


def lean_kernel(function: F) -> F:
    """A `kernel` for inner loops. It makes no array, so it counts no references as it takes
    slices, and it is inlined, since a call would copy each array of its records."""
    return _compile(function, _REORDERED, allocates=False, inline=True)


def lean_subroutine(function: F) -> F:
    """A `lean_kernel` that is called and not inlined, since each long copy is slow to compile."""
    return _compile(function, _REORDERED, allocates=False)


def strict_kernel(function: F) -> F:
    """Every operation is rounded as written."""
    return _compile(function, False)


def frozen(array: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    """A caller's array as the one type that kernels are compiled for: read-only, in C order."""
    view: np.ndarray = np.ascontiguousarray(array, dtype)
    view = view.view() if view.flags.aligned else view.copy()
    view.setflags(write=False)
    return view


def by_rows(matrix: np.ndarray) -> tuple[np.ndarray, bool]:
    """The matrix, or its transpose if that spares a copy, and whether it was transposed."""
    transposed = matrix.flags.f_contiguous and not matrix.flags.c_contiguous
    return frozen(matrix.T if transposed else matrix), transposed
