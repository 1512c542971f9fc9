"""Rotations and reflections of the coordinate pairs (0, 1), (2, 3), …

Vectors are (..., dim) and angles (..., dim/2). A pair is also read as one complex number.
"""

import torch
from torch import Tensor

from rootward.geometry.hyperboloid import ROOT_FLOOR, inner


def unzip(x: Tensor) -> tuple[Tensor, Tensor]:
    return x[..., 0::2], x[..., 1::2]


def zip_pairs(real: Tensor, imaginary: Tensor) -> Tensor:
    return torch.stack((real, imaginary), -1).flatten(-2)


def moduli(x: Tensor) -> Tensor:
    real, imaginary = unzip(x)
    return (real.square() + imaginary.square() + ROOT_FLOOR).sqrt()


def multiply(x: Tensor, real: Tensor, imaginary: Tensor) -> Tensor:
    a, b = unzip(x)
    return zip_pairs(a * real - b * imaginary, a * imaginary + b * real)


def rotate(x: Tensor, angle: Tensor) -> Tensor:
    """[[cos θ, −sin θ], [sin θ, cos θ]] on each pair."""
    return multiply(x, angle.cos(), angle.sin())


def reflect(x: Tensor, angle: Tensor) -> Tensor:
    """[[cos φ, sin φ], [sin φ, −cos φ]] on each pair."""
    (a, b), cos, sin = unzip(x), angle.cos(), angle.sin()
    return zip_pairs(a * cos + b * sin, a * sin - b * cos)


def attention_share(difference: Tensor, attention: Tensor) -> Tensor:
    """α = sigmoid(⟨attention, Rot x − Ref x⟩ / √dim)"""
    return (inner(attention, difference) * float(difference.shape[-1] ** -0.5)).sigmoid()


def attend(x: Tensor, rotation: Tensor, reflection: Tensor, attention: Tensor) -> Tensor:
    """α·Rot x + (1 − α)·Ref x"""
    reflected = reflect(x, reflection)
    difference = rotate(x, rotation) - reflected
    return reflected + attention_share(difference, attention) * difference
