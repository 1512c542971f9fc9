"""Every call and command, on graphs and at dimensions that nothing was tuned on.

A call's *arithmetic* is its pairs of a query and a candidate, at the rate of one large, even tile
of the same model; a pair that is differentiated counts three times.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch
from common import command, main, report, seconds
from graphs import write_hierarchy, write_hub

import rootward
from rootward.kernels.recorded.scoring import RecordedScorer
from rootward.models import MODELS
from rootward.models.embedding import Embedding
from rootward.training.fitting import choose_model, fit_embedding
from rootward.training.sampling import Batch, seeded
from rootward.training.step import Stepper

_IRI = "http://purl.example.org/an/ontology/with/a/long/and/deeply/nested/path/" * 3
GRAPHS: dict[str, tuple[Callable[[Path], None], str, int]] = {
    "tiny": (partial(write_hierarchy, entities=300, facts=1500), "complex", 34),
    "one_relation": (
        partial(write_hierarchy, entities=8000, facts=40_000, relations=1),
        "hake",
        250,
    ),
    "many_relations": (
        partial(write_hierarchy, entities=10_000, facts=150_000, relations=1000),
        "atth",
        34,
    ),
    "hub": (partial(write_hub, spokes=100_000), "mure", 34),
    "long_iris": (partial(write_hierarchy, entities=300_000, facts=10**6, prefix=_IRI), "roth", 34),
}


@contextmanager
def counting_pairs() -> Iterator[list[int]]:
    pairs, score, learn = [0], RecordedScorer.score, Stepper.__call__

    def scored(scorer: RecordedScorer, lookups: list, *rest: torch.Tensor) -> torch.Tensor:
        pairs[0] += len(lookups[0].ids) * rest[-1].shape[1]
        return score(scorer, lookups, *rest)

    def learned(stepper: Stepper, batch: Batch, *rest: float) -> torch.Tensor:
        pairs[0] += 3 * batch.anchors.shape[0] * batch.negatives.shape[1]
        return learn(stepper, batch, *rest)

    with patch.object(RecordedScorer, "score", scored), patch.object(Stepper, "__call__", learned):
        yield pairs


def seconds_per_pair(name: str, dim: int) -> float:
    model = MODELS[name](rootward.Settings(model=name, dim=dim))
    embedding, queries = Embedding.initial(model, 4096, 1, seeded(0)), np.zeros((1024, 2), int)
    tiles = partial(embedding.score_all, queries, torch.arange(4096))
    return seconds(lambda: sum(1 for _ in tiles()), 5) / (1024 * 4096)


def calls(path: Path, work: Path, name: str, dim: int) -> dict[str, tuple[Callable, tuple]]:
    """Each feature's call and its command, in an order in which they can run."""
    graph, folder = rootward.read_graph(path), work / "model"
    head, relation = graph.entities.ids[7], graph.relations.ids[0]
    rows = path.read_text("utf-8").splitlines(keepends=True)
    (facts := work / "facts.tsv").write_text("".join(rows[:10_000]), "utf-8")
    (new := work / "new.tsv").write_text("".join("new " + row for row in rows[:100]), "utf-8")
    settings = {"model": name, "dim": dim, "epochs": 3, "device": "cpu"}
    flags = [part for key, value in settings.items() for part in (f"--{key}", value)]
    model, anew = partial(rootward.load, folder, "cpu"), {"overwrite": True}
    asking, out = (folder, "--device", "cpu"), ("--overwrite", "--out")
    return {
        "inspect": (lambda: rootward.inspect(path), (path,)),
        "train": (
            lambda: rootward.train(path, out=folder, progress=False, **settings, **anew),
            (path, *flags, "--quiet", *out, folder),
        ),
        "evaluate": (lambda: model().evaluate(progress=False), asking),
        "predict": (
            lambda: model().predict(head, relation),
            (*asking, "--head", head, "--relation", relation),
        ),
        "score": (lambda: model().score_table(facts), (*asking, facts)),
        "suggest": (lambda: model().suggest(progress=False), (*asking, "--quiet")),
        "audit": (
            lambda: model().audit(folds=2, progress=False),
            (*asking, "--folds", 2, "--quiet"),
        ),
        "extend": (
            lambda: model().extend(new, progress=False).save(work / "grown", **anew),
            (*asking, new, "--quiet", *out, work / "grown"),
        ),
        "similar": (lambda: model().similar(head), (folder, head)),
        "levels": (
            lambda: rootward.write_table(model().levels(), work / "l.tsv", **anew),
            (folder, *out, work / "l.tsv"),
        ),
        "plot": (
            lambda: model().plot("disk", relation=relation).savefig(work / "p.png"),
            (folder, "disk", "--relation", relation, *out, work / "p.png"),
        ),
        "report": (
            lambda: model().report(work / "r.html", **anew),
            (folder, *out, work / "r.html"),
        ),
        "export": (
            lambda: model().export("parquet", work / "v.parquet", **anew),
            (folder, "--format", "parquet", *out, work / "v.parquet"),
        ),
    }


def on_graph(kind: str, data: Path) -> None:
    write, name, dim = GRAPHS[kind]
    with TemporaryDirectory() as folder:
        work = Path(folder)
        GRAPHS["tiny"][0](path := work / "graph.tsv")
        for call, _ in calls(path, work, name, dim).values():  # imports, and compiles
            call()
        write(path)
        rate = seconds_per_pair(name, dim)
        for feature, (call, arguments) in calls(path, work, name, dim).items():
            with counting_pairs() as pairs:
                taken = seconds(call)
            beside = f"the command takes {command(feature, *arguments).seconds:.1f} s"
            if pairs[0] * rate > 0.2:
                beside += f"; {taken / (pairs[0] * rate):.1f} × its arithmetic"
            report(f"{kind}, {name}-{dim}: {feature}, seconds", taken, "", beside)


def models(data: Path) -> None:
    """A step and a tile of scores at odd dimensions, by the coordinate, against those at 256."""
    with TemporaryDirectory() as folder:
        write_hierarchy(path := Path(folder, "graph.tsv"), 5000, 30_000)
        graph = rootward.read_graph(path)
    for name in MODELS:
        even = seconds_per_pair(name, 256) / 256
        for dim in (34, 250):
            settings = rootward.Settings(model=name, dim=dim, epochs=4, device="cpu")
            model = choose_model(graph, settings)
            with counting_pairs() as pairs:
                epoch = sorted(fit_embedding(model, graph.train).history.epoch_seconds)[1]
            rate = seconds_per_pair(name, dim)
            beside = f"ranking takes {rate / dim / even:.1f} × dim 256's time for a coordinate"
            report(
                f"{name}-{dim}: an epoch, × its arithmetic",
                4 * epoch / (pairs[0] * rate),
                "≤ 3",
                beside,
            )


def start_up(data: Path) -> None:
    report("--help, seconds", seconds(partial(command, "--help"), 5), "≤ 0.3")


def notebook(data: Path) -> None:
    """The example notebook, with no kernel compiled yet."""
    import nbformat
    from nbclient import NotebookClient

    cells = nbformat.read(Path(__file__).parents[1] / "examples/new-model.ipynb", as_version=4)
    with TemporaryDirectory() as folder, patch.dict(os.environ, NUMBA_CACHE_DIR=folder):
        taken = seconds(partial(NotebookClient(cells).execute, cwd=folder))
    report("the example notebook, seconds", taken, "≤ 60")


if __name__ == "__main__":
    on_graphs = {kind: partial(on_graph, kind) for kind in GRAPHS}
    main(__doc__, {"start_up": start_up, "models": models, "notebook": notebook} | on_graphs)
