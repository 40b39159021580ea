"""Each family's formulas, compiled into a loop over rows that other kernels call by its address.

So those kernels are compiled once, and not once a family.
"""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numba
from llvmlite import ir
from numba import carray, types
from numba.extending import intrinsic

from solvers.arrays import Floats
from solvers.families.family import Family
from solvers.kernels import elementary
from solvers.kernels.jit import SOURCES, lean_kernel

_POINTER = types.CPointer(types.float64)
_SIGNATURE = types.void(*[types.intp] * 4, types.float64, *[_POINTER] * 4)

# `_compiled` binds these names to one family's functions.
loss: Any = None
derivatives: Any = None
loop: Any = None


def _row_by_row(
    response: Floats, eta: Floats, parameter: float, losses: bool, out: Floats, curvature: Floats
) -> None:
    """Write each row's weighted loss to `out`, or else its gradient there and its curvature.

    `response` has the weights and then the targets. All four arrays have one column a data row.
    """
    weight, y, linear, result, curved = response[0], response[1], eta[0], out[0], curvature[0]
    if losses:
        for i in range(len(y)):
            result[i] = weight[i] * loss(y[i], linear[i], parameter)
    else:
        for i in range(len(y)):
            first, second = derivatives(y[i], linear[i], parameter)
            result[i], curved[i] = weight[i] * first, weight[i] * second


def _unpack(
    rows: int,
    outputs: int,
    fields: int,
    losses: int,
    parameter: float,
    response: Any,
    eta: Any,
    out: Any,
    curvature: Any,
) -> None:
    shape = (outputs, rows)
    loop(
        carray(response, (fields, rows)),
        carray(eta, shape),
        parameter,
        losses != 0,
        carray(out, shape),
        carray(curvature, shape),
    )


def _bound(function: Callable[..., Any], **names: Any) -> FunctionType:
    """A copy of a function, in which some global names stand for compiled functions."""
    fast = {"exp": elementary.exp, "log1p": elementary.log1p}
    return FunctionType(function.__code__, function.__globals__ | fast | names)


@cache
def _compiled(family: Any) -> Any:
    inlined = elementary.inlined
    formulas = {name: inlined(_bound(getattr(family, name))) for name in ("loss", "derivatives")}
    entry = _bound(_unpack, loop=inlined(_bound(family.loop or _row_by_row, **formulas)))
    entry.__qualname__ = f"{family.__name__}_{SOURCES:x}"
    return numba.cfunc(_SIGNATURE, cache=True, error_model="numpy")(entry)


def loop_of(family: Family) -> tuple[int, float]:
    """What `evaluate` takes for a family: its loop's address in this process, and its parameter."""
    kind: Any = type(family)
    return _compiled(kind).address, float(family.parameter)


def _emit_call(context: Any, address: Any, arguments: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        unpacked = [builder.extract_value(values[1], at) for at in range(len(arguments))]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in unpacked])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), unpacked)
        return context.get_dummy_value()

    return types.void(address, arguments), emit


_call: Any = intrinsic(_emit_call)


@lean_kernel
def evaluate(
    family: tuple[int, float],
    shape: tuple[int, int, int],
    losses: bool,
    response: Floats,
    eta: Floats,
    out: Floats,
    curvature: Floats,
) -> None:
    """Run a family's loop on contiguous arrays. `shape` counts rows, outputs and response rows."""
    pointers = (response.ctypes.data, eta.ctypes.data, out.ctypes.data, curvature.ctypes.data)
    _call(family[0], (*shape, int(losses), family[1], *pointers))
