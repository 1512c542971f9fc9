"""Each operation that a model may use, with its gradient, against PyTorch in float64."""

import numpy as np
import pytest
import torch
from torch.nn.functional import softplus
from torch.testing import assert_close

from rootward.geometry.givens import unzip, zip_pairs
from rootward.kernels.cpu.tape.program import Program, Store
from rootward.kernels.cpu.tape.symbols import gradients, load

FUNCTIONS = {
    "arithmetic": lambda x: (2 - x) * x / (3 + x.square()) + 1 / (x.abs() + 1) - (-x),
    "sqrt and log1p": lambda x: x.abs().sqrt() + (x * x * x * x).log1p(),
    "exp": lambda x: x.exp() + (x / 2).expm1() + x.sinh(),
    "sin and cos": lambda x: (x * 8).sin() + 3 * (x * 0.5).cos(),
    "sigmoid and softplus": lambda x: (x * 16).sigmoid() + softplus(x * 16),
    "clamps": lambda x: x.clamp_min(-0.5).clamp_max(x.sum(-1, keepdim=True)),
    "sums": lambda x: x * (x * x).sum(-1, keepdim=True) + torch.ones_like(x).sum(-1, keepdim=True),
    "pairs": lambda x: zip_pairs(unzip(x.sin())[1] * 2, unzip(x)[0].square()),
}


def run(function, values, slopes):
    x, width = load(0, values.shape[1]), values.shape[1]
    y = function(x)
    slope = gradients([(y, load(1, width))])[x]
    rows, outputs = np.arange(len(values)), np.empty((2, *values.shape), np.float32)
    program = Program([Store(y, 0, 0, width), Store(slope, 1, 0, width)])
    program([(values.numpy(), rows), (slopes.numpy(), rows)], list(outputs))
    return torch.from_numpy(outputs).double()


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("shape", [(1, 2), (77, 6), (45, 34), (3, 1030)])
def test_values_and_gradients(name, shape):
    torch.manual_seed(0)
    values, slopes = torch.randn(shape) * 3, torch.randn(shape)
    exact = values.double().requires_grad_()
    expected = FUNCTIONS[name](exact)
    expected.backward(slopes.double())
    got = run(FUNCTIONS[name], values, slopes)
    assert_close(got[0], expected.detach(), rtol=2e-5, atol=2e-5)
    assert_close(got[1], exact.grad, rtol=2e-4, atol=1e-5 * float(exact.grad.abs().max()))


@pytest.mark.parametrize("name", ["expm1", "log1p", "sin", "sinh"])
def test_small_values_keep_their_digits(name):
    values = torch.logspace(-15, 0, 64).view(8, 8)
    got = run(lambda x: getattr(x, name)(), values, values)[0]
    assert_close(got, getattr(values.double(), name)(), rtol=1e-6, atol=0)


def test_what_cannot_be_recorded_says_so():
    with pytest.raises(NotImplementedError, match="sum"):
        load(0, 4).sum(0, keepdim=True)
    with pytest.raises(ValueError, match="broadcast"):
        load(0, 4) + load(1, 6)
