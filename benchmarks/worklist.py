"""How good and how fast suggest, audit, extend and predict are."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import WN18RR, command, main, report, seconds
from placement import RELEASES

import rootward
from rootward.completion.predicting import fact_table
from rootward.evaluation.ranking import rank
from rootward.graph.facts import both_directions
from rootward.graph.graph import Graph

COLUMNS = ["head", "relation", "tail"]
PO = "user-files/po.obo"


def _codex(data: Path) -> pd.DataFrame:
    graph = rootward.read_graph(data / "benchmarks/codex-s")
    return fact_table(graph, np.random.default_rng(0).permutation(graph.triples))


def _among(table: pd.DataFrame, facts: pd.DataFrame) -> np.ndarray:
    return pd.MultiIndex.from_frame(table[COLUMNS]).isin(pd.MultiIndex.from_frame(facts[COLUMNS]))


def _table(graph: Graph, facts: np.ndarray) -> pd.DataFrame:
    return fact_table(graph, facts)[COLUMNS]


def _calibration_error(hits: np.ndarray, confidence: np.ndarray) -> float:
    return np.mean([abs(gaps.mean()) for gaps in np.array_split(hits - confidence, 5)])


def suggest(data: Path) -> None:
    """A random tenth of the facts is hidden. The entities keep their text."""
    facts, po = _codex(data), rootward.read_graph(data / PO)
    order, tenth = np.random.default_rng(0).permutation(len(po.train)), len(po.train) // 10
    without = replace(po, train=po.train[np.sort(order[tenth:])])
    cases = (
        ("po.obo", without, _table(po, po.train[order[:tenth]]), 100, "≥ 80"),
        ("CoDEx-S", facts[len(facts) // 10 :], facts[: len(facts) // 10], 300, "≥ 230"),
    )
    for name, shown, hidden, top, target in cases:
        model = rootward.train(shown, progress=False)
        for length in (top, 1000):
            table = model.suggest(top=length, progress=False)
            hits, confidence = _among(table, hidden), table["confidence"].to_numpy()
            work, is_target = f"suggest on {name}, top {length}", length == top
            beside = f"estimated missing share {table.attrs['missing_share']:.3f}"
            report(f"{work}, hidden facts", hits.sum(), target * is_target, beside)
            error = _calibration_error(hits, confidence)
            beside = f"mean confidence {confidence.mean():.2f}"
            report(f"{work}, calibration error in 5 bins", error, "≤ 0.08" * is_target, beside)
    table = rootward.train(progress=False).suggest("uses_currency", progress=False)
    confidence = table["confidence"]
    beside = f"the highest is {confidence.max():.2f}"
    report("suggest on the sample, currencies at ≥ .5", (confidence >= 0.5).sum(), "≤ 0", beside)


def _with_uncles(graph: Graph, count: int) -> tuple[Graph, pd.DataFrame]:
    """Some terms get, in place of a parent, another child of a grandparent."""
    facts, random, swapped = graph.train.copy(), np.random.default_rng(0), {}
    places = np.flatnonzero(facts[:, 1] == graph.relations.find("is_a"))
    children, _, parents = facts[places].T
    for place in random.permutation(places):
        child, _, parent = facts[place]
        uncles = children[np.isin(parents, parents[children == parent])]
        uncles = np.setdiff1d(uncles, [child, *parents[children == child]])
        if len(uncles) and child not in swapped and len(swapped) < count:
            facts[place, 2], swapped[child] = random.choice(uncles), place
    wrong = _table(graph, facts[list(swapped.values())])
    return replace(graph, train=np.unique(facts, axis=0)), wrong


def uncles(data: Path) -> None:
    graph, wrong = _with_uncles(rootward.read_graph(data / PO), 100)
    found = _among(rootward.train(graph, progress=False).audit(100, progress=False), wrong).sum()
    report("audit on po.obo, of 100 parents swapped for an uncle in the top 100", found, "≥ 60")


def audit(data: Path) -> None:
    facts, random = _codex(data), np.random.default_rng(1)
    entities = pd.unique(facts[["head", "tail"]].to_numpy().ravel())
    of_type = facts.groupby("relation")["tail"].unique()
    for kind, target in (("random tails", "≥ 230"), ("tails of the right type", "")):
        wrong = facts[:1000].copy()
        pools = (entities if target else of_type[relation] for relation in wrong["relation"])
        wrong["tail"] = [random.choice(pool) for pool in pools]
        wrong = wrong[~_among(wrong, facts)].drop_duplicates()[:300]
        table = rootward.train(pd.concat((facts, wrong)), progress=False).audit(300, progress=False)
        report(
            f"audit on CoDEx-S, of 300 planted {kind} in the top 300",
            _among(table, wrong).sum(),
            target,
        )


def releases(data: Path) -> None:
    """Against what curators did later, between terms that both releases have."""
    for name, (earlier, later, *_) in RELEASES.items():
        model = rootward.train(data / earlier, progress=False)
        graph = rootward.read_graph(data / later)
        facts, ids = _table(graph, graph.triples), list(graph.entities.ids)
        table = model.suggest(top=100, progress=False)
        beside = f"mean confidence {table['confidence'].mean():.2f}"
        report(f"suggest on {name}, of the top 100 added", _among(table, facts).sum(), "", beside)
        table = model.audit(len(model.graph.triples), progress=False)
        is_removed = ~_among(table, facts) & table[["head", "tail"]].isin(ids).all(axis=1)
        beside = f"by chance {100 * is_removed.mean():.1f}"
        report(f"audit on {name}, of the top 100 removed", is_removed[:100].sum(), "", beside)


def speed(data: Path) -> None:
    with TemporaryDirectory() as folder:
        rootward.train(data / PO, out=folder, progress=False)
        for name in ("suggest", "audit"):
            done = command(name, folder, "--json", "--quiet")
            report(f"{name} on po.obo, seconds", done.seconds, "≤ 10")


def extend(data: Path) -> None:
    facts = _codex(data)
    entities = np.unique(facts[["head", "tail"]].to_numpy())
    late = (
        facts[["head", "tail"]]
        .isin(np.random.default_rng(2).choice(entities, len(entities) // 20, False))
        .any(axis=1)
    )
    old, given, asked = facts[~late], facts[late][0::2], facts[late][1::2]
    base, models = rootward.train(old, progress=False), []
    quick = seconds(lambda: models.append(base.extend(given, progress=False)))
    slow = seconds(lambda: models.append(rootward.train(pd.concat((old, given)), progress=False)))
    mrrs = []
    for model in models:
        graph = model.graph
        ids = [part.ids.to_pylist() for part in (graph.entities, graph.relations, graph.entities)]
        numbers = np.column_stack(
            [pd.Index(i).get_indexer(asked[c]) for i, c in zip(ids, COLUMNS, strict=True)]
        )
        # `evaluate` leaves added facts out of its filter, so both models are ranked here.
        unseen = numbers[(numbers >= 0).all(1)].astype(np.int32)
        known = graph.index(np.concatenate((graph.triples, unseen)))
        mrrs.append(np.mean(1 / rank(model._trained.embedding, both_directions(unseen), known)))
    report(
        "extend on CoDEx-S, share of retraining's MRR",
        mrrs[0] / mrrs[1],
        "≥ 0.85",
        f"{mrrs[0]:.3f}; {mrrs[1]:.3f}",
    )
    report(
        "extend on CoDEx-S, share of retraining's time",
        quick / slow,
        "≤ 0.1",
        f"{quick:.2f} s; {slow:.1f} s",
    )


def answering(data: Path) -> None:
    with TemporaryDirectory() as folder:
        rootward.train(data / WN18RR, out=folder, progress=False)
        done = command("suggest", folder, "--top", 1000, "--json", "--quiet")
        report(
            "suggest 1,000 over WN18RR, seconds", done.seconds, "≤ 45", f"{done.gigabytes:.1f} GB"
        )


if __name__ == "__main__":
    parts = suggest, uncles, audit, releases, extend, speed, answering
    main(__doc__, {part.__name__: part for part in parts})
