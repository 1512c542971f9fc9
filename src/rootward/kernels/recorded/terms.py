"""Terms: the per-coordinate formulas that a comparison sums, with their gradients.

A query or a candidate has one or two *planes*: vectors that are read side by side, such as a point
and its scale, or a sine and a cosine. Each formula sees the pairs q = (q₀, q₁) and t = (t₀, t₁):

    add(total, q, t)          → total + term
    backward(w, q, t, dq, dt) → (dq + w·∂term/∂q, dt + w·∂term/∂t)
"""

from collections.abc import Callable
from typing import NamedTuple

from rootward.geometry.hyperboloid import ROOT_FLOOR
from rootward.kernels.recorded.primitives import Lanes, fma, if_less, sqrt, times_sign

Pair = tuple[Lanes, Lanes]


class Term(NamedTuple):
    add: Callable[[Lanes, Pair, Pair], Lanes]
    backward: Callable[[Lanes, Pair, Pair, Pair, Pair], tuple[Pair, Pair]]
    factor: float = 1.0  # a constant factor of the gradient, which `backward` leaves out
    query_planes: int = 1
    candidate_planes: int = 1
    # The planes are functions of one angle, and the gradient is with respect to that angle. The
    # query's gradient must still be multiplied by q₁.
    angular: bool = False
    # If q₁ is a scale: the same term for a candidate that has been `scaled` already.
    unscaled: "Term | None" = None


def scaled(q: Pair, t: Pair) -> Pair:
    """The CPU reuses this for several queries. It is subtracted, and so is never fused."""
    return q[1] * t[0], t[1]


def _product(total: Lanes, q: Pair, t: Pair) -> Lanes:
    return fma(q[0], t[0], total)


def _product_backward(w: Lanes, q: Pair, t: Pair, dq: Pair, dt: Pair) -> tuple[Pair, Pair]:
    return (fma(w, t[0], dq[0]), dq[1]), (fma(w, q[0], dt[0]), dt[1])


def _through_scale(gradient: Lanes, q: Pair, t: Pair, dq: Pair, dt: Pair) -> tuple[Pair, Pair]:
    """The chain rule through q₀ − q₁·t₀."""
    return (dq[0] + gradient, fma(-gradient, t[0], dq[1])), (fma(-gradient, q[1], dt[0]), dt[1])


def _square(total: Lanes, q: Pair, t: Pair) -> Lanes:
    difference = q[0] - t[0]
    return fma(difference, difference, total)


def _square_backward(w: Lanes, q: Pair, t: Pair, dq: Pair, dt: Pair) -> tuple[Pair, Pair]:
    difference = t[0] - q[0]
    return (fma(-w, difference, dq[0]), dq[1]), (fma(w, difference, dt[0]), dt[1])


def _scaled_square(total: Lanes, q: Pair, t: Pair) -> Lanes:
    return _square(total, q, scaled(q, t))


def _scaled_square_backward(w: Lanes, q: Pair, t: Pair, dq: Pair, dt: Pair) -> tuple[Pair, Pair]:
    return _through_scale(w * fma(-q[1], t[0], q[0]), q, t, dq, dt)


def _absolute_gradient(w: Lanes, difference: Lanes) -> Lanes:
    return if_less(0.0, abs(difference), times_sign(w, difference), 0.0)


def _absolute(total: Lanes, q: Pair, t: Pair) -> Lanes:
    return total + abs(q[0] - t[0])


def _absolute_backward(w: Lanes, q: Pair, t: Pair, dq: Pair, dt: Pair) -> tuple[Pair, Pair]:
    gradient = _absolute_gradient(w, q[0] - t[0])
    return (dq[0] + gradient, dq[1]), (dt[0] - gradient, dt[1])


def _scaled_absolute(total: Lanes, q: Pair, t: Pair) -> Lanes:
    return _absolute(total, q, scaled(q, t))


def _scaled_absolute_backward(w: Lanes, q: Pair, t: Pair, dq: Pair, dt: Pair) -> tuple[Pair, Pair]:
    return _through_scale(_absolute_gradient(w, q[0] - scaled(q, t)[0]), q, t, dq, dt)


def _complex_difference(q: Pair, t: Pair) -> tuple[Lanes, Lanes, Lanes]:
    real, imaginary = q[0] - t[0], q[1] - t[1]
    return real, imaginary, sqrt(fma(real, real, fma(imaginary, imaginary, ROOT_FLOOR)))


def _complex(total: Lanes, q: Pair, t: Pair) -> Lanes:
    return total + _complex_difference(q, t)[2]


def _complex_backward(w: Lanes, q: Pair, t: Pair, dq: Pair, dt: Pair) -> tuple[Pair, Pair]:
    real, imaginary, modulus = _complex_difference(q, t)
    gradient = w / modulus
    return (
        (fma(gradient, real, dq[0]), fma(gradient, imaginary, dq[1])),
        (fma(-gradient, real, dt[0]), fma(-gradient, imaginary, dt[1])),
    )


# With x = q/2 and y = t/2:  sin(x − y) = cos x·(tan x·cos y − sin y). The query's planes are tan x
# and |cos x|, and the candidate's are sin y and cos y.


def _phase(total: Lanes, q: Pair, t: Pair) -> Lanes:
    return fma(q[1], abs(fma(q[0], t[1], -t[0])), total)


def _phase_backward(w: Lanes, q: Pair, t: Pair, dq: Pair, dt: Pair) -> tuple[Pair, Pair]:
    # cos(x − y) = cos x·(tan x·sin y + cos y). At the kink this is a one-sided derivative.
    gradient = w * times_sign(fma(q[0], t[0], t[1]), fma(q[0], t[1], -t[0]))
    return (dq[0] + gradient, dq[1]), (fma(-gradient, q[1], dt[0]), dt[1])


PRODUCT = Term(_product, _product_backward)
SQUARE = Term(_square, _square_backward, factor=2.0)
SCALED_SQUARE = Term(
    _scaled_square, _scaled_square_backward, factor=2.0, query_planes=2, unscaled=SQUARE
)
ABSOLUTE = Term(_absolute, _absolute_backward)
SCALED_ABSOLUTE = Term(
    _scaled_absolute, _scaled_absolute_backward, query_planes=2, unscaled=ABSOLUTE
)
COMPLEX = Term(_complex, _complex_backward, query_planes=2, candidate_planes=2)
PHASE = Term(_phase, _phase_backward, factor=0.5, query_planes=2, candidate_planes=2, angular=True)
