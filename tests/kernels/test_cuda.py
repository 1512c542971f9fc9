"""The card's path as a whole. Without a card it runs in Triton's interpreter, and is compiled."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    TRITON_DEVICE,
    all_scores,
    needs_card,
    needs_triton,
    on_triton,
    random_embedding,
    random_facts,
)
from torch.utils._python_dispatch import TorchDispatchMode

import rootward
from rootward import kernels
from rootward.evaluation.ranking import rank
from rootward.graph.facts import FactIndex, both_directions
from rootward.models.retrieval import best_answers
from rootward.training import self_check
from rootward.training.step import Stepper

FACTS = random_facts(12, 2, 20)


class Recording(TorchDispatchMode):
    """Stands in for a CUDA graph: it notes each operation and launch, with its very arguments."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        assert not waits & set(operation.tags), f"{operation} waits for the card"
        assert "lift_fresh" not in str(operation), "a tensor comes from the host"
        result = operation(*arguments, **keywords or {})
        if not operation.is_view:
            self.calls.append(lambda: result.copy_(operation(*arguments, **keywords or {})))
        return result

    def replay(self):
        for call in self.calls:
            call()


@pytest.fixture
def recorded_graphs(monkeypatch):
    from triton.runtime.interpreter import GridExecutor

    launch, graphs = GridExecutor.__call__, []

    @contextmanager
    def capture(graph):
        def note(*arguments, **keywords):
            graph.calls.append(lambda: launch(*arguments, **keywords))

        graphs.append(graph)
        with monkeypatch.context() as patch, graph:
            patch.setattr(GridExecutor, "__call__", note)
            yield

    monkeypatch.setattr(torch.cuda, "CUDAGraph", Recording)
    monkeypatch.setattr(torch.cuda, "graph", capture)
    monkeypatch.setattr(Stepper, "is_replayable", lambda step: step.embedding.kernels.FIXED_SHAPES)
    return graphs


@needs_triton
@pytest.mark.parametrize("settings", self_check.RUNS, ids=lambda settings: settings.model)
def test_the_self_check_passes_with_replayed_steps(settings, request):
    from rootward.kernels import cuda

    graphs = request.getfixturevalue("recorded_graphs") if TRITON_DEVICE.type == "cpu" else [None]
    self_check.compare_with_cpu(settings, TRITON_DEVICE, cuda)
    assert len(graphs) == 1


@needs_triton
@pytest.mark.skipif(TRITON_DEVICE.type != "cpu", reason="the fault is put into the stand-in")
def test_the_self_check_notices_a_replay_that_drops_its_last_launch(recorded_graphs, monkeypatch):
    from rootward.kernels import cuda

    monkeypatch.setattr(Recording, "replay", lambda graph: [call() for call in graph.calls[:-1]])
    with pytest.raises(self_check.MismatchError):
        self_check.compare_with_cpu(self_check.RUNS[0], TRITON_DEVICE, cuda)


@needs_triton
@pytest.mark.parametrize("name", ["roth", "hake"])
def test_ranks_ties_and_predictions_are_the_cpus(name):
    ours, directed = random_embedding(name, 4, 13, 2), both_directions(FACTS)
    ours.tables["entity"][7:] = ours.tables["entity"][int(FACTS[0, 2])].clone()
    twin, known, asked = on_triton(ours), FactIndex(directed, 13, 2), directed[::4]
    ranks = rank(twin, asked, known)
    assert ranks.tolist() == rank(ours, asked, known).tolist()
    alone, tile = twin.score(asked).cpu(), all_scores(twin, asked)
    assert torch.equal(alone, tile[np.arange(len(asked)), asked[:, 2]])
    assert (tile[0] == alone[0]).sum() > 5  # there were ties
    found, expected = (best_answers(embedding, asked, 3, known) for embedding in (twin, ours))
    assert found.entities.tolist() == expected.entities.tolist()


@needs_triton
def test_every_kind_of_kernel_compiles_for_hopper_in_plain_float32():
    # Between them: every term, link, loss and operation of a query.
    models = "hake:500", "atth:32", "murp:34", "rotate:6", "mode:2", "transe:8", "rote:8"
    models += ("sliced:34",)
    environment = {key: value for key, value in os.environ.items() if key != "TRITON_INTERPRET"}
    script = Path(__file__).with_name("compile_for_hopper.py")
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    lines = subprocess.check_output([sys.executable, script, *models], env=environment)
    compiled = list(map(json.loads, lines.splitlines()))
    pairwise = [kernel for kernel in compiled if kernel["name"].startswith(("_sum", "_link"))]
    assert sum(kernel["name"] == "_sums" for kernel in pairwise) == 7  # one a term, for all sizes
    assert {kernel["target"] for kernel in compiled} == {"sm_90a"}
    assert not any(kernel["rounds"] for kernel in compiled)
    assert not any(kernel["stack"] for kernel in pairwise)  # no registers are spilled
    assert max(kernel["shared"] for kernel in compiled) <= 48 * 1024


def test_where_triton_cannot_run_the_reference_is_used():
    with pytest.warns(UserWarning, match="Triton cannot run"):
        assert kernels.for_device(torch.device("meta")) is kernels.reference


@needs_card
@pytest.mark.parametrize("name", ["roth", "hake"])
def test_a_model_of_either_device_ranks_alike_on_the_other(name, tmp_path):
    mrr = {}
    for device in ("cpu", "cuda"):
        rootward.train(model=name, device=device, out=tmp_path / device, progress=False)
        mrr[device] = [
            rootward.load(tmp_path / device, d).evaluate()["mrr"] for d in ("cpu", "cuda")
        ]
        assert mrr[device][0] == pytest.approx(mrr[device][1], abs=1e-3)
    assert mrr["cuda"][1] > 0.8 * mrr["cpu"][0]
