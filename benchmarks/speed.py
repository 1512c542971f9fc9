"""Training and ranking on WN18RR, beside PyKEEN or an earlier release. It needs an idle machine."""

import argparse
import shutil
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch
from common import (
    HAKE_STEP,
    REPOSITORY,
    WN18RR,
    Finished,
    command,
    main,
    report,
    run,
    seconds,
    source_of,
)

import rootward
from rootward.evaluation.ranking import rank
from rootward.graph.facts import both_directions
from rootward.models import MODELS
from rootward.models.embedding import Embedding
from rootward.settings.recipes import complete
from rootward.training.fitting import choose_model, shape_of
from rootward.training.sampling import Sampler, seeded
from rootward.training.step import Stepper

_PLAIN = "--device", "cpu", "--overwrite", "--json", "--quiet"
_BRIEFLY = "--epochs", 3, "--set", "validations=1"


class _Compared(NamedTuple):
    """A model to time against an earlier release."""

    title: str
    settings: tuple[object, ...]
    repeats: int  # of each call
    targets: dict[str, str]


_COMPARED = {
    "roth_32": _Compared(
        "RotH-32",
        ("--model", "roth", "--dim", 32),
        5,
        {"an epoch": "≥ 2", "evaluate()": "≥ 3", "top-100 retrieval": "≥ 3", "one query": ""}
        | {"the command": "≥ 1.6"},
    ),
    "hake_500": _Compared(
        "HAKE-500 after 3 epochs",
        ("--model", "hake", "--dim", 500, *_BRIEFLY),
        1,
        {"an epoch": "≥ 2", "evaluate()": "≥ 2", "top-100 retrieval": "≥ 2"},
    ),
    "roth_250": _Compared(
        "RotH-250 after 3 epochs",
        ("--model", "roth", "--dim", 250, *_BRIEFLY),
        1,
        {"an epoch": "", "evaluate()": "", "top-100 retrieval": ""},
    ),
}


def _steps(
    graph: rootward.Graph, steps: int | None, **settings: object
) -> tuple[Callable[[], None], Embedding]:
    """Compiled work: that many steps or an epoch, with its sampling."""
    model = choose_model(graph, rootward.Settings(device="cpu", **settings))
    sizes = len(graph.entities), len(graph.relations)
    embedding = Embedding.initial(model, *sizes, seeded(0))
    sampler = Sampler(graph.train, *sizes, model.settings, torch.device("cpu"))
    step = Stepper(embedding)

    def train() -> None:
        for number, batch in enumerate(islice(sampler.epoch(0), steps), 1):
            step(batch, number, 0.1)

    train()
    return train, embedding


def _times(
    graph: rootward.Graph, steps: int | None, repeats: int, **settings: object
) -> tuple[float, float]:
    """Seconds for the steps, and to rank the test set."""
    train, embedding = _steps(graph, steps, **settings)

    def rank_facts(count: int | None = None) -> None:
        directed = both_directions(graph.test[:count])
        rank(embedding, directed, graph.answers_to(directed))

    rank_facts(4)
    return seconds(train, 5), seconds(rank_facts, repeats)


def roth_kernels(data: Path) -> None:
    from against_pykeen import Rival

    graph = rootward.read_graph(data / WN18RR)
    epoch, ranking = _times(graph, None, 5, model="roth", dim=32, negatives=128)
    rival = Rival(graph, "mure", 40 * 512, embedding_dim=32)
    their_rate, their_ranking = 80 * 512 / rival.train(2, 512, 50), rival.rank_test_set(256, 32)
    ratio = 2 * len(graph.train) / epoch / their_rate
    report(
        "RotH-32 epoch, × PyKEEN's MuRE-32 per fact and side",
        ratio,
        "≥ 35",
        f"{epoch:.3f} s; {their_rate:,.0f} facts/s",
    )
    report(
        "RotH-32 ranking, × PyKEEN's MuRE-32",
        their_ranking / ranking,
        "≥ 140",
        f"{ranking:.2f} s; {their_ranking:.0f} s",
    )


def hake_kernels(data: Path) -> None:
    from against_pykeen import Rival

    graph = rootward.read_graph(data / WN18RR)
    steps, ranking = _times(graph, 10, 1, **HAKE_STEP)
    rival = Rival(graph, "rotate", 2 * 512, embedding_dim=500)
    their_step, their_ranking = rival.train(1, 512, 256) / 2, rival.rank_test_set(16, 4)
    report(
        "HAKE-500 step, × PyKEEN's RotatE-500",
        their_step / (steps / 10),
        "≥ 150",
        f"{steps * 100:.0f} ms; {their_step:.1f} s",
    )
    report(
        "HAKE-500 ranking, × PyKEEN's RotatE-500",
        their_ranking / ranking,
        "≥ 300",
        f"{ranking:.1f} s; {their_ranking:.0f} s",
    )


