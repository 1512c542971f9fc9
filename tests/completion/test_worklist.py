import itertools

import networkx as nx
import numpy as np
import pytest
import torch
from helpers import as_text, facts_of, random_facts, write_splits

import rootward
from rootward.errors import InputError, SettingsError
from rootward.geometry.hyperboloid import distance, expmap

TREE = [(f"n{i}", "is_a", f"n{i // 2}") for i in range(2, 14)]
OTHERS = [
    ("n2", "needs", "n7"),
    ("n13", "needs", "n8"),
    ("n4", "twin", "n5"),
    ("n5", "twin", "n4"),
    ("n8", "twin", "n9"),
]


def rows(table):
    return list(zip(table["head"], table["relation"], table["tail"], strict=True))


@pytest.fixture(scope="module")
def tiny():
    roles = {"needs": "inherited", "twin": "inherited"}
    graph = rootward.read_graph(TREE + OTHERS, roles=roles)
    return rootward.train(graph, epochs=20, dim=4, progress=False)


def test_suggest_gives_all_new_facts_but_the_obvious(tiny):
    names = [f"n{i}" for i in range(1, 14)]
    new = set(itertools.product(names, ("is_a", "needs", "twin"), names)) - {*TREE, *OTHERS}
    everything = tiny.suggest(top=999, keep_obvious=True, progress=False)
    assert set(rows(everything)) == new
    np.testing.assert_array_equal(everything["score"], tiny.score(rows(everything)))
    assert everything["confidence"].isna().all()

    def up(name):
        return {f"n{int(name[1:]) >> shift}" for shift in range(4)}

    def is_obvious(head, relation, tail):
        if relation == "is_a":
            return tail in up(head) or head in up(tail)
        inherited = any(r == relation and h in up(head) and tail in up(t) for h, r, t in OTHERS)
        return head == tail or inherited or (head, relation, tail) == ("n9", "twin", "n8")

    def unordered(facts):
        return [(r, frozenset((h, t)) if r == "twin" else (h, t)) for h, r, t in facts]

    expected, got = [], rows(tiny.suggest(top=999, progress=False))
    parents = nx.DiGraph([(h, t) for h, _, t in TREE])
    for head, relation, tail in rows(everything):
        fact = head, relation, tail
        closes_cycle = relation == "is_a" and nx.has_path(parents, tail, head)
        if not (is_obvious(*fact) or closes_cycle or unordered([fact])[0] in unordered(expected)):
            expected.append(fact)
            if relation == "is_a":
                parents.add_edge(head, tail)
    assert got == expected
    loops = [head == tail for head, _, tail in rows(everything)]
    assert loops == sorted(loops)


@pytest.mark.parametrize(
    ("limit", "passes"),
    [
        ({"relation": "needs"}, lambda h, r, t: r == "needs"),
        ({"entity": "n6"}, lambda h, r, t: "n6" in (h, t)),
        ({"subtree": "n6"}, lambda h, r, t: {h, t} & {"n6", "n12", "n13"}),
        ({"prefix": "n1", "under": "n3"}, lambda h, r, t: t in ("n12", "n13")),
        (
            {"candidates": ["n2", "n3"], "entity": "n6"},
            lambda h, r, t: h == "n6" and t in ("n2", "n3"),
        ),
        (
            {"head_under": "n6", "prefix": "n2"},
            lambda h, r, t: h in ("n6", "n12", "n13") and t == "n2",
        ),
        ({"head_prefix": "n9"}, lambda h, r, t: h == "n9"),
        ({"head_candidates": ["n2", "n3"]}, lambda h, r, t: h in ("n2", "n3")),
        ({"subtree": "n1"}, lambda h, r, t: True),
    ],
)
def test_limits_filter_the_whole_list(tiny, limit, passes):
    options = {"top": 999, "keep_obvious": True, "progress": False}
    assert rows(tiny.suggest(**options, **limit)) == [
        f for f in rows(tiny.suggest(**options)) if passes(*f)
    ]


def test_predict_takes_the_same_limits(tiny):
    everything = tiny.predict("n6", "is_a", top=99)
    limited = tiny.predict("n6", "is_a", top=99, under="n3")
    assert rows(limited) == [
        fact for fact in rows(everything) if fact[2] in ("n6", "n7", "n12", "n13")
    ]
    with pytest.raises(InputError, match="No entity"):
        tiny.predict("n6", "is_a", prefix="x")


def test_paths_are_short_and_made_of_known_facts(tiny):
    table, known = tiny.suggest(top=999, progress=False), {*TREE, *OTHERS}
    assert table["path"].isna().any()
    for row in table.dropna(subset="path").itertuples():
        words = row.path.split()
        assert (words[0], words[-1]) == (row.head, row.tail)
        assert len(words) <= 7
        for a, arrow, b in zip(words[::2], words[1::2], words[2::2], strict=False):
            assert ((a, arrow[1:-1], b) if arrow[0] == "—" else (b, arrow[1:-1], a)) in known


