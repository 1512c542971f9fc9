import os
import shutil
import sys
from pathlib import Path

import organs
import pytest
import torch
from filelock import FileLock

import rootward
from rootward.cli import main

# Only the CPU repeats a run to the bit. The tests of a card ask for it by name.
os.environ["ROOTWARD_DEVICE"] = "cpu"
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads this as kernels are defined

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="session")
def trained_once(tmp_path_factory, worker_id):
    """Trains a model once for all of pytest's processes, and gives each its own copy's folder."""
    base = tmp_path_factory.getbasetemp()
    shared = base if worker_id == "master" else base.parent

    def trained_once(name, graph=None, **settings):
        original = shared / f"trained-{name}"
        with FileLock(shared / f"trained-{name}.lock"):
            if not (original / "rootward.json").exists():
                rootward.train(graph, out=original, overwrite=True, progress=False, **settings)
        return shutil.copytree(original, tmp_path_factory.mktemp(name) / "model")

    return trained_once


@pytest.fixture(scope="session")
def sample_folder(trained_once):
    return trained_once("sample")


@pytest.fixture(scope="session")
def sample_model(sample_folder):
    return rootward.load(sample_folder)


@pytest.fixture(scope="session")
def plants_folder(trained_once):
    """The default model of the curators' guide. The file's header lists its planted faults."""
    return trained_once("plants", Path(__file__).parents[1] / "examples" / "plants.obo")


@pytest.fixture(scope="session")
def plants_model(plants_folder):
    return rootward.load(plants_folder)


@pytest.fixture(scope="session")
def organs_folder(trained_once, tmp_path_factory):
    source = tmp_path_factory.mktemp("source") / "organs.obo"
    source.write_text(organs.ontology(), "utf-8")
    return trained_once("organs", source, dim=8, epochs=20)


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs the command in this process, and gives (exit status, output, error output)."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rootward", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def chromium():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
