"""The choice of a device, with stand-ins for PyTorch's view of a card and for the self-check."""

import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
import torch
from helpers import needs_card, needs_triton, random_facts
from torch.utils._python_dispatch import TorchDispatchMode

import rootward
from rootward import compiling
from rootward.errors import SettingsError
from rootward.kernels import reference
from rootward.parallel.process_group import ProcessGroup
from rootward.training import devices, resources, self_check
from rootward.training.devices import CPU, CUDA, choose_device, choose_group_device
from rootward.training.sampling import Sampler

GB = 10**9
SELF_CHECK = devices._SELF_CHECK


def forget():
    """As in a new process."""
    devices._self_check_problem.cache_clear()
    devices.report_fallback.cache_clear()


@pytest.fixture
def auto(monkeypatch, tmp_path):
    monkeypatch.delenv("ROOTWARD_DEVICE")
    monkeypatch.setattr(compiling, "CACHE_ROOT", tmp_path / "cache")
    forget()
    yield
    forget()


@pytest.fixture
def card(auto, monkeypatch):
    """A working card. A test changes its attributes to break it."""
    card = SimpleNamespace(name="H100", major=9, minor=0, uuid="a", free=80 * GB, error=None)
    card.self_check = lambda code: monkeypatch.setattr(
        devices, "_SELF_CHECK", (sys.executable, "-S", "-c", code)
    )
    card.self_check("pass")

    def launch(_):
        if card.error:
            raise card.error

    for name, value in {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "set_device": lambda _: None,
        "get_arch_list": lambda: ["sm_75", "sm_90a", "sm_120", "compute_120"],
        "get_device_properties": lambda _: card,
        "mem_get_info": lambda _: (card.free, 80 * GB),
        "memory_reserved": lambda _: 0,
        "memory_allocated": lambda _: 0,
    }.items():
        monkeypatch.setattr(torch.cuda, name, value)
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: True)
    monkeypatch.setattr(devices, "find_spec", lambda _: True)
    monkeypatch.setattr(devices, "_launch_once", launch)
    return card


def test_without_a_card_auto_is_the_cpu_and_cuda_is_refused(auto, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto") == CPU
    assert not caplog.text
    with pytest.raises(SettingsError, match="--device cpu"):
        rootward.train("never read", device="cuda")
    with pytest.raises(SettingsError, match="--device cpu"):
        rootward.load("never opened", "cuda")


def test_the_environment_replaces_auto_and_nothing_else(card, monkeypatch):
    assert [choose_device(name) for name in ("auto", "cpu", "cuda")] == [CUDA, CPU, CUDA]
    monkeypatch.setenv("ROOTWARD_DEVICE", "cpu")
    assert [choose_device(name) for name in ("auto", "cuda")] == [CPU, CUDA]
    monkeypatch.setenv("ROOTWARD_DEVICE", "gpu")
    with pytest.raises(SettingsError, match="ROOTWARD_DEVICE must be"):
        choose_device("auto")


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"name": "V100", "major": 7}, "the V100 is sm_70, .* only for sm_75 and later"),
        ({"error": RuntimeError("CUDA error: out of memory\nSearch for")}, "out of memory\\."),
        ({"error": RuntimeError("CUDA error: no kernel image is available")}, "no kernel image"),
    ],
)
def test_a_card_that_cannot_start_is_passed_over_or_refused(card, caplog, fault, reason):
    vars(card).update(fault)
    with pytest.raises(SettingsError, match=f"{reason}.* Use --device cpu") as refusal:
        choose_device("cuda")
    assert choose_device("auto") == CPU
    assert caplog.messages[-1].partition(": ")[2] in str(refusal.value)


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("print('ranks differ'); raise SystemExit(1)", "its self-check failed (ranks differ)"),
        ("import os; os._exit(139)", "it crashed with status 139"),
        ("import time; time.sleep(60)", "did not finish"),
    ],
)
def test_a_failed_self_check_is_told_once_and_not_remembered(
    card, monkeypatch, caplog, code, reason
):
    card.self_check(code)
    with monkeypatch.context() as patch:
        patch.setattr(devices, "_SELF_CHECK_SECONDS", 0.1 if "sleep" in code else 60)
        assert [choose_device(name) for name in ("auto", "auto", "cuda")] == [CPU, CPU, CUDA]
    assert caplog.text.count(reason) == 1
    forget()
    card.self_check("pass")
    assert choose_device("auto") == CUDA


def test_a_pass_is_remembered_for_that_card_and_those_versions(card, monkeypatch):
    assert choose_device("auto") == CUDA
    card.self_check("raise SystemExit(1)")
    forget()
    assert choose_device("auto") == CUDA
    for owner, name, value in (
        (card, "uuid", "b"),
        (torch, "__version__", "3"),
        (compiling, "source_digest", lambda *_: "edited"),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, value)
            forget()
            assert choose_device("auto") == CPU


