"""Each operation that a model may use, with its gradient, against PyTorch in float64."""

from itertools import product

import pytest
import torch
from helpers import TRITON_DEVICE, needs_triton
from torch.nn.functional import softplus
from torch.testing import assert_close

from rootward.geometry.givens import unzip, zip_pairs
from rootward.kernels.cpu.program import Program
from rootward.kernels.recorded.symbols import Store, gradients, load

FUNCTIONS = {
    "arithmetic": lambda x: (2 - x) * x / (3 + x.square()) + 1 / (x.abs() + 1) - (-x),
    "sqrt and log1p": lambda x: x.abs().sqrt() + (x * x * x * x).log1p(),
    "exp": lambda x: x.exp() + (x / 2).expm1() + x.sinh(),
    "sin and cos": lambda x: (x * 8).sin() + 3 * (x * 0.5).cos(),
    "abs of sin": lambda x: (x * 8).sin().abs(),
    "sigmoid and softplus": lambda x: (x * 16).sigmoid() + softplus(x * 16),
    "clamps": lambda x: x.clamp_min(-0.5).clamp_max(x.sum(-1, keepdim=True)),
    "sums": lambda x: x * (x * x).sum(-1, keepdim=True) + torch.ones_like(x).sum(-1, keepdim=True),
    "pairs": lambda x: zip_pairs(unzip(x.sin())[1] * 2, unzip(x)[0].square()),
    "shifts": lambda x: x * x.sin()[..., 1:][..., :1] + x.cos()[..., :-1].sum(-1, keepdim=True),
    "overlapping loads": lambda x: x * x[..., :1] + x[..., 1:].square().sum(-1, keepdim=True),
}
MOVING_LANES = "sums", "pairs", "shifts", "overlapping loads"  # the others ignore the shape


def on_the_cpu(stores, sources):
    outputs = torch.empty(2, *sources[0].shape)
    Program(stores)([(source, None) for source in sources], list(outputs))
    return outputs


def in_triton(stores, sources):
    from rootward.kernels.cuda.program import Program

    outputs = torch.empty(2, *sources[0].shape, device=TRITON_DEVICE)
    Program(stores)([(source.to(TRITON_DEVICE), None) for source in sources], list(outputs))
    return outputs.cpu()


each_machine = pytest.mark.parametrize(
    "machine", [on_the_cpu, pytest.param(in_triton, marks=needs_triton)]
)


def run(machine, function, values, upstream):
    x, width = load(0, values.shape[1]), values.shape[1]
    y = function(x)
    gradient = gradients([(y, load(1, width))])[x]
    return machine(
        [Store(y, 0, 0, width), Store(gradient, 1, 0, width)], (values, upstream)
    ).double()


@each_machine
@pytest.mark.parametrize(
    ("name", "shape"),
    [*product(FUNCTIONS, [(19, 34)]), *product(MOVING_LANES, [(1, 2), (77, 6), (3, 1030)])],
    ids=str,
)
def test_values_and_gradients(machine, name, shape):
    torch.manual_seed(0)
    values, upstream = torch.randn(shape) * 3, torch.randn(shape)
    exact = values.double().requires_grad_()
    expected = FUNCTIONS[name](exact)
    expected.backward(upstream.double())
    got = run(machine, FUNCTIONS[name], values, upstream)
    assert_close(got[0], expected.detach(), rtol=2e-5, atol=2e-5)
    assert_close(got[1], exact.grad, rtol=2e-4, atol=1e-5 * float(exact.grad.abs().max()))


@each_machine
@pytest.mark.parametrize("name", ["expm1", "log1p", "sin", "sinh"])
def test_small_values_keep_their_digits(machine, name):
    values = torch.logspace(-15, 0, 64).view(8, 8)
    got = run(machine, lambda x: getattr(x, name)(), values, values)[0]
    assert_close(got, getattr(values.double(), name)(), rtol=1e-6, atol=0)


def test_what_cannot_be_recorded_says_so():
    with pytest.raises(NotImplementedError, match="sum"):
        load(0, 4).sum(0, keepdim=True)
    with pytest.raises(ValueError, match="broadcast"):
        load(0, 4) + load(1, 6)
