"""exp, log and sin on lanes, by polynomials, to an error below 1e-6. NaN stays NaN."""

import math
from collections.abc import Callable

from numba.extending import overload

from rootward.kernels.cpu.lanes import (
    exponent_as_low_bits,
    low_bit_as_sign,
    low_bits_as_exponent,
    vectors_of,
)
from rootward.kernels.recorded import primitives
from rootward.kernels.recorded.primitives import Lanes, at_least, fma, if_less, inline, times_sign

# These formulas are long chains, so it takes several registers to keep the processor busy.
WIDE = 32
_in_every_lane, repeat, load = vectors_of(WIDE)

_LN2 = math.log(2)
_LN2_HIGH = 0.693359375  # short enough that k times it is exact
_PI_HIGH = 3.140625
_ROOT2 = math.sqrt(2)
_ROUND = 1.5 * 2**23 + 127  # adding it leaves round(x) + 127 in the lowest bits
# exp is 0 below this. The products of what is left stay clear of subnormals, which are slow.
_EXP_FLOOR = -30.0


def _compiled_as(primitive: Callable[..., Lanes]) -> Callable[[Callable[..., Lanes]], None]:
    def register(function: Callable[..., Lanes]) -> None:
        options = {"forceinline": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        overload(primitive, jit_options=options, strict=False)(lambda *_: function)

    return register


@_compiled_as(primitives.spread)
def _spread(number: float) -> Lanes:
    return _in_every_lane(number)


@inline
def _split_exp(x: Lanes) -> tuple[Lanes, Lanes]:
    """(2ᵏ, eʳ − 1), where x = k·ln 2 + r and |r| ≤ ln 2 / 2."""
    rounded = fma(x, 1 / _LN2, _ROUND)
    k = rounded - _ROUND
    r = fma(k, _LN2_HIGH - _LN2, fma(k, -_LN2_HIGH, x))
    series = 1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040)))))
    return low_bits_as_exponent(rounded), fma(r * r, series, r)


@inline
def exp(x: Lanes) -> Lanes:
    """For x ≤ 80."""
    power, rest = _split_exp(at_least(x, _EXP_FLOOR))
    return if_less(x, _EXP_FLOOR, 0.0, fma(power, rest, power))


@_compiled_as(primitives.expm1)
def _expm1(x: Lanes) -> Lanes:
    power, rest = _split_exp(x)
    return fma(power, rest, power - 1.0)


@_compiled_as(primitives.log1p)
def _log1p(x: Lanes) -> Lanes:
    """k·ln 2 + 2·artanh(s), where s = (1 + x − 2ᵏ) / (1 + x + 2ᵏ) and |s| < 0.18."""
    exponent = exponent_as_low_bits(fma(x, _ROOT2, _ROOT2))
    power = low_bits_as_exponent(exponent)
    s = (x + (1.0 - power)) / (x + (1.0 + power))
    s2 = s * s
    series = 2.0 + s2 * (2 / 3 + s2 * (2 / 5 + s2 * (2 / 7)))
    return fma(exponent - (2.0**23 + 127), _LN2, s * series)


@inline
def sine(x: Lanes, half_turns: float) -> Lanes:
    """sin(x + half_turns·π) = ±sin r, where x + half_turns·π = k·π + r and |r| ≤ π/2."""
    rounded = fma(x, 1 / math.pi, half_turns) + (_ROUND + 1)
    k = rounded - (_ROUND + 1) - half_turns
    r = fma(k, _PI_HIGH - math.pi, fma(k, -_PI_HIGH, x))
    r2 = r * r
    series = -1 / 6 + r2 * (1 / 120 + r2 * (-1 / 5040 + r2 * (1 / 362880 - r2 * (1 / 39916800))))
    return times_sign(fma(r * r2, series, r), low_bit_as_sign(rounded))
