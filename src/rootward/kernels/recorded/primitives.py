"""The operations, beyond arithmetic and `abs`, in which terms and links are written.

They record symbols, from which each device writes its code.
"""

from typing import Any

from rootward.kernels.recorded.symbols import Op, constant, lanewise

# For annotations: a symbol, or a number that is broadcast to one.
Lanes = Any


def spread(number: float) -> Lanes:
    """The number, broadcast to every lane."""
    return constant(number)


def fma(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """a·b + c, in the form that becomes a fused multiply-add."""
    return a * b + c


def if_less(a: Lanes, b: Lanes, x: Lanes, y: Lanes) -> Lanes:
    """x if a < b else y"""
    return lanewise(Op.IF_LESS, a, b, x, y)


def times_sign(x: Lanes, y: Lanes) -> Lanes:
    """x, negated where y's sign bit is set."""
    return lanewise(Op.TIMES_SIGN, x, y)


def saved(x: Lanes) -> Lanes:
    """x, which the CPU's forward pass saves for the backward pass, since it is slow to compute."""
    return lanewise(Op.SAVED, x)


def sqrt(x: Lanes) -> Lanes:
    return x.sqrt()


def expm1(x: Lanes) -> Lanes:
    """For |x| ≤ 80."""
    return x.expm1()


def log1p(x: Lanes) -> Lanes:
    """For x ≥ 0."""
    return x.log1p()


def at_least(x: Lanes, floor: Lanes) -> Lanes:
    return if_less(x, floor, floor, x)


def at_most(x: Lanes, ceiling: Lanes) -> Lanes:
    return if_less(ceiling, x, ceiling, x)
