"""Links: the formulas that turn a pair's sums of terms into its comparison, with derivatives.

    link(sums, query, norms, lifted) → (value, ∂/∂sums, ∂/∂query, ∂/∂‖t‖)

`sums` are two sums over coordinates, `query` is four numbers of the query, `norms` are ‖t‖ and
1/‖t‖, and `lifted` is from `lift`. The compiler drops whatever a kernel does not use.
"""

from collections.abc import Callable
from typing import NamedTuple

from rootward.geometry.hyperboloid import MAX_GAP, MAX_RADIUS, MIN_GAP, ROOT_FLOOR
from rootward.kernels.recorded.primitives import (
    Lanes,
    at_least,
    at_most,
    expm1,
    fma,
    if_less,
    log1p,
    saved,
    spread,
    sqrt,
)

Two = tuple[Lanes, Lanes]
Four = tuple[Lanes, Lanes, Lanes, Lanes]
Linked = tuple[Lanes, Two, Four, Lanes]


class Link(NamedTuple):
    formula: Callable[[Two, Four, Two, Four], Linked]
    sums: int = 1
    hyperbolic: bool = False
    saved: int = 0  # how many values the formula marks as `saved`


def _of_one_sum(value: Lanes, derivative: Lanes) -> Linked:
    zero = spread(0.0)
    return value, (derivative, zero), (zero, zero, zero, zero), zero


def _identity(sums: Two, query: Four, norms: Two, lifted: Four) -> Linked:
    return _of_one_sum(sums[0], spread(1.0))


def _root(sums: Two, query: Four, norms: Two, lifted: Four) -> Linked:
    root = sqrt(sums[0] + ROOT_FLOOR)
    return _of_one_sum(root, 0.5 / root)


def lift(root_c: Lanes, norm: Lanes, inverse_norm: Lanes) -> Four:
    """exp₀(t) = (stretch·t, height). Returns these two, and their derivatives by √c‖t‖."""
    radius = (root_c + root_c) * norm
    grown = expm1(at_most(radius, MAX_RADIUS))
    shrunk = grown / (grown + 1.0)  # 1 − e^(−radius)
    sinh, height = 0.5 * (grown + shrunk), 0.5 * grown * shrunk
    inside = if_less(radius, MAX_RADIUS, 2.0, 0.0)
    return sinh * inverse_norm, height, inside * (height + 1.0) * inverse_norm, inside * sinh


def _squared_distance(gap: Lanes, root_c: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """(arcosh(1 + gap) / √c)², and its derivatives by the gap and by √c."""
    held = at_most(at_least(gap, MIN_GAP), MAX_GAP)
    sinh = sqrt(held * (held + 2.0))
    inverse = 1.0 / root_c
    distance = log1p(held + sinh) * inverse
    d_gap = saved(if_less(MIN_GAP, gap, 2.0 * inverse * distance / sinh, 0.0))
    value = saved(distance * distance)
    return value, d_gap, -2.0 * inverse * value


def _hyperbolic(sums: Two, query: Four, norms: Two, lifted: Four) -> Linked:
    """sums = (⟨q, t⟩,) and query = (q's height, √c)."""
    product, (q_height, root_c, _, _) = sums[0], query
    (norm, inverse_norm), (stretch, height, stretch_derivative, height_derivative) = norms, lifted
    q_time = q_height + 1.0
    value, d_gap, d_root_c = _squared_distance(
        fma(-stretch, product, fma(q_time, height, q_height)), root_c
    )
    d_radius = d_gap * (q_time * height_derivative - product * stretch_derivative)
    d_product, zero = -d_gap * stretch, spread(0.0)
    d_query = d_gap * (height + 1.0), d_root_c + d_radius * norm, zero, zero
    return value, (d_product, zero), d_query, d_radius * root_c - d_product * product * inverse_norm


def _shifted(sums: Two, query: Four, norms: Two, lifted: Four) -> Linked:
    """sums = (⟨q, t⟩, ⟨s, t⟩) and query = (q's height, √c, s's height, ⟨q, s⟩), for a shift s."""
    q_height, root_c, s_height, q_dot_s = query
    (norm, inverse_norm), (stretch, height, stretch_derivative, height_derivative) = norms, lifted
    # With T = exp₀(t): T ⊕ s = (s + along·T, moved_height), as in `mobius_add`.
    q_dot_t, s_dot_t = stretch * sums[0], stretch * sums[1]
    q_time, s_time, share = q_height + 1.0, s_height + 1.0, 1.0 / (height + 2.0)
    along = s_time + s_dot_t * share
    moved_height = s_height + s_time * height + s_dot_t
    value, d_gap, d_root_c = _squared_distance(
        q_height + q_time * moved_height - q_dot_s - along * q_dot_t, root_c
    )
    d_q_dot_t, d_s_dot_t = -d_gap * along, d_gap * (q_time - q_dot_t * share)
    d_height = d_gap * (q_time * s_time + q_dot_t * s_dot_t * share * share)
    d_stretch = d_q_dot_t * sums[0] + d_s_dot_t * sums[1]
    d_radius = d_height * height_derivative + d_stretch * stretch_derivative
    d_query = (
        d_gap * (moved_height + 1.0),
        d_root_c + d_radius * norm,
        d_gap * (q_time * (height + 1.0) - q_dot_t),
        -d_gap,
    )
    d_norm = d_radius * root_c - d_stretch * stretch * inverse_norm
    return value, (d_q_dot_t * stretch, d_s_dot_t * stretch), d_query, d_norm


IDENTITY = Link(_identity)
ROOT = Link(_root)
HYPERBOLIC = Link(_hyperbolic, hyperbolic=True, saved=2)
SHIFTED_HYPERBOLIC = Link(_shifted, sums=2, hyperbolic=True, saved=2)
