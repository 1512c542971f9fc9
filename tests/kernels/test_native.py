"""Generated machine code: its arguments, its cache, its threads, and formulas drawn at random."""

import random

import numpy as np
import pytest
import torch
from helpers import all_scores, random_embedding
from torch.testing import assert_close

from rootward.geometry.givens import unzip, zip_pairs
from rootward.kernels.cpu import machine_code
from rootward.kernels.cpu.native import Kernel
from rootward.kernels.cpu.program import Program
from rootward.kernels.cpu.values import loop, spans
from rootward.kernels.recorded.symbols import Store, load
from rootward.training.resources import using_threads


def scaling(constant):
    def write(thread, matrix, factor):
        for row in loop(*thread.share(matrix.rows)):
            for span in spans(matrix.width):
                matrix.row(row)[span] *= factor * constant

    return Kernel(write)


@pytest.mark.parametrize("width", [1, 8, 31, 32, 77])
def test_a_kernel_stays_inside_its_tensor(width):
    memory = torch.ones(7, width)
    scaling(2.0)(memory[1:6], 1.5, threads=3)
    assert memory.tolist() == [[value] * width for value in (1, 3, 3, 3, 3, 3, 1)]


@pytest.mark.parametrize(
    "tensor",
    [
        torch.ones(4, 4).T,
        torch.ones(4, 4).double(),
        torch.ones(4, 4).long(),
        torch.ones(4, 4, device="meta"),
    ],
)
def test_a_tensor_that_a_kernel_would_misread_is_refused(tensor):
    with pytest.raises((TypeError, ValueError), match="CPU kernel"):
        scaling(2.0)(tensor, 1.0, threads=1)


def test_the_cache_is_used_and_survives_damage(tmp_path, monkeypatch):
    compiled, compile_source = [], machine_code._compile
    monkeypatch.setattr(machine_code, "_compile", lambda x: compiled.append(x) or compile_source(x))
    monkeypatch.setattr(machine_code, "CACHE_ROOT", tmp_path)
    new_compiler = machine_code._compiler.__wrapped__

    def compilations_after_a_run():
        compiler = new_compiler()  # as in a new process
        monkeypatch.setattr(machine_code, "_compiler", lambda: compiler)
        scaling(5.0)(ones := torch.ones(2, 3), 1.0, threads=1)
        assert (ones == 5).all()
        return len(compiled)

    assert (compilations_after_a_run(), compilations_after_a_run()) == (1, 1)
    (path,) = tmp_path.glob("*/*.o")
    path.write_bytes(path.read_bytes()[:-40])
    assert (compilations_after_a_run(), compilations_after_a_run()) == (2, 2)
    monkeypatch.setattr(machine_code, "CACHE_ROOT", path)  # no folder can be made there
    assert compilations_after_a_run() == 3


STEPS = [
    lambda x, y: x * y + x,
    lambda x, y: (x - y).sin(),
    lambda x, y: x / (1 + (y * y).sum(-1, keepdim=True)).sqrt(),
    lambda x, y: x + (x.sum(-1, keepdim=True) * y[..., 1:2]).cos(),
    lambda x, y: zip_pairs(unzip(x)[1], unzip(y)[0] * x[..., :1]),
    lambda x, y: x.clamp_min(y).sigmoid(),
]


@pytest.mark.parametrize(("seed", "width"), list(enumerate([2, 6, 16, 18, 70, 300])))
def test_random_formulas_with_shared_values(seed, width):
    def formula(*rows):
        draw, values = random.Random(seed), list(rows)
        for _ in range(14):
            values.append(draw.choice(STEPS)(draw.choice(values[-3:]), draw.choice(values)))
        return values[-1], values[8], values[5].sum(-1, keepdim=True)

    generator = torch.Generator().manual_seed(seed)
    table, plain = torch.rand(2, 37, width, generator=generator)
    ids, found = torch.randint(37, (37,), generator=generator), torch.empty(37, 2 * width + 1)
    outputs = formula(load(0, width), load(1, width))
    stores = [Store(value, 0, i * width, value.width) for i, value in enumerate(outputs)]
    Program(stores)([(table, ids), (plain, None)], [found])
    expected = torch.cat(formula(table[ids].double(), plain.double()), 1)
    assert_close(found.double(), expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", ["roth", "murp", "hake"])
def test_a_pair_has_the_same_bits_in_every_kernel_and_thread(name):
    embedding, random = random_embedding(name, 22, 700), np.random.default_rng(0)
    relations = np.sort(random.integers(6, size=75))
    queries = np.column_stack((random.integers(700, size=75), relations))
    with using_threads(1):
        expected = all_scores(embedding, queries)
    answers = random.integers(700, size=75)
    with using_threads(2):
        for count in (75, 3, 1):  # the threads split the queries, and then the candidates
            assert torch.equal(all_scores(embedding, queries[:count]), expected[:count])
        alone = embedding.score(np.column_stack((queries, answers)))
    assert torch.equal(alone, expected[np.arange(75), answers])
