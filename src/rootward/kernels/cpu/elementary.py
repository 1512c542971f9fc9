"""exp, log and sin on vectors, by polynomials, to an error below 1e-6. NaN stays NaN."""

import math

from rootward.kernels.cpu.values import Operand, Vector, at_least, fma, if_less, spread, times_sign

_LN2 = math.log(2)
_LN2_HIGH = 0.693359375  # short enough that k times it is exact
_PI_HIGH = 3.140625
_ROOT2 = math.sqrt(2)
_ROUND = 1.5 * 2**23 + 127  # adding it leaves round(x) + 127 in the lowest bits
# exp is 0 below this. The products of what is left stay clear of subnormals, which are slow.
_EXP_FLOOR = -30.0


def _polynomial(x: Vector, *coefficients: float) -> Operand:
    """c₀ + c₁·x + c₂·x² + …"""
    first, *rest = coefficients
    return fma(x, _polynomial(x, *rest), first) if rest else first


def _split_exp(x: Vector) -> tuple[Vector, Vector]:
    """(2ᵏ, eʳ − 1), where x = k·ln 2 + r and |r| ≤ ln 2 / 2."""
    rounded = fma(x, 1 / _LN2, _ROUND)
    k = rounded - _ROUND
    r = fma(k, _LN2_HIGH - _LN2, fma(k, -_LN2_HIGH, x))
    series = _polynomial(r, 1 / 2, 1 / 6, 1 / 24, 1 / 120, 1 / 720, 1 / 5040)
    return rounded.bitwise("shl", 23), fma(r * r, series, r)


def exp(x: Vector) -> Vector:
    """For x ≤ 80."""
    power, rest = _split_exp(at_least(x, _EXP_FLOOR))
    return if_less(x, _EXP_FLOOR, 0.0, fma(power, rest, power))


def expm1(x: Vector) -> Vector:
    """For |x| ≤ 80."""
    power, rest = _split_exp(x)
    return fma(power, rest, power - 1.0)


def log1p(x: Vector) -> Vector:
    """k·ln 2 + 2·artanh(s), where s = (1 + x − 2ᵏ) / (1 + x + 2ᵏ) and |s| < 0.18."""
    # The exponent's bits go to the lowest places of 2²³, which gives 2²³ + 127 + k.
    exponent = fma(x, _ROOT2, _ROOT2).bitwise("lshr", 23).bitwise("or", 0x4B000000)
    power = exponent.bitwise("shl", 23)
    s = (x + (1.0 - power)) / (x + (1.0 + power))
    series = _polynomial(s * s, 2.0, 2 / 3, 2 / 5, 2 / 7)
    return fma(exponent - (2.0**23 + 127), _LN2, s * series)


# The coefficients from here on minimise the largest error over their range.


def fading_exp(x: Vector, rate: Operand = 1.0) -> Vector:
    """exp(rate·x), for rate·x ≤ 0. It is cheaper than `exp`, and as precise beside 1."""
    power = x * (rate * (1 / _LN2))  # exp(rate·x) = 2ᵏ·2ᶠ, where k + f is this and |f| ≤ 1/2
    rounded = power + _ROUND
    coefficients = 1.0, 0.693146978, 0.240222421, 0.0555073374, 0.00967151265, 0.00132647271
    value = rounded.bitwise("shl", 23) * _polynomial(power - (rounded - _ROUND), *coefficients)
    return if_less(power, _EXP_FLOOR / _LN2, 0.0, value)


def log1p_of_fraction(x: Vector) -> Vector:
    """For x from 0 to 1, to a relative error of 1.3e-6."""
    low = 0.999998732, -0.499869656, 0.331094487, -0.235038591
    return x * _polynomial(x, *low, 0.149223851, -0.0664017787, 0.0141410167)


def _split_angle(x: Vector) -> tuple[Vector, Vector]:
    """(r, ±0), where x = k·π + r and |r| ≤ π/2. The zero is negative for an odd k.

    LLVM computes this once for the sine and the cosine of one angle.
    """
    rounded = fma(x, 1 / math.pi, _ROUND + 1)
    k = rounded - (_ROUND + 1)
    return fma(k, _PI_HIGH - math.pi, fma(k, -_PI_HIGH, x)), rounded.bitwise("shl", 31)


def sine(x: Vector) -> Vector:
    r, sign = _split_angle(x)
    series = _polynomial(r * r, -0.166666595, 0.00833306521, -0.000198095215, 2.60559023e-06)
    return times_sign(fma(r * (r * r), series, r), sign)


def with_sign_of_sine(x: Vector) -> Vector:
    """A number with the sign of sin x."""
    return times_sign(*_split_angle(x))


def cosine(x: Vector) -> Vector:
    r, sign = _split_angle(x)
    series = _polynomial(r * r, 1.0, -0.49999932, 0.0416639794, -0.00138558449, 2.31924019e-05)
    return times_sign(spread(series, x.lanes), sign)
