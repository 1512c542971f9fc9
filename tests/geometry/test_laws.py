"""The hyperboloid against the Poincaré ball's own formulas, and the laws of both."""

import pytest
import torch
from torch.testing import assert_close

from rootward.geometry.givens import attend, reflect, rotate
from rootward.geometry.hyperboloid import Point, distance, expmap, inner, mobius_add


def vectors(seed, scale=0.5, dim=6):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(50, dim, generator=generator, dtype=torch.float64) * scale


def to_ball(x):
    """The point on the unit Poincaré ball: √c times its place on the ball of curvature −c."""
    return x.space / (x.height + 2)


def ball_exp(v, c):
    reach = c**0.5 * v.norm(dim=-1, keepdim=True)
    return reach.tanh() * v / reach


def ball_add(x, y, c):
    xy, xx, yy = inner(x, y), inner(x, x), inner(y, y)
    return ((1 + 2 * c * xy + c * yy) * x + (1 - c * xx) * y) / (1 + 2 * c * xy + c * c * xx * yy)


def points(seed, scale=0.5):
    return expmap(vectors(seed, scale), torch.tensor(1.0))


@pytest.mark.parametrize("c", [0.01, 1.0, 2.5])
@pytest.mark.parametrize("scale", [1e-4, 0.5])
def test_it_is_the_poincare_ball(c, scale):
    u, v, root_c = vectors(0, scale), vectors(1, scale), torch.tensor(c, dtype=torch.float64).sqrt()
    x, y, on_ball = expmap(u, root_c), expmap(v, root_c), (ball_exp(u, c), ball_exp(v, c))
    assert_close(to_ball(x) / root_c, on_ball[0])
    assert_close(to_ball(mobius_add(x, y)) / root_c, ball_add(*on_ball, c))
    between = ball_add(-on_ball[0], on_ball[1], c).norm(dim=-1, keepdim=True)
    assert_close(distance(x, y), 2 * (root_c * between).atanh())


def test_addition_stays_on_the_surface_cancels_and_keeps_distances():
    x, y, z = points(0), points(1), points(2)
    moved = mobius_add(x, y)
    assert_close(
        (1 + moved.height) ** 2 - inner(moved.space, moved.space), torch.ones_like(x.height)
    )
    assert_close(mobius_add(Point(-x.space, x.height), moved).space, y.space)
    assert_close(distance(moved, mobius_add(x, z)), distance(y, z))


def test_distance_is_a_metric():
    x, y, z = points(0), points(1), points(2)
    assert_close(distance(x, y), distance(y, x))
    assert (distance(x, z) <= distance(x, y) + distance(y, z)).all()
    assert distance(x, x).max() < 1e-5


def test_float32_keeps_its_digits_near_the_origin():
    u, v, one = vectors(0, 1e-4), vectors(1, 1e-4), torch.tensor(1.0)
    single = distance(expmap(u.float(), one), expmap(v.float(), one))
    assert_close(single.double(), 2 * (u - v).norm(dim=-1, keepdim=True), rtol=1e-4, atol=0)


def test_rotations_compose_and_reflections_undo_themselves():
    x, a, b = vectors(0), vectors(1, 2, 3), vectors(2, 2, 3)
    assert_close(rotate(rotate(x, a), b), rotate(x, a + b))
    assert_close(reflect(reflect(x, a), a), x)
    assert_close(reflect(reflect(x, b), a), rotate(x, a - b))
    assert_close(attend(x, a, b, torch.zeros_like(x)), (rotate(x, a) + reflect(x, b)) / 2)