def test_without_triton_auto_is_the_cpu(card, monkeypatch, caplog):
    monkeypatch.setattr(devices, "find_spec", lambda _: None)
    assert choose_device("auto") == CPU
    assert "Triton" in caplog.text


@needs_triton
def test_the_real_self_check_starts_and_gives_its_reason(card, monkeypatch, caplog):
    monkeypatch.setattr(devices, "_SELF_CHECK", SELF_CHECK)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert choose_device("auto") == CPU
    assert re.search(r"self-check failed \(\w+Error: .*(cuda|nvidia)", caplog.text, re.IGNORECASE)


@needs_card
def test_auto_takes_a_real_card(auto):
    assert choose_device("auto") == CUDA


def test_training_and_loading_leave_a_full_card_and_say_so(card, caplog, tmp_path):
    card.free = GB + 1000  # enough for ranking, and not for the weights as well
    assert choose_device("auto") == CUDA
    model = rootward.train(epochs=1, out=tmp_path / "model", progress=False)
    assert model.settings.device == "cpu"
    assert "1.0 GB of it are free" in caplog.text
    forget()
    caplog.clear()
    assert rootward.load(tmp_path / "model")._trained.embedding.device == CPU
    assert "1.0 GB of it are free" in caplog.text


def test_a_model_that_is_too_large_is_refused_with_its_size(card, monkeypatch):
    card.free = GB // 10
    with pytest.raises(SettingsError, match=r"about 1\.\d GB, and 0\.1 GB are free on the card"):
        rootward.train(device="cuda", progress=False)
    monkeypatch.setattr(resources, "free_memory", lambda: 1000)
    with pytest.raises(SettingsError, match=r"0\.0 GB are free for this process"):
        rootward.train(device="cpu", progress=False)


def in_two_processes(work):
    """Threads stand in for the processes. Gives each one's result or SettingsError."""
    barrier, board = threading.Barrier(2, timeout=60), [None, None]

    @dataclass(frozen=True)
    class Group(ProcessGroup):
        def gather(self, value, group=None):
            board[self.rank] = value
            barrier.wait()
            values = list(board)
            barrier.wait()
            return values

    with ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(work, Group(rank, 2)) for rank in range(2)]
    return [future.exception() or future.result() for future in futures]


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        ({"uuid": "b"}, None),
        ({"uuid": "a"}, "each of the 2 processes needs its own, and they have 1"),
        ({"uuid": "b", "major": 6}, "sm_60"),
        (None, "process 1 has no card"),
    ],
)
def test_all_processes_choose_alike(card, monkeypatch, caplog, second, reason):
    own = threading.local()
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(own.card is not None))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: own.card)

    def choose(name, processes):
        other = second and SimpleNamespace(**vars(card) | second)
        own.card = card if processes.is_main else other
        return choose_group_device(name, processes)

    by_auto = in_two_processes(lambda processes: choose("auto", processes))
    by_name = in_two_processes(lambda processes: choose("cuda", processes))
    if reason is None:
        assert by_auto == by_name == [CUDA, CUDA]
    else:
        assert by_auto == [CPU, CPU]
        assert caplog.text.count(reason) == 1
        assert all(isinstance(error, SettingsError) and reason in str(error) for error in by_name)


def spoiled(name, spoil):
    """The reference kernels, with one function's results changed."""
    kernels, function = SimpleNamespace(**vars(reference)), getattr(reference, name)
    setattr(kernels, name, lambda *arguments: spoil(function, *arguments))
    return kernels


@pytest.mark.parametrize("settings", self_check.RUNS, ids=lambda settings: settings.model)
@pytest.mark.parametrize(
    ("name", "spoil", "noticed"),
    [
        ("mask_known", lambda *_: None, "losses|weights"),
        ("loss", lambda loss, *given: (loss(*given)[0], 1.2 * loss(*given)[1]), "losses|weights"),
        ("count_rivals", lambda count, *given: count(*given) + 0.5, "ranks"),
    ],
)
def test_the_self_check_notices_a_wrong_kernel(settings, name, spoil, noticed):
    with pytest.raises(self_check.MismatchError, match=noticed):
        self_check.compare_with_cpu(settings, CPU, spoiled(name, spoil))


def test_no_random_number_is_drawn_on_the_device():
    """PyTorch's `meta` device, which has shapes and no values, stands in for a card."""
    drawn_on = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
            result = operation(*arguments, **keywords or {})
            if torch.Tag.nondeterministic_seeded in operation.tags:
                drawn_on.append(result.device)
            return result

    settings = rootward.Settings(batch_size=16, negatives=6, near_negatives=0.5)
    with Watch():
        batch = next(
            Sampler(random_facts(20, 2, 50), 21, 2, settings, torch.device("meta")).epoch(0)
        )
    assert batch.negatives.is_meta
    assert drawn_on == [CPU] * 3