def roth_command(data: Path) -> None:
    with TemporaryDirectory() as folder:
        arguments = "train", data / WN18RR, "--model", "roth", "--dim", 32, "--out", folder, *_PLAIN
        first, later = (command(*arguments, NUMBA_CACHE_DIR=folder) for _ in range(2))
    report(
        "RotH-32 command, validation MRR",
        later.value["valid"]["mrr"],
        "≥ 0.473",
        f"test {later.value['test']['mrr']:.3f}",
    )
    report("RotH-32 command, seconds", later.seconds, "≤ 30", f"{later.value['epochs']} epochs")
    report("The first run's extra seconds", first.seconds - later.seconds, "≤ 20")


def hake_command(data: Path) -> None:
    settings = "--model", "hake", "--dim", 500, "--names", data / "names/wn18rr.tsv"
    done = command("train", data / WN18RR, *settings, "--out", "runs/wn18rr-hake", *_PLAIN)
    report(
        "HAKE-500 command, validation MRR",
        done.value["valid"]["mrr"],
        "≥ 0.482",
        f"test {done.value['test']['mrr']:.3f}",
    )
    report("HAKE-500 command, seconds", done.seconds, "≤ 300", f"{done.value['epochs']} epochs")
    report("HAKE-500 command, peak GB", done.gigabytes, "≤ 2")


def yago_quarter(data: Path) -> None:
    """Time alone: a quarter of the facts says nothing of the accuracy on all."""
    path = data / "benchmarks/yago3-10-quarter"
    with TemporaryDirectory() as folder:
        done = command("train", path, "--model", "roth", "--dim", 32, "--out", folder, *_PLAIN)
    beside = f"{done.value['epochs']} epochs, {done.gigabytes:.1f} GB"
    report("YAGO3-10's quarter, RotH-32 command, seconds", done.seconds, "", beside)
    graph = rootward.read_graph(path)
    shape = shape_of(graph)._replace(benchmark="yago3-10")
    for name in ("hake", "roth"):
        paper = complete(rootward.Settings(model=name, recipe="paper"), MODELS[name].family, shape)
        step = seconds(_steps(graph, 2, **paper.given())[0], 3) / 2
        epoch = step * 2 * len(graph.train) / paper.batch_size
        beside = f"an epoch would take {epoch:.0f} s"
        report(f"The authors' {name}-{paper.dim}: a step, seconds", step, "", beside)


def _train(work: Path, *arguments: object, **environment: str) -> Finished:
    shutil.rmtree(work / "model", ignore_errors=True)
    return command("train", *arguments, "--out", work / "model", *_PLAIN, **environment)


def _measure(compared: _Compared, data: Path, work: Path, source: Path, cache: str) -> dict:
    version = {"PYTHONPATH": str(source), "NUMBA_CACHE_DIR": str(work / cache)}
    train, runs = partial(_train, work, data / WN18RR, *compared.settings, **version), 1
    if "the command" in compared.targets:
        train("--epochs", 1)  # compiles; a small graph would leave some kernels out
        runs = 3
    done = sorted((train() for _ in range(runs)), key=lambda run: run.seconds)[runs // 2]
    script = Path(__file__).with_name("loaded_model.py")
    times = run(script, work / "model", compared.repeats, "--json", **version).value
    return times | {"the command": done.seconds, "mrr": done.value["test"]["mrr"]}


def against_earlier(compared: _Compared, earlier: Path, work: Path, data: Path) -> None:
    """Each version trains its own model, so its test MRR stands beside its times."""
    old = _measure(compared, data, work, earlier, "old")
    new = _measure(compared, data, work, REPOSITORY / "src", "new")
    for key, target in compared.targets.items():
        beside = f"{new[key]:.3g} s; was {old[key]:.3g} s"
        report(f"{compared.title}, {key}, × the earlier", old[key] / new[key], target, beside)
    target = "≥ 0.473" if "the command" in compared.targets else ""
    report(f"{compared.title}, test MRR", new["mrr"], target, f"was {old['mrr']:.4f}")


def first_run(work: Path, data: Path) -> None:
    """What compiling adds to the default run on the bundled sample."""
    first, later = (_train(work, NUMBA_CACHE_DIR=str(work / "empty")) for _ in range(2))
    report("The default run's extra seconds, the first time", first.seconds - later.seconds, "≤ 25")


if __name__ == "__main__":
    options = argparse.ArgumentParser(add_help=False)
    options.add_argument("--earlier", help="compare only with this checkout's folder, or commit")
    with TemporaryDirectory() as folder:
        if release := options.parse_known_args()[0].earlier:
            places = source_of(release, Path(folder)), Path(folder)
            parts = {name: partial(against_earlier, x, *places) for name, x in _COMPARED.items()}
            parts["first_run"] = partial(first_run, Path(folder))
        else:
            alone = roth_kernels, hake_kernels, roth_command, hake_command, yago_quarter
            parts = {part.__name__: part for part in alone}
        main(__doc__, parts, options=options)
