"""Training and ranking on WN18RR, beside PyKEEN. Run it on an idle machine."""

from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from common import command, main, report, seconds

import rootward
from rootward.evaluation.ranking import rank
from rootward.graph.facts import both_directions
from rootward.models.embedding import Embedding
from rootward.training.fitting import choose_model
from rootward.training.sampling import Sampler, seeded
from rootward.training.step import Stepper

WN18RR = "benchmarks/WN18RR.tar.gz"


def _times(
    graph: rootward.Graph, steps: int | None, repeats: int, **settings: object
) -> tuple[float, float]:
    """Seconds for that many steps or an epoch, with its sampling; and to rank the test set."""
    model, sizes = (
        choose_model(graph, rootward.Settings(**settings)),
        (len(graph.entities), len(graph.relations)),
    )
    embedding = Embedding.initial(model, *sizes, seeded(0))
    sampler, step = (
        Sampler(graph.train, *sizes, model.settings, torch.device("cpu")),
        Stepper(embedding),
    )

    def train() -> None:
        for number, batch in enumerate(islice(sampler.epoch(0), steps), 1):
            step(batch, number, 0.1)

    def rank_facts(count: int | None = None) -> None:
        directed = both_directions(graph.test[:count])
        rank(embedding, directed, graph.answers_to(directed))

    train()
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
    steps, ranking = _times(graph, 10, 1, model="hake", dim=500, batch_size=512, negatives=1024)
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
        arguments = (
            "train",
            data / WN18RR,
            "--model",
            "roth",
            "--dim",
            32,
            "--out",
            folder,
            "--overwrite",
            "--json",
            "--quiet",
        )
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
    arguments = (
        "train",
        data / WN18RR,
        "--model",
        "hake",
        "--dim",
        500,
        "--names",
        data / "names/wn18rr.tsv",
    )
    done = command(*arguments, "--out", "runs/wn18rr-hake", "--overwrite", "--json", "--quiet")
    report(
        "HAKE-500 command, validation MRR",
        done.value["valid"]["mrr"],
        "≥ 0.482",
        f"test {done.value['test']['mrr']:.3f}",
    )
    report("HAKE-500 command, seconds", done.seconds, "≤ 300", f"{done.value['epochs']} epochs")
    report("HAKE-500 command, peak GB", done.gigabytes, "≤ 2")


if __name__ == "__main__":
    main(
        __doc__,
        {part.__name__: part for part in (roth_kernels, hake_kernels, roth_command, hake_command)},
    )
