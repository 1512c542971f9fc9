"""`evaluate`'s ranks, relations and candidates, against brute force over `predict`."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from helpers import facts_of

import rootward
from rootward.errors import InputError

SIZE = 260  # more than a shortlist holds


def types_of(entity):
    """Some have two types, some only the one that all share, and some none."""
    number = int(entity[1:])
    own = {f"t{number % 3}", f"t{number % 7}"} if number % 5 else set()
    return own | {"Thing"} if number % 11 else set()


@pytest.fixture(scope="module")
def graph():
    """Given splits, so that the measured model is the one that `predict` asks."""
    random = np.random.default_rng(0)
    heads, kinds = random.integers(SIZE, size=2400), random.integers(3, size=2400)
    near = (heads // 10 * 10 + random.integers(10, size=2400) + 10 * kinds) % SIZE
    tails = np.where(random.random(2400) < 0.8, near, random.integers(SIZE, size=2400))
    tails = np.where(kinds == 2, tails // 4, tails)
    facts = list(dict.fromkeys(zip(heads, kinds, tails, strict=True)))
    facts = [(f"e{h}", f"r{r}", f"e{t}") for h, r, t in facts]
    mirrors = [(t, "back", h) for h, r, t in facts[::2] if r == "r0"]
    splits = {"test": facts[:60], "valid": facts[60:260], "train": facts[260:] + mirrors}
    terms = [{"id": f"e{n}", "type": "|".join(sorted(types_of(f"e{n}")))} for n in range(SIZE)]
    return rootward.read_graph(splits, names=pd.DataFrame(terms))


@pytest.fixture(scope="module", params=["embedding", "graph"])
def model(request, graph):
    model = rootward.train(graph, evidence=request.param, dim=8, epochs=6, progress=False)
    assert ("embedding" in model.record["test"]) == (request.param == "graph")
    return model


def queries_of(facts):
    """(anchor, relation, side, answer), in both directions."""
    return [q for h, r, t in facts for q in ((h, r, "tail", t), (t, r, "head", h))]


@pytest.fixture(scope="module")
def predicted(model):
    """Every entity's scores for every test query, by `predict`."""
    asked = {query[:3] for query in queries_of(facts_of(model.graph, model.graph.test))}
    found = {}
    for side, anchor in (("tail", "head"), ("head", "tail")):
        queries = [{anchor: a, "relation": r, side: "?"} for a, r, s in asked if s == side]
        table = model.predict(queries=queries, top=SIZE, include_known=True, progress=False)
        for key, rows in table.groupby([anchor, "relation"]):
            found[*key, side] = rows.set_index(side).filter(like="score").to_dict()
    return found


LISTED = [f"e{n}" for n in range(0, SIZE, 2)]


@pytest.mark.parametrize(
    ("relation", "listed", "typed"),
    [
        pytest.param(None, None, False, id="all"),
        pytest.param(None, None, True, id="typed"),
        pytest.param("r1", LISTED, False, id="listed"),
        pytest.param(["r0", "r2"], LISTED, True, id="listed and typed"),
    ],
)
def test_every_rank_is_brute_forces(model, predicted, relation, listed, typed):
    graph = model.graph
    known, train = (set(queries_of(facts_of(graph, f))) for f in (graph.triples, graph.train))
    frequency, at_end = Counter(q[1:] for q in train), {q[1:] for q in known}
    expected = {}
    for anchor, kind, side, answer in queries_of(facts_of(graph, graph.test)):
        if (listed and answer not in listed) or (relation and kind not in relation):
            continue
        rivals = listed or graph.entities.ids_of(range(SIZE))
        rivals = [e for e in rivals if (anchor, kind, side, e) not in known]
        if typed and (own := types_of(answer) - {"Thing"} or types_of(answer)):
            rivals = [e for e in rivals if types_of(e) & own]
        elif typed:
            rivals = [e for e in rivals if (kind, side, e) in at_end]
        scores = predicted[anchor, kind, side] | {
            "frequency_score": {e: frequency[kind, side, e] for e in (*rivals, answer)}
        }
        row = {"candidates": len(rivals) + 1}
        for name, score in scores.items():
            signs = np.sign([score[e] - score[answer] for e in rivals])
            row[name.replace("score", "rank")] = 1 + (signs + 1).sum() / 2
        fact = (anchor, kind, answer) if side == "tail" else (answer, kind, anchor)
        expected[*fact, side] = row

    found = model.evaluate(
        relation=relation, typed=typed, candidates=listed, ranks=True, progress=False
    )
    table = found["ranks"].set_index(["head", "relation", "tail", "side"])
    assert table[list(row)].to_dict("index") == expected
    assert (found["queries"], found["facts"]) == (len(table), len({k[:3] for k in expected}))
    beside = {f"{k}_rank": v for k, v in found["baselines"].items()} | {"rank": found}
    if "embedding" in found:
        beside["embedding_rank"] = found["embedding"]
    for column, metrics in beside.items():
        assert metrics["mrr"] == pytest.approx((1 / table[column]).mean())
        assert metrics["hits@3"] == pytest.approx((table[column] <= 3).mean())
    for level, key in (("side", "by_side"), ("relation", "by_relation")):
        means = table.groupby(level)["rank"].mean().to_dict()
        assert {name: own["mr"] for name, own in found[key].items()} == pytest.approx(means)


def test_without_options_the_metrics_are_the_recorded_ones(model):
    for split in ("valid", "test"):
        assert model.evaluate(split, progress=False) == model.record[split]


def test_a_list_may_hold_the_answers_of_one_side_only(model):
    head, relation, tail = min(facts_of(model.graph, model.graph.test))
    found = model.evaluate(triples=[(head, relation, tail)], candidates=[tail], progress=False)
    assert (found["mrr"], found["candidates"], list(found["by_side"])) == (1, 1, ["tail"])
    other = next(e for e in LISTED if e not in (head, tail))
    with pytest.raises(InputError, match="among the candidates"):
        model.evaluate(triples=[(head, relation, tail)], candidates=[other])
    with pytest.raises(InputError, match=r"relation back\. Choose among: r0, r1, r2"):
        model.evaluate(relation=["r0", "back"])


def test_extending_changes_no_rank(model):
    grown = model.extend([("a newcomer", "r0", "e1")], progress=False)
    for options in ({}, {"typed": True}):
        before, after = (m.evaluate(ranks=True, progress=False, **options) for m in (model, grown))
        pd.testing.assert_frame_equal(before.pop("ranks"), after.pop("ranks"))
        assert before == after


def test_the_command_writes_the_ranks(run, sample_model, sample_folder, tmp_path):
    arguments = "evaluate", sample_folder, "--typed", "--relation", "borders", "--ranks"
    status, out, _ = run(*arguments, path := tmp_path / "ranks.tsv", "--json")
    expected = sample_model.evaluate(typed=True, relation="borders", ranks=True, progress=False)
    assert (status, json.loads(out)["mrr"]) == (0, expected["mrr"])
    pd.testing.assert_frame_equal(pd.read_csv(path, sep="\t"), expected["ranks"])
    assert run(*arguments, path)[0] == 2
    assert "candidates on average" in run(*arguments, path, "--overwrite")[1]
