"""Bounds on a score from sums in 16-bit integers, stated once for each comparison.

They bound the float32 score that `tiling` computes, with all its rounding. They are formulas of
symbols, which read the encoded query, the encoded candidate and the integer sums. Where a number is
too large for them to hold, they give NaN, which decides nothing.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

from rootward.geometry.hyperboloid import MIN_GAP, ROOT_FLOOR, inner, length
from rootward.kernels.cpu import integers
from rootward.kernels.cpu.integers import IntegerTerm
from rootward.kernels.recorded import links, terms
from rootward.kernels.recorded.plans import Plan
from rootward.kernels.recorded.primitives import Lanes, at_least, at_most, if_less, times_sign
from rootward.kernels.recorded.symbols import Symbol, constant, load

QUERY, CANDIDATE, SUMS, OTHERS = range(4)  # the sources of the loads
# The score to compare with, and the range of the biases in a chunk of candidates.
TARGET, LOWEST_BIAS, HIGHEST_BIAS = (load(OTHERS, 1, column) for column in range(3))

_NORM = 32000.0  # vectors are scaled to this length, so their inner product fits 32 bits
_LARGEST = 1e9  # products of three such numbers are far from overflow
_ROUNDING = 4e-6  # the relative error of 64 float32 operations
_MOST_TERMS = 8  # adding more would take more than those
_UNDERFLOW = 1e-20


class IntegerSum(NamedTuple):
    """Σ term(round(query), round(candidate))"""

    term: IntegerTerm
    query: Symbol
    candidate: Symbol


class Bounds(NamedTuple):
    """A candidate scores above the target if low > ceiling, and below it if high < floor.

    `low` and `high` are computed for each pair. `floor` and `ceiling` are computed only for each
    target and chunk of candidates, so they can afford to invert a link.
    """

    sums: list[IntegerSum]
    low: Symbol
    high: Symbol
    floor: Symbol
    ceiling: Symbol
    # A number that many queries share. What depends only on it and the candidate is reused.
    shared: Symbol = constant(0)


class _Estimate(NamedTuple):
    """A number lies within value ± error."""

    value: Lanes
    error: Lanes


def bounds_of(plans: Sequence[Plan]) -> Bounds | None:
    """None if one of the comparisons has no bound."""
    if [plan.link for plan in plans] == [links.HYPERBOLIC]:
        return _hyperbolic(plans[0])
    if len(plans) <= _MOST_TERMS and all(p.term in _TERMS and p.link in _LINKS for p in plans):
        return _weighted_sum(plans)
    return None


def _checked(x: Lanes, lowest: float = -_LARGEST, highest: float = _LARGEST) -> Lanes:
    return if_less(lowest, x, if_less(x, highest, x, math.nan), math.nan)


def _planes(plan: Plan, source: int) -> list[Any]:
    """One side's first two planes, without their padding."""
    first = plan.query_planes[0] if source == QUERY else plan.candidate_planes
    return [load(source, plan.width, first + plane * plan.dim) for plane in (0, 1)]


def _query_numbers(plan: Plan) -> list[Symbol]:
    """The weight, the bias, and the link's first two numbers."""
    return [load(QUERY, 1, plan.query_numbers + place) for place in range(4)]


def _add_sum(sums: list[IntegerSum], term: IntegerTerm, query: Any, candidate: Any) -> Symbol:
    sums.append(IntegerSum(term, query, candidate))
    return load(SUMS, 1, len(sums) - 1)


def _sum_rounding(width: int) -> float:
    """The relative error of two float32 sums of that many terms, and of a few more operations."""
    return width * 2.0**-23 + _ROUNDING


def _cosine(sums: list[IntegerSum], a: Any, t: Any) -> _Estimate:
    """_NORM² · ⟨a, t⟩ / (‖a‖·‖t‖). Rounding to integers moves each vector by at most √n / 2."""
    scaled = (x * (_NORM / length(x)) for x in (a, t))
    error = _NORM * a.width**0.5 + a.width / 4 + _NORM**2 * _sum_rounding(a.width)
    return _Estimate(_add_sum(sums, integers.PRODUCT, *scaled), 1.01 * error)


