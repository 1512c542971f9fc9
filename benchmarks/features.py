"""Calls against their arithmetic, on graphs and at dimensions that nothing was tuned on.

A call's *arithmetic* is its pairs of a query and a candidate, at the rate of one large, even tile
of the same model; a pair that is differentiated counts three times, and one that screening skips
once. That of `audit` also has its shortlists, at the rate of one full batch.
growth.py times the ranker's other features.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch
from common import command, main, report, seconds
from graphs import write_hierarchy, write_hub

import rootward
from rootward.completion.knowledge import Knowledge
from rootward.graph.facts import both_directions
from rootward.kernels.cpu.screening import _Screen
from rootward.kernels.recorded.scoring import RecordedScorer
from rootward.models import MODELS
from rootward.models.embedding import Embedding
from rootward.models.retrieval import query_batches
from rootward.progress import SILENT
from rootward.reranking.pipeline import Pipeline
from rootward.reranking.retriever import QUERIES_AT_ONCE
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
    "long_iris": (
        partial(write_hierarchy, entities=100_000, facts=300_000, prefix=_IRI),
        "roth",
        34,
    ),
}


@contextmanager
def counting() -> Iterator[Counter]:
    """Counts the pairs that are `trained` and `scored`, and the `shortlists`."""
    counts = Counter()

    def counted(owner: type, method: str, name: str, size: Callable) -> AbstractContextManager:
        original = getattr(owner, method)

        def call(self: object, *arguments: object, **options: object) -> object:
            counts[name] += size(*arguments)
            return original(self, *arguments, **options)

        return patch.object(owner, method, call)

    def trained(batch: Batch, *_: object) -> int:
        return len(batch.anchors) * batch.negatives.shape[1]

    def scored(lookups: list, _: object, block: torch.Tensor) -> int:
        return len(lookups[0].ids) * block.shape[1]

    def screened(lookups: list, candidates: torch.Tensor, *_: object) -> int:
        return len(lookups[0].ids) * len(candidates)

    with (
        counted(Stepper, "__call__", "trained", trained),
        counted(RecordedScorer, "score", "scored", scored),
        counted(_Screen, "count_rivals", "scored", screened),
        counted(_Screen, "keep_best", "scored", screened),
        counted(Pipeline, "scored", "shortlists", len),
    ):
        yield counts


def seconds_per_pair(name: str, dim: int) -> float:
    model = MODELS[name](rootward.Settings(model=name, dim=dim))
    embedding, queries = Embedding.initial(model, 4096, 1, seeded(0)), np.zeros((1024, 2), int)
    tiles = partial(embedding.score_all, queries, torch.arange(4096))
    return seconds(lambda: sum(1 for _ in tiles()), 5) / (1024 * 4096)


def calls(path: Path, work: Path, name: str, dim: int) -> dict[str, Callable[[], object]]:
    """In an order in which they can run."""
    folder, relation = work / "model", "relation_0"
    rows = path.read_text("utf-8").splitlines(keepends=True)[:100]
    (new := work / "new.tsv").write_text("".join("new " + row for row in rows), "utf-8")
    settings = {"model": name, "dim": dim, "epochs": 3, "device": "cpu"}
    model, anew = partial(rootward.load, folder, "cpu"), {"overwrite": True}
    return {
        "inspect": lambda: rootward.inspect(path),
        "train": lambda: rootward.train(path, out=folder, progress=False, **settings, **anew),
        "evaluate": lambda: model().evaluate(progress=False),
        "extend": lambda: model().extend(new, progress=False).save(work / "grown", **anew),
        "levels": lambda: rootward.write_table(model().levels(), work / "l.tsv", **anew),
        "plot": lambda: model().plot("disk", relation=relation).savefig(work / "p.png"),
        "report": lambda: model().report(work / "r.html", **anew),
        "export": lambda: model().export("parquet", work / "v.parquet", **anew),
    }


def on_graph(kind: str, data: Path) -> None:
    write, name, dim = GRAPHS[kind]
    with TemporaryDirectory() as folder:
        work = Path(folder)
        GRAPHS["tiny"][0](path := work / "graph.tsv")
        for call in calls(path, work, name, dim).values():  # imports, and compiles
            call()
        write(path)
        rate = seconds_per_pair(name, dim)
        for feature, call in calls(path, work, name, dim).items():
            with counting() as counts:
                taken = seconds(call)
            arithmetic = (3 * counts["trained"] + counts["scored"]) * rate
            _report_call(f"{kind}, {name}-{dim}: {feature}", taken, arithmetic)


def _report_call(work: str, taken: float, arithmetic: float) -> None:
    """Fixed costs decide the time of a call with little arithmetic, so that has no target."""
    if arithmetic > 0.2:
        report(f"{work}, × its arithmetic", taken / arithmetic, "≤ 3", f"{taken:.2f} s")
    else:
        report(f"{work}, seconds", taken, "", f"its arithmetic takes {arithmetic:.2f} s")


def audit(data: Path) -> None:
    for name, dim in (("roth", 34), ("hake", 250)):
        with TemporaryDirectory() as folder:
            write_hub(path := Path(folder, "graph.tsv"), 2000)
            settings = {"model": name, "dim": dim, "epochs": 10, "evidence": "graph"}
            model = rootward.train(path, device="cpu", progress=False, **settings)
        pipeline = Knowledge.of(model._trained, SILENT).scorer.pipeline
        queries = np.random.default_rng(0).permutation(both_directions(model.graph.train))
        batch = next(query_batches(queries[:QUERIES_AT_ONCE])).queries
        per_shortlist = seconds(partial(pipeline.scored, batch), 3) / len(batch)
        with counting() as counts:
            taken = seconds(partial(model.audit, folds=2, progress=False))
        training = 3 * counts["trained"] * seconds_per_pair(name, dim)
        _report_call(
            f"hub, {name}-{dim}: audit", taken, training + counts["shortlists"] * per_shortlist
        )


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
            with counting() as counts:
                epoch = sorted(fit_embedding(model, graph.train).history.epoch_seconds)[1]
            rate = seconds_per_pair(name, dim)
            beside = f"ranking takes {rate / dim / even:.1f} × dim 256's time for a coordinate"
            report(
                f"{name}-{dim}: an epoch, × its arithmetic",
                4 * epoch / (3 * counts["trained"] * rate),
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
    main(
        __doc__,
        {"start_up": start_up, "models": models, "audit": audit, "notebook": notebook} | on_graphs,
    )
