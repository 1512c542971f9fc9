"""How time and memory grow at ten times the size, for the default model with its ranker.

Each generated ontology is used at `--terms` and at a tenth of that. The work grows with it: `score`
and `classify` get a triple for every ten terms, and `extend` a new term for every hundred. To
save time, `audit` judges `part_of` alone. Every call loads the model anew, as a command does.
The calls' memory is read from Linux's /proc.
"""

import argparse
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from common import command, hardware, report, seconds
from graphs import ONTOLOGIES

import rootward
from rootward.completion.predicting import fact_table

EPOCHS = 3


class Feature(NamedTuple):
    call: Callable[[], object]
    arguments: tuple[object, ...]  # of the command


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # the whole process's peak


def features(kind: str, terms: int, work: Path) -> dict[str, Feature]:
    """In an order in which they can run."""
    ONTOLOGIES[kind](path := work / "graph.obo", terms)
    graph, folder, grown = rootward.read_graph(path), work / "model", work / "grown"
    facts = np.random.default_rng(0).permutation(graph.train)[: terms // 10]
    table = fact_table(graph, facts)[["head", "relation", "tail"]]
    table.to_csv(known := work / "known.csv", index=False)
    new = table[: terms // 100].assign(head=[f"NEW:{n}" for n in range(terms // 100)])
    new.to_csv(added := work / "added.csv", index=False)
    # Only the time matters, so the labels are arbitrary.
    table = table.assign(tail=np.roll(table["tail"], 1), label=table.index % 2 == 0)
    table.to_csv(labelled := work / "labelled.csv", index=False)
    fact = head, relation, _ = "T:0000049", "is_a", "T:0000007"
    name, model = "new gibaba", partial(rootward.load, folder, "cpu")
    quiet, anew = {"progress": False}, {"overwrite": True}
    every = {
        "train": Feature(
            lambda: rootward.train(path, out=folder, epochs=EPOCHS, device="cpu", **quiet, **anew),
            (path, "--epochs", EPOCHS, "--device", "cpu", "--overwrite", "--out", folder),
        ),
        "evaluate": Feature(lambda: model().evaluate(**quiet), (folder,)),
        "predict": Feature(
            lambda: model().predict(head, relation),
            (folder, "--head", head, "--relation", relation),
        ),
        "score": Feature(lambda: model().score_table(known), (folder, known)),
        "explain": Feature(lambda: model().explain(*fact, **quiet), (folder, *fact)),
        "place": Feature(lambda: model().place(name=name, **quiet), (folder, "--name", name)),
        "suggest": Feature(lambda: model().suggest(**quiet), (folder,)),
        "audit": Feature(
            lambda: model().audit(folds=2, relation="part_of", **quiet),
            (folder, "--folds", 2, "--relation", "part_of"),
        ),
        "classify": Feature(lambda: model().classify(labelled, **quiet), (folder, labelled)),
        "extend": Feature(
            lambda: model().extend(added, **quiet).save(grown, **anew),
            (folder, added, "--overwrite", "--out", grown),
        ),
        "similar": Feature(lambda: model().similar(head), (folder, head)),
    }
    if kind == "no_names":
        del every["place"]
    return every


def cost_of_call(name: str, feature: Feature) -> Cost:
    Path("/proc/self/clear_refs").write_text("5")  # resets this process's peak
    taken = seconds(feature.call)
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return Cost(taken, int(kibibytes) * 1024 / 1e9)


def cost_of_command(name: str, feature: Feature) -> Cost:
    finished = command(name, *feature.arguments, ROOTWARD_DEVICE="cpu")
    return Cost(finished.seconds, finished.gigabytes)


def costs(kind: str, terms: int, measure: Callable[[str, Feature], Cost]) -> dict[str, Cost]:
    with TemporaryDirectory() as work:
        every = features(kind, terms, Path(work))
        found = {name: measure(name, feature) for name, feature in every.items()}
        record = rootward.load(Path(work, "model"), "cpu").record
    if "embedding" not in record["test"] or ("place" in every and not record["placement"]):
        print(f"| {kind}: no ranker or no placer was kept at {terms:,} terms | | | |")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help=f"of {', '.join(ONTOLOGIES)}; by default all")
    parser.add_argument("--terms", type=int, default=10_000, help="the larger size")
    parser.add_argument("--commands", action="store_true", help="in place of the Python calls")
    options = parser.parse_args()
    kinds = options.kinds or list(ONTOLOGIES)
    measure = cost_of_command if options.commands else cost_of_call
    print(hardware(), end="\n\n")
    print("| Work | Growth | Target | Beside |\n| --- | --- | --- | --- |", flush=True)
    costs("hub", 500, cost_of_call)  # imports, and compiles
    # The small graphs come first, since a process keeps some of the memory that it has used.
    small = {kind: costs(kind, options.terms // 10, measure) for kind in kinds}
    for kind in kinds:
        for name, after in costs(kind, options.terms, measure).items():
            before = small[kind][name]
            for what, unit, a, b in zip(
                ("time", "memory"), ("s", "GB"), before, after, strict=True
            ):
                report(f"{kind}: {name}, {what}", b / a, "≤ 10", f"{a:.2f} to {b:.2f} {unit}")


if __name__ == "__main__":
    main()
