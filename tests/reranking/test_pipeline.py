"""The two-stage order, through the public calls."""

import copy
import json
import pickle

import numpy as np
import pytest
import torch
from helpers import as_text, brute_ranks, compound_ontology, facts_of, random_facts

import rootward
from rootward.errors import SettingsError, StorageError
from rootward.reranking.learning import reference_logits
from rootward.training import second_stage

FACTS, NAMES = compound_ontology()
QUICK = {"epochs": 12, "dim": 16, "progress": False}


@pytest.fixture(scope="module", autouse=True)
def two_folds():
    """They are enough here, and take half the time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(second_stage, "_MOST_FOLDS", 2)
        yield


def splits(test=slice(60, 120)):
    shuffled = [FACTS[i] for i in np.random.default_rng(0).permutation(len(FACTS))]
    given = {"train": shuffled[120:], "valid": shuffled[:60], "test": shuffled[test]}
    return rootward.read_graph(given, names=NAMES)


@pytest.fixture(scope="module")
def given():
    return rootward.train(splits(), **QUICK)


@pytest.fixture(scope="module")
def own():
    return rootward.train(rootward.read_graph(FACTS, names=NAMES), **QUICK)


def whole_order(model, anchor, directed):
    """Every entity's score, from `predict` alone."""
    graph, (asked, sought) = model.graph, ("tail", "head") if directed % 2 else ("head", "tail")
    query = {asked: graph.entities.ids[anchor], "relation": graph.relations.ids[directed // 2]}
    table = model.predict(**query, top=10**6, include_known=True)
    return table.set_index(sought)["score"][list(graph.entities.ids)].tolist()


@pytest.mark.parametrize("model", [None, "hake"])
def test_evaluate_equals_brute_force_over_predict(given, model):
    if model:
        given = rootward.train(splits(), model=model, evidence="graph", **QUICK)
    graph, metrics = given.graph, given.evaluate(progress=False)
    ranks = brute_ranks(lambda *query: whole_order(given, *query), graph.test, graph.triples)
    assert (metrics["mrr"], metrics["mr"]) == pytest.approx((np.mean(1 / ranks), ranks.mean()))
    assert metrics == given.record["test"]
    assert given.evaluate("valid", progress=False) == given.record["valid"]


def test_the_embeddings_own_metrics_are_those_of_the_embedding_alone(given):
    alone = rootward.train(splits(), evidence="embedding", **QUICK).record["test"]
    assert alone["mrr"] == given.record["test"]["embedding"]["mrr"]
    assert "embedding" not in alone
    assert given.record["test"]["mrr"] > max(0.8, 2 * alone["mrr"])


@pytest.mark.parametrize("fixture", ["given", "own"])
def test_score_equals_predict_and_limits_only_remove_rows(request, fixture):
    model = request.getfixturevalue(fixture)
    query = {"head": "red leaf tip", "relation": "part_of", "top": 10**6}
    table = model.predict(**query, include_known=True)
    assert len(table) == len(model.graph.entities)
    assert table["score"].is_monotonic_decreasing
    scored = model.score_table(table[["head", "relation", "tail"]])
    for column in ("score", "embedding_score", "known", "implied"):
        assert scored[column].tolist() == table[column].tolist()
    outside = table[table["score"] < -100]
    assert len(outside) > 10
    assert outside["embedding_score"].is_monotonic_decreasing

    new = table[~table["known"] & (table["head"] != table["tail"])].reset_index(drop=True)
    assert model.predict(**query | {"top": 7}).equals(new[:7])
    some = new["tail"][::9].tolist()
    assert model.predict(**query, candidates=some).equals(new[::9].reset_index(drop=True))


def test_many_queries_get_the_answers_that_each_gets_alone(own):
    heads = list(own.graph.entities.ids)[:40]
    together = own.predict(queries=[(head, "is_a", "?") for head in heads], top=3, progress=False)
    for head in heads[::8]:
        rows = together[together["head"] == head].reset_index(drop=True)
        assert rows.equals(own.predict(head, "is_a", top=3))


def test_missing_facts_are_found_with_a_reason(own):
    ids = {name: id_ for id_, name in NAMES.items()}
    known, right, asked = facts_of(own.graph), 0, 0
    for name in (name for name in ids if len(name.split()) == 3):
        parent = name.split(" ", 1)[1]
        if (ids[name], "is_a", ids[parent]) not in known:
            (row,) = own.predict(name, "is_a", top=1).itertuples()
            asked, right = asked + 1, right + (row.tail_name == parent)
            assert row.reason not in ("the embedding alone", "weak evidence only")
    assert right >= 0.8 * asked > 10


def test_implied_answers_come_first_with_their_chain_but_not_on_given_splits(own, given):
    table = own.predict("young root tip", "is_a", top=6)
    assert table["implied"].tolist() == sorted(table["implied"], reverse=True)
    implied = table[table["implied"]].set_index("tail_name")["reason"]
    assert implied["tip"] == "implied by young root tip —is_a→ root tip —is_a→ tip"
    rest = own.predict("young root tip", "is_a", top=6 - len(implied), skip_implied=True)
    assert rest.equals(table[len(implied) :].reset_index(drop=True))
    assert not given.predict("young root tip", "is_a", top=10**6)["implied"].any()


def test_the_test_split_changes_no_score(given):
    other = rootward.train(splits(test=slice(60, 119)), **QUICK)
    assert list(other.graph.entities.ids) == list(given.graph.entities.ids)
    facts = [(h, r, t) for (h, r, _), (_, _, t) in zip(FACTS, FACTS[3:], strict=False)] + FACTS
    assert np.array_equal(other.score(facts), given.score(facts))


def test_the_kernel_computes_the_network_that_was_trained(own):
    pipeline = own._trained.pipeline
    scored = pipeline.scored(np.array([[3, 0], [5, 3], [9, 4]], np.int32))
    arrays = scored.lists.queries[:, 1].astype(np.int64), scored.inputs, scored.context
    batches = (torch.from_numpy(array).expand(3, *array.shape) for array in arrays)
    expected = reference_logits(tuple(map(torch.from_numpy, pipeline.ranker)), *batches)
    is_listed = scored.lists.candidates >= 0
    np.testing.assert_allclose(
        scored.logits[is_listed], expected.permute(1, 2, 0)[is_listed], atol=1e-4
    )
    np.testing.assert_allclose(np.exp(scored.scores).sum(1), 1)


def test_saved_pickled_and_copied_models_answer_alike(own, tmp_path):
    own.save(tmp_path)
    expected = own.predict("leaf", "is_a", top=30, include_known=True)
    for twin in (rootward.load(tmp_path), pickle.loads(pickle.dumps(own)), copy.deepcopy(own)):
        assert twin.predict("leaf", "is_a", top=30, include_known=True).equals(expected)
        assert twin.evaluate(progress=False) == own.record["test"]


def test_a_ranker_from_another_graph_is_refused(own, sample_model, tmp_path):
    own.save(ours := tmp_path / "ours")
    sample_model.save(theirs := tmp_path / "theirs")
    manifest, other = (json.loads((path / "rootward.json").read_text()) for path in (ours, theirs))
    manifest["files"]["words"] = entry = other["files"]["words"]
    (theirs / entry["name"]).rename(ours / entry["name"])
    (ours / "rootward.json").write_text(json.dumps(manifest))
    with pytest.raises(StorageError, match="does not fit its graph"):
        rootward.load(ours)


def test_an_extension_serves_answers_and_never_evaluation(own, tmp_path):
    added = [("N:1", "has_quality", "hairy"), ("N:1", "grows_on", "stem")]
    own.extend(added, names={"N:1": "old leaf tip"}, allow_new=True, progress=False).save(tmp_path)
    extended = rootward.load(tmp_path)
    assert extended.predict("old leaf tip", "is_a", top=1)["tail_name"][0] == "leaf tip"
    assert len(extended.predict("leaf", "grows_on")) == 10
    assert extended.evaluate(progress=False)["mrr"] == own.record["test"]["mrr"]


def test_a_relation_that_extend_adds_gets_path_rules(own):
    copies = [(head, "within", tail) for head, relation, tail in FACTS if relation == "part_of"]
    extended = own.extend(copies[1:], allow_new=True, progress=False)
    reasons = extended.explain(*copies[0], progress=False)["reasons"]
    assert any("this rule held" in reason for reason in reasons)


def test_a_stated_negative_is_no_answer(own):
    (first,) = own.predict("leaf", "part_of", top=1, skip_implied=True).itertuples()
    rows = [{"head": first.head, "relation": "part_of", "tail": first.tail, "negated": "true"}]
    denied = own.extend(rows, progress=False)
    assert first.tail not in set(denied.predict("leaf", "part_of", top=10**6)["tail"])


def _shuffled_names():
    return dict(zip(NAMES, np.random.default_rng(0).permutation(list(NAMES.values())), strict=True))


@pytest.mark.parametrize(
    "graph",
    [
        lambda: rootward.read_graph(FACTS, names=_shuffled_names()),
        lambda: rootward.read_graph(as_text(random_facts(150, 2, 1200))),
    ],
    ids=["shuffled names", "random facts"],
)
def test_the_ranker_does_no_harm(graph):
    test = rootward.train(graph(), **QUICK).record["test"]
    others = [test.get("embedding", test), *test["baselines"].values()]
    assert test["mrr_interval"][1] >= max(other["mrr"] for other in others)


def test_on_a_tiny_graph_the_embedding_answers_and_says_so():
    model = rootward.train(FACTS[:40], **QUICK)
    assert any("the embedding answers alone" in note for note in model.record["notes"])
    assert "reason" not in model.predict(*FACTS[0][:2])


@pytest.mark.parametrize("share", [0.99, 0.8])
def test_a_missing_mirror_ranks_first(share):
    random = np.random.default_rng(0)
    pairs = {(a, a // 10 * 10 + b) for a, b in random.integers(0, (300, 10), (500, 2)).tolist()}
    pairs = sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]})
    lone = [pairs[i] for i in random.permutation(len(pairs))[: round(2 * (1 - share) * len(pairs))]]
    facts = [
        (f"e{a}", "touches", f"e{b}") for a, b in pairs + [p[::-1] for p in pairs if p not in lone]
    ]
    model = rootward.train(facts, **QUICK)
    assert "embedding" in model.record["test"]
    firsts = [model.predict(f"e{b}", "touches", top=1)["tail"][0] for _, b in lone]
    assert all((int(first[1:]), b) in lone for first, (_, b) in zip(firsts, lone, strict=True))


def test_naming_a_model_leaves_the_embedding_alone(run, tmp_path):
    status, _, said = run("train", "--out", tmp_path, "--model", "roth", "--epochs", 1)
    assert status == 0
    assert said.count("--evidence words") == 1
    model = rootward.load(tmp_path)
    assert model.settings.evidence == "embedding"
    assert (
        rootward.train(model.graph, start_from=model, progress=False).settings.evidence
        == "embedding"
    )


def test_an_encoder_needs_words():
    with pytest.raises(SettingsError, match="evidence=words"):
        rootward.train(FACTS, evidence="graph", encoder="any")