def _inner(sums: list[IntegerSum], a: Any, t: Any, factor: float = 1.0) -> _Estimate:
    """factor · ⟨a, t⟩"""
    cosine = _cosine(sums, a, t)
    scale = (_checked(length(a)) * (factor / _NORM**2)) * _checked(length(t))
    return _Estimate(cosine.value * scale, math.copysign(cosine.error, factor) * scale)


def _product(sums: list[IntegerSum], q: list[Any], t: list[Any]) -> _Estimate:
    return _inner(sums, q[0], t[0])


def _squared_distance(a: Any, product: _Estimate, of_candidate: _Estimate) -> _Estimate:
    """‖a − x‖² = ‖a‖² − 2⟨a, x⟩ + ‖x‖², from the last two terms. It is at most 2(‖a‖² + ‖x‖²)."""
    of_query, rounding = _checked(inner(a, a)), 4 * _sum_rounding(a.width)
    errors = (rounding * of_query + 2 * ROOT_FLOOR) + (
        rounding * of_candidate.value + (1 + rounding) * of_candidate.error
    )
    return _Estimate(of_query + of_candidate.value + product.value, errors + product.error)


def _square(sums: list[IntegerSum], q: list[Any], t: list[Any]) -> _Estimate:
    of_candidate = _Estimate(_checked(inner(t[0], t[0])), 0.0)
    return _squared_distance(q[0], _inner(sums, q[0], t[0], -2.0), of_candidate)


def _scaled_square(sums: list[IntegerSum], q: list[Any], t: list[Any]) -> _Estimate:
    """‖b∘t‖² = ⟨b², t²⟩. Queries of one relation have the same b, and so share this sum."""
    (a, b), x = q, t[0]
    return _squared_distance(a, _inner(sums, a * b, x, -2.0), _inner(sums, b * b, x * x))


def _angle(sine: Lanes, cosine: Lanes) -> Lanes:
    """atan(sine / cosine) · 2¹⁶/π, with an error below 1.2e-5 radians."""
    u = (abs(sine) - abs(cosine)) / (abs(sine) + abs(cosine))  # tan(|angle| − π/4)
    coefficients = 0.0208351, -0.0851330, 0.1801410, -0.3302995, 0.9998660
    series = reduce(lambda total, c: total * (u * u) + c, coefficients)  # Hastings's, for atan
    return times_sign(u * series + math.pi / 4, sine * cosine) * (2**16 / math.pi)


def _on_circle(sine: Lanes, cosine: Lanes) -> Lanes:
    """0, or NaN if these are not the sine and cosine of one angle, as when that is huge."""
    deviation = abs(sine * sine + cosine * cosine - 1).sum(-1, keepdim=True)
    return if_less(deviation, min(1e-5 * sine.width, 0.5), 0.0, math.nan)


def _phase(sums: list[IntegerSum], q: list[Any], t: list[Any]) -> _Estimate:
    """The planes are of half angles: the query's tangent and |cosine|, and a sine and cosine."""
    q, width = [q[0] * q[1], q[1]], q[0].width
    total = _add_sum(sums, integers.PHASE, _angle(*q) + 2**15, _angle(*t))
    padded = integers.padded_width(integers.PHASE, width)
    dropped = padded // 3 * 2**16 - (padded - width) * integers.PHASE_OF_PADDING
    offset = dropped / integers.PHASE_SCALE - width * integers.PHASE_OFFSET
    # For each side, 1.2e-5 is from `_angle`, π/2¹⁷ from rounding it, and 1e-5 from `_on_circle`.
    error = width * (integers.PHASE_ERROR + 1e-4 + _sum_rounding(width))
    value = total * (1 / integers.PHASE_SCALE) + offset
    return _Estimate(value, error + _on_circle(*q) + _on_circle(*t))


