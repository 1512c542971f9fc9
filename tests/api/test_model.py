import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import facts_of

import rootward
from rootward.errors import InputError, SettingsError


@pytest.mark.parametrize("include_known", [False, True])
def test_predict_is_score_sorted(sample_model, include_known):
    known = facts_of(sample_model.graph)
    facts = [("France", "borders", tail) for tail in sample_model.graph.entities.ids.to_pylist()]
    left_out = {*known, ("France", "borders", "France")}
    scored = sorted(zip(sample_model.score(facts), facts, strict=True), key=lambda pair: -pair[0])
    expected = [(*f, s, f in known) for s, f in scored if include_known or f not in left_out]
    for top in (12, 10**9):
        table = sample_model.predict(
            head="France", relation="borders", top=top, include_known=include_known
        )
        assert (
            list(
                table[["head", "relation", "tail", "score", "known"]].itertuples(
                    index=False, name=None
                )
            )
            == expected[:top]
        )


def test_an_entity_answers_itself_only_in_a_relation_with_loops():
    facts = [("a", "binds", "a"), ("a", "binds", "b"), ("b", "is_a", "c"), ("a", "is_a", "c")]
    model = rootward.train(facts, epochs=2, progress=False)
    assert set(model.predict("c", "binds")["tail"]) == {"a", "b", "c"}
    assert set(model.predict("c", "is_a")["tail"]) == {"a", "b"}
    assert set(model.predict(tail="a", relation="is_a", top=2)["head"]) == {"b", "c"}


def test_the_answers_make_sense(sample_model):
    assert sample_model.predict("Peru", "on_continent", include_known=True)["tail"][0] == "Americas"
    heads = sample_model.predict(
        tail="Southern Africa", relation="in_region", top=5, include_known=True
    )
    assert heads["known"].sum() >= 4
    assert set(heads["tail"]) == {"Southern Africa"}


def test_many_queries_are_answered_in_their_order(sample_model, tmp_path):
    (tmp_path / "q.csv").write_text("head,relation,tail\nPeru,borders,?\n,borders,Chad\n")
    table = sample_model.predict(queries=tmp_path / "q.csv", top=3)
    singles = (
        sample_model.predict("Peru", "borders", top=3),
        sample_model.predict(None, "borders", "Chad", top=3),
    )
    assert table.to_numpy().tolist() == [
        row for single in singles for row in single.to_numpy().tolist()
    ]


def test_score_keeps_order_and_repeats(sample_model):
    true, false = ("Peru", "borders", "Chile"), ("Peru", "borders", "Laos")
    scores = sample_model.score([false, true, false])
    assert scores[0] == scores[2] < scores[1]
    assert sample_model.score_table([false, true])["known"].tolist() == [False, True]
    assert sample_model.score([]).shape == (0,)


def test_threads_can_share_a_model(sample_model):
    heads = sample_model.graph.entities.ids.to_pylist()[:40]

    def answers(head):
        return sample_model.predict(head, "borders")["score"].tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answers, heads)) == list(map(answers, heads))


def test_trained_on_facts_are_never_a_test(sample_model):
    graph = sample_model.graph
    train, test = (sorted(facts_of(graph, part)) for part in (graph.train, graph.test))
    mixed = sample_model.evaluate(triples=test + train[:9])
    assert (mixed["trained_on"], mixed["mrr"]) == (9, sample_model.evaluate()["mrr"])
    with pytest.raises(InputError, match="trained on"):
        sample_model.evaluate(triples=train[:9])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.predict("Frnace", "borders"), "closest: France"),
        (lambda m: m.predict("France", "border"), "closest: borders"),
        (lambda m: m.predict("France"), "Give a relation"),
        (lambda m: m.predict("France", "borders", "Spain"), "not both"),
        (lambda m: m.predict("France", "borders", top=0), "top"),
        (lambda m: m.predict(queries=[("France", "borders", "Spain")]), r"write \?"),
        (lambda m: m.score([("France", "borders", "Atlantis")]), "no entity 'Atlantis'"),
        (lambda m: m.score([("France", "borders", "Spain"), ("France", "borders", "")]), "line 2"),
        (lambda m: m.score(("France", "borders", "Spain")), "list of"),
        (lambda m: m.evaluate("train"), "test or valid"),
    ],
)
def test_mistakes_name_their_cause(sample_model, call, message):
    with pytest.raises(InputError, match=message):
        call(sample_model)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learning_rat": 1}, "Did you mean learning_rate"),
        ({"model": "RotHH"}, "Did you mean roth"),
        ({"dim": 0}, "dim=0"),
        ({"dim": 31}, "even"),
        ({"learning_rate": np.nan}, "finite"),
        ({"model": "mure", "recipe": "paper"}, "not on record"),
        ({"resume": True}, "needs out"),
    ],
)
def test_wrong_settings_are_refused(settings, message):
    with pytest.raises(SettingsError, match=message):
        rootward.train(**settings)


def test_a_used_model_can_be_pickled_and_copied(sample_model):
    expected = sample_model.predict("Peru", "borders")
    sample_model.suggest(top=3, progress=False)
    metrics = sample_model.evaluate(progress=False)
    for twin in (pickle.loads(pickle.dumps(sample_model)), copy.deepcopy(sample_model)):
        assert twin.predict("Peru", "borders").equals(expected)
        assert twin.evaluate(progress=False) == metrics
