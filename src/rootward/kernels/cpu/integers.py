"""Sums over coordinates in 16-bit integers, which fit twice as many to a register as floats do.

Each 32-bit lane of a `Vector` holds two neighbouring coordinates of one pair, or that pair's total.
The code is plain LLVM IR, in the forms that become `pmaddwd` and `pmulhw` on x86.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

from rootward.kernels.cpu.lanes import WIDE, WIDTH
from rootward.kernels.cpu.values import Vector, compute

# |sin(x/2)| ≈ z / PHASE_SCALE − PHASE_OFFSET, where z is from `_phase`. This is the minimax fit of
# an even quartic to a cosine, and its error is below PHASE_ERROR for each of the 65,536 angles.
_PHASE_CENTRE = 44700
PHASE_SCALE, PHASE_OFFSET, PHASE_ERROR = 18276.663, 0.66876, 6.5e-4
PHASE_OF_PADDING = _PHASE_CENTRE**2 >> 16  # z where both sides are 0


class IntegerTerm(NamedTuple):
    # add(total, q, t) adds the terms of `steps` vectors of each side to the 32-bit totals.
    add: Callable[[Vector, Sequence[Vector], Sequence[Vector]], Vector]
    steps: int
    # A register tile, in queries and candidates. The sizes are those that were fastest on AVX2.
    rows: int
    lanes: int


class _Shorts(NamedTuple):
    """Lanes of 16-bit integers, whose sums and differences wrap around."""

    name: str
    lanes: int

    @classmethod
    def of(cls, pairs: Vector) -> "_Shorts":
        lanes = 2 * pairs.lanes
        return cls(compute(f"bitcast {pairs.type} {pairs} to <{lanes} x i16>"), lanes)

    def filled(self, value: int) -> "_Shorts":
        return self._replace(name=f"splat (i16 {value})")

    def plus(self, other: "_Shorts") -> "_Shorts":
        return self._replace(name=compute(f"add <{self.lanes} x i16> {self.name}, {other.name}"))

    def minus(self, other: "_Shorts") -> "_Shorts":
        return self._replace(name=compute(f"sub <{self.lanes} x i16> {self.name}, {other.name}"))

    def _times(self, other: "_Shorts", extension: str) -> str:
        short, long = f"<{self.lanes} x i16>", f"<{self.lanes} x i32>"
        x, y = (compute(f"{extension} {short} {side.name} to {long}") for side in (self, other))
        return compute(f"mul {long} {x}, {y}")

    def high_square(self, is_signed: bool) -> "_Shorts":
        """⌊x² / 2¹⁶⌋"""
        square, long = self._times(self, "sext" if is_signed else "zext"), f"<{self.lanes} x i32>"
        high = compute(f"lshr {long} {square}, splat (i32 16)")
        return self._replace(name=compute(f"trunc {long} {high} to <{self.lanes} x i16>"))

    def dot(self, other: "_Shorts") -> Vector:
        """x₀·y₀ + x₁·y₁ for each two neighbouring lanes, as 32-bit integers."""
        products, half = self._times(other, "sext"), self.lanes // 2
        inputs, kind = f"<{self.lanes} x i32> {products}, <{self.lanes} x i32> poison", "x i32>"
        evens, odds = (
            compute(f"shufflevector {inputs}, <{half} {kind} <{', '.join(order)}>")
            for order in ([f"i32 {2 * i + odd}" for i in range(half)] for odd in (0, 1))
        )
        total = compute(f"add <{half} x i32> {evens}, {odds}")
        return Vector(compute(f"bitcast <{half} x i32> {total} to <{half} x float>"), half)


def to_float(totals: Vector) -> Vector:
    kind = f"<{totals.lanes} x i32>"
    integers = compute(f"bitcast {totals.type} {totals} to {kind}")
    return Vector(compute(f"sitofp {kind} {integers} to {totals.type}"), totals.lanes)


def _product(total: Vector, q: Sequence[Vector], t: Sequence[Vector]) -> Vector:
    return total.bitwise("add", _Shorts.of(q[0]).dot(_Shorts.of(t[0])))


def _phase(total: Vector, q: Sequence[Vector], t: Sequence[Vector]) -> Vector:
    """Adds z₁ + z₂ + z₃ − 2¹⁶ for each three coordinates, since that fits 16 bits.

    A full turn is 2¹⁶, so a difference of angles needs no reduction. The query's angles are
    shifted by half a turn, which makes |sin| a cosine.
    """

    def z(a: Vector, b: Vector) -> _Shorts:
        square = _Shorts.of(a).minus(_Shorts.of(b)).high_square(is_signed=True)
        return square.filled(_PHASE_CENTRE).minus(square).high_square(is_signed=False)

    three = reduce(_Shorts.plus, map(z, q, t))
    return total.bitwise("add", three.dot(three.filled(1)))


PRODUCT = IntegerTerm(_product, steps=1, rows=6, lanes=2 * WIDTH)
PHASE = IntegerTerm(_phase, steps=3, rows=1, lanes=WIDE)


def padded_width(term: IntegerTerm, width: int) -> int:
    return width + -width % (2 * term.steps)