def _root(square: _Estimate) -> _Estimate:
    """|√(x + δ) − √x| ≤ |δ| / √x"""
    root = at_least(square.value, square.error).sqrt()
    return _Estimate(root, square.error / root)


_TERMS = {
    terms.PRODUCT: _product,
    terms.SQUARE: _square,
    terms.SCALED_SQUARE: _scaled_square,
    terms.PHASE: _phase,
}
_LINKS: dict[links.Link, Callable[[_Estimate], _Estimate]] = {
    links.IDENTITY: lambda total: total,
    links.ROOT: _root,
}


def _slack(*added: Symbol) -> Lanes:
    """The most that rounding can change a sum of these numbers."""
    return _ROUNDING * sum(map(abs, added)) + _UNDERFLOW


def _weighted_sum(plans: Sequence[Plan]) -> Bounds:
    """Compares the candidate's bias + Σ weight · comparison with the target − the query's bias."""
    sums: list[IntegerSum] = []
    value = _checked(load(CANDIDATE, 1, plans[0].candidate_numbers))
    error = _slack(value)
    for plan in plans:
        total = _TERMS[plan.term](sums, _planes(plan, QUERY), _planes(plan, CANDIDATE))
        comparison, weight = _LINKS[plan.link](total), _checked(_query_numbers(plan)[0])
        value, error = weight * comparison.value + value, abs(weight) * comparison.error + error
    bias = _checked(_query_numbers(plans[0])[1])
    limit, slack = TARGET - bias, _slack(TARGET, bias)
    return Bounds(sums, value - error, value + error, limit - slack, limit + slack)


def _hyperbolic(plan: Plan) -> Bounds:
    """Skips the logarithm: a score is above the target just where its gap is below a limit.

        score = biases + weight · (arcosh(1 + gap) / √c)², with a negative weight
        gap = q's height + (1 + q's height) · t's height − sinh(t's radius) · ⟨q, t⟩ / ‖t‖

    The limit depends on the candidate's bias, so it is taken for the two ends of a chunk's biases.
    What is compared is (q's height − gap) / unit, in which the integer sum has no query's factor.
    """
    sums: list[IntegerSum] = []
    weight, bias, q_height, root_c = _query_numbers(plan)
    q, norm = _planes(plan, QUERY)[0], load(CANDIDATE, 1, plan.candidate_numbers + 1)
    cosine, unit = _cosine(sums, q, _planes(plan, CANDIDATE)[0]), _checked(length(q)) / _NORM**2
    sinh, height, _, _ = links.lift(root_c, _checked(norm), 1.0)
    value = cosine.value * sinh + (-(_checked(q_height) + 1) / unit) * height
    steepness = _checked(-weight, 1 / _LARGEST) / _checked(root_c, 1 / _LARGEST).square()

    def gap_at(candidate_bias: Symbol, side: int) -> Lanes:
        """The gap at which the score is the target, made a little larger or smaller."""
        biases = _checked(bias), _checked(candidate_bias)
        room = biases[0] + biases[1] - TARGET + side * _slack(TARGET, *biases)
        distance = at_least(room / steepness, 0.0).sqrt() * (1 + side * 5 * _ROUNDING)
        grown = at_most(distance, 36.0).expm1()  # no gap of checked numbers reaches cosh 36
        return 0.5 * grown * grown / (grown + 1.0)  # cosh(distance) − 1

    def limit(gap: Lanes, side: int) -> Lanes:
        return (q_height - gap - side * _ROUNDING * (abs(q_height) + gap)) / unit

    near, far = gap_at(LOWEST_BIAS, -1), gap_at(HIGHEST_BIAS, 1)
    ceiling = if_less(2 * MIN_GAP, near, limit(near, -1), math.nan)  # smaller gaps score alike
    low, high = -cosine.error * sinh + value, cosine.error * sinh + value
    return Bounds(sums, low, high, limit(far, 1), ceiling, shared=root_c)
