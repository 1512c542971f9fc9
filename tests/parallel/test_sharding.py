import json
import os
import runpy
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from helpers import random_embedding, same_weights
from torch.testing import assert_close

import rootward
from rootward.models.embedding import Embedding
from rootward.storage import checkpoints
from rootward.training.sampling import seeded

WORKER = Path(__file__).with_name("worker.py")
FACTS, RUNS = map(runpy.run_path(str(WORKER)).get, ("FACTS", "RUNS"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def start(*arguments, **environment):
    environment |= {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    environment |= {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def start_team(size, *arguments):
    """As torchrun would, without waiting for it to import PyTorch."""
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": str(size)}
    return [start(*arguments, RANK=str(r), LOCAL_RANK=str(r), **shared) for r in range(size)]


def finish(processes):
    try:
        outputs = [process.communicate(timeout=240) for process in processes]
    finally:
        for process in processes:
            process.kill()
    return [(p.returncode, *output) for p, output in zip(processes, outputs, strict=True)]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sharding")
    models = {name: rootward.train(FACTS, progress=False, **run) for name, run in RUNS.items()}
    models["roth"].save(folder / "alone")
    models["warm"] = rootward.train(
        FACTS, start_from=models["roth"], progress=False, **RUNS["roth"]
    )
    return folder, models


def work_of_team(size, folder):
    """The folder that the processes worked in, and what each process saw."""
    folder /= str(size)
    for status, _, errors in finish(start_team(size, WORKER, folder)):
        assert status == 0, errors
    return folder, [json.loads((folder / f"{rank}.json").read_text()) for rank in range(size)]


@pytest.fixture(scope="module")
def sharded(alone):
    return work_of_team(2, alone[0])


@pytest.fixture(scope="module", params=[2, 3])
def any_team(request, alone):
    return request.getfixturevalue("sharded") if request.param == 2 else work_of_team(3, alone[0])


@pytest.mark.parametrize("name", ["roth", "hake", "warm"])
def test_any_number_of_processes_makes_the_same_model(alone, any_team, name):
    ours, expected = rootward.load(any_team[0] / name, "cpu"), alone[1][name]
    for fit in ("embedding", "hold_out"):
        tables = (getattr(model._trained, fit).tables for model in (ours, expected))
        assert_close(*tables, rtol=0, atol=2e-4)
    assert ours.record["losses"] == pytest.approx(expected.record["losses"], rel=1e-5)
    assert len(ours.record["checks"]) == len(expected.record["checks"]) > 1
    assert ours.record["test"] == ours.evaluate()  # summed counts are the very ranks


def test_no_process_holds_the_whole_table(any_team):
    rows = [seen["rows"] for seen in any_team[1]]
    assert sum(rows) == 201
    assert max(rows) - min(rows) <= 1


def test_all_stop_when_the_main_process_calls_back_on_a_model_of_the_users(sharded):
    worker = runpy.run_path(WORKER)
    run = RUNS["roth"] | {"model": worker["Untraced"], "epochs": 5, "progress": False}
    with pytest.warns(UserWarning, match="cannot be traced"):
        expected = rootward.train(FACTS, callback=worker["after_one_epoch"], **run)
    ours = rootward.load(sharded[0] / "own", "cpu", model=worker["Untraced"])
    assert ours.record["epochs"] == 1
    assert_close(ours.weights, expected.weights, rtol=0, atol=2e-4)


def test_all_stop_at_the_leaders_time_limit(sharded):
    assert rootward.load(sharded[0] / "timed").record["epochs"] < 10**4


def test_a_mistake_in_one_process_stops_all_with_its_cause(sharded):
    for seen in sharded[1]:
        assert "negatives=all" in seen["all"]
        assert "from a different graph" in seen["other graph"]
        assert "In process 1" in seen["no graph"]
        assert "absent.tsv" in seen["no graph"]


def test_a_half_finished_checkpoint_resumes_to_the_very_weights(sharded):
    resumed, unbroken = (
        rootward.load(sharded[0] / name)._trained for name in ("resumed", "unbroken")
    )
    assert "No space left" in sharded[1][0]["resumed"]
    assert resumed.record.resumed_from_step > resumed.record.steps
    assert same_weights(resumed.embedding, unbroken.embedding)
    assert same_weights(resumed.hold_out, unbroken.hold_out)
    assert not list((sharded[0] / "resumed").glob("*checkpoint*"))


@pytest.mark.parametrize("size", [2, 7])
def test_a_shard_starts_as_its_rows_of_the_whole_table(size):
    model, entities = random_embedding("hake").model, 40_001
    whole = Embedding.initial(model, entities, 2, seeded(0)).tables
    for rank in range(size):
        shard = Embedding.initial(model, entities, 2, seeded(0), range(rank, entities, size)).tables
        assert torch.equal(shard["entity"], whole["entity"][rank::size])
        assert torch.equal(shard["relation"], whole["relation"])


def test_two_nodes_on_loopback_leave_one_model_and_one_prints(tmp_path, sample_model):
    port = free_port()
    first, second = finish(
        [
            start(
                *("-m", "torch.distributed.run", "--nnodes", 2, "--node-rank", node),
                *("--master-addr", "127.0.0.1", "--master-port", port, "-m", "rootward", "train"),
                *("--out", tmp_path / str(node), "--epochs", 20, "--device", "cpu", "--json"),
            )
            for node in range(2)
        ]
    )
    assert first[0] == 0, first[2]
    assert "in each of 2 processes" in first[2]
    assert second[:2] == (0, "")
    assert "entities" not in second[2]
    assert json.loads(first[1])["test"] == rootward.load(tmp_path / "0", "cpu").evaluate()
    assert not list((tmp_path / "1").iterdir())


def test_two_processes_on_one_card_stop_with_the_reason(tmp_path):
    with_one_card = """
import types, torch
from rootward.cli import main
torch.cuda.is_available, torch.cuda.device_count = lambda: True, lambda: 1
torch.cuda.get_device_properties = lambda _: types.SimpleNamespace(uuid="the only one")
main()
"""
    first, second = finish(
        start_team(2, "-c", with_one_card, "train", "--out", tmp_path, "--device", "cuda")
    )
    assert (first[0], second[0]) == (2, 2)
    assert "each of the 2 processes needs its own, and they have 1" in first[2]
    assert "Traceback" not in first[2] + second[2]


def test_a_dead_worker_is_named_and_the_last_model_stays_whole(tmp_path, sample_model):
    sample_model.save(tmp_path)
    processes = start_team(
        *(2, "-m", "rootward", "train", "--out", tmp_path, "--overwrite", "--epochs", 10**5),
        *("--device", "cpu", "--set", "checkpoint_seconds=0"),
    )
    while processes[0].poll() is None and not (tmp_path / checkpoints.NAME).exists():
        time.sleep(0.02)
    processes[1].kill()
    status, _, errors = finish(processes)[0]
    assert status == 2
    assert "has died" in errors
    assert "Traceback" not in errors
    assert same_weights(rootward.load(tmp_path)._trained.embedding, sample_model._trained.embedding)