def test_confidence_tells_how_many_suggestions_are_hidden_facts():
    facts = [
        (f"e{h}", f"r{r}", f"e{t}")
        for h, r, t in np.ndindex(200, 2, 200)
        if (h + r) % 20 == t % 20 and h != t
    ]
    facts = [facts[i] for i in np.random.default_rng(0).permutation(len(facts))]
    hidden, shown = set(facts[: len(facts) // 7]), facts[len(facts) // 7 :]
    model = rootward.train(shown, dim=8, epochs=20, progress=False)
    table = model.suggest("r1", top=500, progress=False)
    hits = np.array([fact in hidden for fact in rows(table)])
    assert 1 / 12 < table.attrs["missing_share"] < 1 / 3  # 1 / 6, within a factor of two
    assert hits[:200].mean() > 0.9 > 0.2 > hits[350:].mean()
    for part in (slice(200), slice(350, None)):
        assert table["confidence"][part].mean() == pytest.approx(hits[part].mean(), abs=0.12)
    assert table["confidence"].is_monotonic_decreasing


def test_a_complete_graph_gets_no_confident_suggestion(sample_model):
    table = sample_model.suggest(top=30, progress=False)
    assert table.attrs["missing_share"] < 0.03
    assert table["confidence"].max() < 0.5
    assert table["reason"].notna().all()
    assert sample_model.suggest("on_continent", progress=False).empty  # every country has its one


def test_audit_lists_a_fact_and_its_mirror_once(tiny):
    listed = rows(tiny.audit(999, progress=False))
    assert len({("n4", "twin", "n5"), ("n5", "twin", "n4")} & set(listed)) == 1
    assert set(listed) >= set(TREE)


@pytest.mark.parametrize("name", ["roth", "hake"])
def test_extend_places_a_new_entity_and_moves_no_old_one(sample_model, tmp_path, name):
    facts = facts_of(sample_model.graph)
    old = rootward.train(
        [f for f in facts if "Zambia" not in f], model=name, dim=64, progress=False
    )
    added = [f for f in facts if "Zambia" in f and f[1] == "borders"] + [
        ("Zambia", "likes", "Peru")
    ]
    old.extend(added, allow_new=True, progress=False).save(tmp_path)
    new = rootward.load(tmp_path)
    for kind, table in old._trained.embedding.tables.items():
        assert torch.equal(new._trained.embedding.tables[kind][: len(table)], table)
    assert "Africa" in new.predict("Zambia", "on_continent", top=2)["tail"].tolist()
    assert new.score_table(added)["known"].all()
    assert new.evaluate()["mrr"] == pytest.approx(old.evaluate()["mrr"], abs=1e-9)
    if name == "roth":  # it fits a ranker now, on the graph as it was
        scores = new.score(added)
        table = new.suggest(entity="Zambia", top=5, progress=False)
        assert table["confidence"].between(0, 1).all()
        np.testing.assert_array_equal(new.score(added), scores)
    with pytest.raises(InputError, match="that the model lacks"):
        new.extend(added)


def test_going_on_holds_out_nothing_that_was_learned(sample_model, tmp_path):
    facts, learned = (
        facts_of(sample_model.graph),
        facts_of(sample_model.graph, sample_model.graph.train),
    )
    grown = [*facts, ("Atlantis", "borders", "Spain")]
    model = rootward.train(
        grown, start_from=sample_model, seed=1, epochs=1, learning_rate=1e-6, progress=False
    )
    assert learned <= facts_of(model.graph, model.graph.train)
    assert model.record["test"]["mrr"] == pytest.approx(sample_model.record["test"]["mrr"], abs=0.1)
    scores = (m.score_table(grown[:50])["embedding_score"] for m in (model, sample_model))
    np.testing.assert_allclose(*scores, atol=0.01)
    with pytest.raises(SettingsError, match="dim"):
        rootward.train(grown, start_from=sample_model, dim=2)
    with pytest.raises(InputError, match="metrics would be false"):
        rootward.train(
            write_splits(tmp_path, train=grown, test=[*learned][:3]), start_from=sample_model
        )


@pytest.mark.parametrize("name", ["roth", "rote", "hake"])
def test_similar_is_the_models_own_distance(name):
    model = rootward.train(
        as_text(random_facts(30, 2, 200)), model=name, dim=8, epochs=20, progress=False
    )
    w, place = model._trained.embedding.weights, model.graph.entities.find("e7")
    if name == "hake":
        phases = ((w["entity_phase"] - w["entity_phase"][place]) / 2).sin().abs().sum(1)
        expected = w["phase_weight"][0] * phases + w["modulus_weight"][0] * (
            w["entity_modulus"] - w["entity_modulus"][place]
        ).norm(dim=1)
    elif name == "rote":
        expected = (w["entity"] - w["entity"][place]).norm(dim=1)
    else:
        root_c = w["raw_curvature"].mean().exp().log1p().sqrt()
        expected = (
            distance(expmap(w["entity"], root_c), expmap(w["entity"][place], root_c))[:, 0] / root_c
        )
    table, (distances, order) = model.similar("e7", 5), expected.sort()
    assert table["entity"].tolist() == model.graph.entities.ids_of(order[1:6])
    np.testing.assert_allclose(table["distance"], distances[1:6], rtol=1e-3)


def test_levels_stand_beside_true_depths(tiny):
    table = tiny.levels()
    assert table["depth"].tolist() == [int(name[1:]).bit_length() - 1 for name in table["entity"]]
    assert table.attrs["correlation"] == pytest.approx(
        np.corrcoef(table["level"].rank(), table["depth"].rank())[0, 1]
    )
