"""`exp` and `log1p` as plain arithmetic, which vectorises where the C library's calls do not."""

import math
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

_ROUNDER = 1.5 * 2.0**52  # Adding it rounds to a whole number, which the low bits then hold.
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(21, 0, -2))
_ONE, _ROOT_HALF, _WHOLE = np.array([1.0, math.sqrt(0.5), 2.0**52]).view(np.uint64)
_MANTISSA, _BIAS = np.uint64(52), np.uint64(1023)


def _emit_reinterpret(context: Any, value: Any) -> Any:
    result = numba.uint64 if value == numba.float64 else numba.float64
    return result(value), lambda context, builder, signature, values: builder.bitcast(
        values[0], context.get_value_type(result)
    )


_reinterpret: Any = intrinsic(_emit_reinterpret)  # a float's bits, or the float of some bits

# Sums are never reordered here, since the rounding is the method.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract", "nsz"}, "error_model": "numpy"}
_INLINED: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}
inlined: Any = numba.njit(**_OPTIONS, **_INLINED)


@inlined
def exp(x: float) -> float:
    """To two units in the last place. It levels off beyond ±700, and so never overflows."""
    x = min(max(x, -700.0), 700.0)
    shifted = x * (1 / math.log(2)) + _ROUNDER
    twos = shifted - _ROUNDER
    rest, total = x - twos * _LN2_HIGH - twos * _LN2_LOW, 0.0
    for coefficient in _EXP_SERIES:
        total = total * rest + coefficient
    return total * _reinterpret((_reinterpret(shifted) + _BIAS) << _MANTISSA)


@inlined
def log1p(x: float) -> float:
    """Takes an x of 0 or more, and splits 1 + x into a power of two and a factor near 1."""
    whole = 1.0 + x
    bits = _reinterpret(whole)
    exponent = (bits + (_ONE - _ROOT_HALF)) >> _MANTISSA
    factor = _reinterpret(bits - ((exponent - _BIAS) << _MANTISSA))
    twos = _reinterpret(exponent | _WHOLE) - (2.0**52 + 1023)
    ratio, total = (factor - 1) / (factor + 1), 0.0
    for coefficient in _ATANH_SERIES:
        total = total * (ratio * ratio) + coefficient
    return twos * _LN2_HIGH + (total * ratio + (twos * _LN2_LOW + (x - (whole - 1)) / whole))
