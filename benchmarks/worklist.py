"""How good and how fast suggest, audit, extend and predict are."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from common import WN18RR, command, main, report, seconds

import rootward
from rootward.completion.predicting import fact_table
from rootward.evaluation.protocol import evaluate

COLUMNS = ["head", "relation", "tail"]


def _codex(data: Path) -> pd.DataFrame:
    graph = rootward.read_graph(data / "benchmarks/codex-s")
    return fact_table(graph, np.random.default_rng(0).permutation(graph.triples))


def _among(table: pd.DataFrame, facts: pd.DataFrame) -> np.ndarray:
    return pd.MultiIndex.from_frame(table[COLUMNS]).isin(pd.MultiIndex.from_frame(facts[COLUMNS]))


def suggest(data: Path) -> None:
    facts = _codex(data)
    hidden, shown = facts[: len(facts) // 10], facts[len(facts) // 10 :]
    table = rootward.train(shown, progress=False).suggest(top=1000, progress=False)
    hits, confidence = _among(table, hidden), table["confidence"].to_numpy()
    report("suggest on CoDEx-S, hidden facts in the top 300", hits[:300].sum(), "≥ 150")
    error = np.abs((hits - confidence).reshape(5, -1).mean(1)).mean()
    report("suggest on CoDEx-S, calibration error of the top 1,000 in 5 bins", error, "≤ 0.05")


def audit(data: Path) -> None:
    facts, random = _codex(data), np.random.default_rng(1)
    entities = pd.unique(facts[["head", "tail"]].to_numpy().ravel())
    of_type = facts.groupby("relation")["tail"].unique()
    for kind, target in (("random tails", "≥ 200"), ("tails of the right type", "")):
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
        mrrs.append(
            evaluate(
                model._trained.embedding, graph, numbers[(numbers >= 0).all(1)].astype(np.int32)
            )["mrr"]
        )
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
        model = rootward.train(data / WN18RR, dim=32, out=folder, progress=False)
        model.predict("02084071", "_hypernym")
        report(
            "predict on WN18RR, ms",
            1000 * seconds(lambda: model.predict("02084071", "_hypernym"), 99),
            "≤ 5",
        )
        done = command("predict", folder, "--head", "02084071", "--relation", "_hypernym", "--json")
        report("predict on WN18RR, the command's seconds", done.seconds, "≤ 3")
        done = command("suggest", folder, "--top", 1000, "--json", "--quiet")
        report(
            "suggest 1,000 over WN18RR, seconds", done.seconds, "≤ 60", f"{done.gigabytes:.1f} GB"
        )


if __name__ == "__main__":
    main(__doc__, {part.__name__: part for part in (suggest, audit, extend, answering)})
