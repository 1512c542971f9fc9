"""`explain`, what `suggest` leaves out, and models that have no ranker."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest

import rootward
from rootward.completion.confidence import missing_with_mirrors
from rootward.completion.knowledge import NOTHING_MEASURED
from rootward.completion.obvious import Obvious
from rootward.errors import InputError
from rootward.reranking.expected_answers import ExpectedAnswers

THESAURUS = [
    *((f"c{i}", "broader", f"c{i // 2}", True) for i in range(2, 10)),
    ("c4", "related", "c6", True),
    ("c6", "related", "c4", True),
    ("c4", "code", "x", True),
    ("c5", "code", "y", True),
    ("c8", "related", "c9", False),
]


def numbered(graph, *texts):
    ends, kinds = graph.entities.find, graph.relations.find
    return np.array([(ends(h), kinds(r), ends(t)) for h, r, t in map(str.split, texts)], np.int32)


def texts(table):
    return list(table["head"] + " " + table["relation"] + " " + table["tail"])


@pytest.fixture(scope="module")
def thesaurus():
    table = pd.DataFrame(THESAURUS, columns=["head", "relation", "tail", "label"])
    types = pd.DataFrame({"id": ["x", "y", "c1"], "type": ["ex:Code", "ex:Code", "Root"]})
    graph = rootward.read_graph(table, roles={"code": "functional"}, names=types)
    return rootward.train(graph, epochs=10, dim=4, progress=False)


@pytest.mark.parametrize(
    ("fact", "status", "reason"),
    [
        ("c4 broader c2", "known", "the graph states it"),
        ("c8 broader c1", "implied", "c8 —broader→ c4 —broader→ c2 —broader→ c1"),
        ("c2 broader c8", "contradicted", "a cycle with c8 —broader→ c4 —broader→ c2"),
        ("c2 broader c2", "contradicted", "under itself"),
        ("c2 related c8", "contradicted", "ancestor, and the graph has c8 —broader→ c4 —broader→"),
        ("c9 related c8", "contradicted", "stated to be false that c8 —related→ c9"),
        ("c4 code y", "contradicted", "one tail, and the graph has c4 —code→ x"),
        ("c8 related c6", "new", "c8 —broader→ c4 "),
    ],
)
def test_explain_gives_the_status_and_its_grounds(thesaurus, fact, status, reason):
    found = thesaurus.explain(*fact.split(), progress=False)
    assert found["status"] == status
    assert any(reason in text for text in found["reasons"])
    assert found["confidence"] is None


def test_explain_agrees_with_suggest_and_predict(sample_model, sample_folder, run):
    row = sample_model.suggest("uses_currency", 1, progress=False).iloc[0]
    fact = row["head"], row["relation"], row["tail"]
    status, output, _ = run("explain", sample_folder, *fact, "--json")
    found = json.loads(output)
    assert (status, found["status"]) == (0, "new")
    assert found["confidence"] == pytest.approx(row["confidence"])
    assert found["score"] == pytest.approx(row["score"])
    assert row["reason"] in found["reasons"]
    assert sample_model.predict(*fact[:2])["tail"][found["rank"] - 1] == fact[2]
    assert ": known" in run("explain", sample_folder, "Spain", "borders", "France")[1]
    assert run("explain", sample_folder, "Spain", "borders", "Frnace")[0] == 2


def test_a_model_with_nothing_to_measure_says_so_first(thesaurus, run, tmp_path):
    thesaurus.save(tmp_path)
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for command in ("suggest", "audit"):
        status, output, errors = run(command, tmp_path, "--json", "--quiet")
        assert status == 0
        assert errors.startswith(NOTHING_MEASURED)
        assert {row.get("confidence") for row in json.loads(output)} == {None}
    assert files == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_suggestions_keep_the_rules_of_the_relations(thesaurus):
    listed = texts(thesaurus.suggest(top=999, progress=False))
    assert not {"c4 code y", "c8 related c2", "c2 related c8"} & set(listed)
    codes = [text.split()[0] for text in listed if " code " in text]
    assert len(codes) == len(set(codes)) > 0
    everything = texts(thesaurus.suggest(top=999, keep_obvious=True, progress=False))
    assert {"c4 code y", "c8 related c2"} <= set(everything)
    assert not {"c8 related c9", "c9 related c8"} & set(everything)


def test_of_suggestions_that_conflict_the_better_stays(thesaurus):
    graph = thesaurus.graph
    facts = numbered(graph, "c3 broader c8", "c2 broader c7", "c7 related c4", "c5 related c7")
    assert Obvious(graph, graph.triples).compatible(facts).tolist() == [True, False, False, True]


def test_limits_by_type(thesaurus):
    table = thesaurus.suggest(tail_type="code", head_type="Root", keep_obvious=True, progress=False)
    assert set(zip(table["head"], table["tail"], strict=True)) == {("c1", "x"), ("c1", "y")}
    with pytest.raises(InputError, match="types are: Root, ex:Code"):
        thesaurus.suggest(head_type="Leaf")


def test_usual_types_and_cardinality_are_learned():
    facts = [(f"p{i}", "born_in", f"t{i % 3}") for i in range(30)] + [("q", "knows", "p0")]
    people = [f"p{i}" for i in range(30)]
    types = {"id": [*people, "q", "t0", "t1", "t2"], "type": ["person"] * 31 + ["town"] * 3}
    graph = rootward.read_graph(facts, names=pd.DataFrame(types))
    new = numbered(graph, "q born_in t0", "p0 born_in t1", "q born_in p1", "t1 born_in t0")
    assert Obvious(graph, graph.train)(new).tolist() == [False, True, True, True]
    queries = new[:, :2] * np.int32([1, 2])
    without, with_one, _, town = ExpectedAnswers(graph, graph.index(graph.train).adjacency)(queries)
    assert without > 10 * with_one > 10 * town


def test_decisions_count_as_known_or_false(thesaurus):
    rows = [("c7", "broader", "c5", "true"), ("c9", "code", "x", "false")]
    decided = pd.DataFrame(rows, columns=["head", "relation", "tail", "decision"])

    def listed(**options):
        return set(texts(thesaurus.suggest(top=999, progress=False, **options)))

    gone = listed(keep_obvious=True) - listed(keep_obvious=True, decisions=decided)
    assert gone == {"c7 broader c5", "c9 code x"}
    assert "c7 broader c2" not in listed(decisions=decided)  # it is implied by now


def test_the_share_of_missing_pairs_has_no_cliff():
    shares = missing_with_mirrors(0.1, np.linspace(0, 1, 1001))
    assert np.abs(np.diff(shares)).max() < 0.003
    np.testing.assert_allclose(shares[[0, 100, 1000]], [0.1, 0.01, 0.1])


def test_a_tree_is_audited_and_its_unplaced_term_is_suggested():
    ages = "big", "old"
    colours = ["red", "green", "blue", "black", "white", "pink", "grey", "brown"]
    things = ["leaf", "root", "stem", "seed", "petal", "fruit"]
    things += ["bud", "bark", "hair", "cell", "vein", "pod"]
    facts = [(thing, "is_a", "organ") for thing in things]
    facts += [(f"{c} {t}", "is_a", t) for c in colours for t in things]
    facts += [
        (f"{age} {c} {t}", "is_a", f"{c} {t}") for age, c, t in product(ages, colours, things)
    ]
    facts.remove(("big red leaf", "is_a", "red leaf"))
    facts[facts.index(("old blue seed", "is_a", "blue seed"))] = "old blue seed", "is_a", "pink pod"
    graph = rootward.read_graph(facts, names={"T:1": "big red leaf", "organ": "organ"})
    model = rootward.train(graph, epochs=10, dim=8, progress=False)
    assert texts(model.suggest(top=1, progress=False)) == ["T:1 is_a red leaf"]
    row = model.audit(1, folds=3, progress=False).iloc[0]
    assert (row["head"], row["best_new_tail"]) == ("old blue seed", "blue seed")
