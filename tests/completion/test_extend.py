import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from helpers import facts_of, write_splits

import rootward
from rootward.completion.duplicates import near_duplicates
from rootward.errors import InputError
from rootward.graph.vocabulary import Vocabulary

QUICK = {"dim": 8, "epochs": 5, "evidence": "embedding", "progress": False}


@pytest.fixture(scope="module")
def ontology(tmp_path_factory):
    names = ["shoot system", "leaf", *(f"organ {i}" for i in range(2, 60))]
    terms = [f"[Term]\nid: PO:{i}\nname: {name}\n" for i, name in enumerate(names)]
    for i in range(1, len(terms)):
        terms[i] += f"is_a: PO:{i // 2}\nrelationship: part_of PO:{i // 5}\n"
    terms.append("[Term]\nid: PO:99\nname: lonely term\n")
    terms.append("[Term]\nid: PO:98\nis_obsolete: true\nreplaced_by: PO:1\n")
    path = tmp_path_factory.mktemp("ontology") / "small.obo"
    path.write_text("format-version: 1.2\n\n" + "\n".join(terms))
    return rootward.train(path, **QUICK)


@pytest.fixture(scope="module")
def with_unseen(sample_model, tmp_path_factory):
    """Zambia, Malawi and their capitals are only in the given test split."""
    facts = sorted(facts_of(sample_model.graph))
    test = [fact for fact in facts if {"Zambia", "Malawi"} & set(fact)]
    train = [fact for fact in facts if fact not in test]
    graph = write_splits(tmp_path_factory.mktemp("splits"), train=train, test=test)
    return rootward.train(graph, evidence="embedding", progress=False), test


def test_names_are_resolved_as_predict_resolves_them(ontology):
    extended = ontology.extend([("frond", "is_a", " Leaf")], progress=False)
    assert facts_of(extended.graph) - facts_of(ontology.graph) == {("frond", "is_a", "PO:1")}
    assert len(extended.graph.entities) == len(ontology.graph.entities) + 1


@pytest.mark.parametrize(
    ("row", "message", "can_confirm"),
    [
        ("frond\tIs_a\tleaf", "new relation, but resembles 'is_a'", True),
        ("frond\tlikes\tleaf", "'likes' would be a new relation", True),
        ("frond\tis_a\tshoot sytsem", r"resembles 'PO:0' \(shoot system\)", True),
        ("frond\tis_a\tpo_01", "resembles 'PO:1'", True),
        ("frond\tis_a\tleaf\nFrond\tpart_of\tleaf", "'frond' .* resembles 'Frond'", True),
        ("frond\tis_a\tPO:98", "obsolete, and replaced by PO:1", True),
        ("frond\tis_a\t?", r"\? in place of an id", False),
        ("frond\tleaf", "no relation column", False),
        ("frond\tis_a\tleaf\nstem\tis_a\t", "line 2: .* missing", False),
    ],
)
def test_a_likely_mistake_stops_it(ontology, tmp_path, row, message, can_confirm):
    (path := tmp_path / "new.tsv").write_text(row + "\n")
    with pytest.raises(InputError, match=message):
        ontology.extend(path, allow_new=not can_confirm, header=False)
    if can_confirm:
        extended = ontology.extend(path, allow_new=True, header=False, progress=False)
        assert extended.score_table(path, header=False)["known"].all()


def test_ids_that_differ_in_their_numbers_or_are_short_are_not_duplicates():
    ids = ["PO:0025034", "ear", "http://a.org/x/cat", "007", "PO:0025035", "eat"]
    ids += ["http://a.org/x/car", "7"]
    assert near_duplicates(Vocabulary("entity", pa.array(ids)), 4) == {7: 3}


def test_a_new_name_matches_the_first_entity_that_has_it():
    ids = pa.array([f"T:{number}" for number in range(6)])
    names = pa.array(["leaf", "root", "Leaf", "LEAF!", "stem", "stem"])
    assert near_duplicates(Vocabulary("entity", ids, names), 3) == {3: 0, 5: 4}


def test_an_obo_file_keeps_its_labels_and_the_command_lists_its_ids(ontology, run, tmp_path):
    ontology.save(model := tmp_path / "model")
    (new := tmp_path / "new.obo").write_text("[Term]\nid: PO:60\nname: frond\nis_a: PO:1\n")
    assert run("extend", model, new, "--out", model)[0] == 2
    status, out, err = run("extend", model, new, "--out", model, "--overwrite", "--json")
    assert (status, json.loads(out)["new_entities"]) == (0, ["PO:60"])
    assert "1 new entity: PO:60" in err
    assert rootward.load(model).predict("frond", "part_of")["head"][0] == "PO:60"


def test_the_stand_in_is_nobodys_own_vector(with_unseen, tmp_path):
    model, unseen = with_unseen[0], {"Zambia", "Malawi", "Lusaka", "Lilongwe"}
    trained = set(model.graph.entities.ids.to_pylist()) - unseen
    assert set(model.similar("Angola", 10**4)["entity"]) == trained - {"Angola"}
    with pytest.raises(InputError, match="no vector of its own"):
        model.similar("Zambia")
    levels = model.levels()
    assert set(levels["entity"][levels["level"].isna()]) == unseen
    model.export("numpy", tmp_path / "v.npz")
    assert set(np.load(tmp_path / "v.npz")["ids"]) == trained


def test_an_entity_seen_only_in_the_test_split_can_be_trained(with_unseen, tmp_path):
    old, test = with_unseen
    borders = [fact for fact in test if fact[1] == "borders" and "Malawi" not in fact]
    old.extend(borders, progress=False).save(tmp_path)
    new, zambia = rootward.load(tmp_path), old.graph.entities.find("Zambia")
    moved = (new.weights["entity"] != old.weights["entity"]).any(1)
    assert np.flatnonzero(moved).tolist() == [zambia]
    assert np.flatnonzero(new.has_own_vector != old.has_own_vector).tolist() == [zambia]
    assert new.predict("Zambia", "on_continent", include_known=True)["tail"][0] == "Africa"
    assert new.evaluate(progress=False) == old.evaluate(progress=False)


def test_a_new_run_leaves_a_term_without_facts_the_stand_in(ontology):
    terms = ["lonely term", "other lonely term"]
    graph = ontology.graph
    graph = replace(graph, entities=graph.entities.with_ids(pa.array(terms[1:])))
    model = rootward.train(graph, **QUICK).extend([("frond", "is_a", "leaf")], progress=False)
    again = rootward.train(model.graph, **QUICK)  # the new entity is numbered after those two
    assert again.has_own_vector[-3:].tolist() == [False, False, True]
    assert len(set(again.score([(term, "is_a", "leaf") for term in terms]))) == 1


def test_a_term_without_facts_can_be_trained(ontology):
    assert not ontology.has_own_vector[-1]
    extended = ontology.extend([("lonely term", "is_a", "leaf")], progress=False)
    assert extended.has_own_vector.all()


@pytest.mark.parametrize("name", ["hake", "atth"])
def test_a_format_1_model_can_be_extended(name):
    old = rootward.load(Path(__file__).parents[1] / "storage" / "format-1" / name)
    new = old.extend([("novel", old.graph.relations.ids[0], "root")], progress=False)
    assert new.has_own_vector.all()
    assert new.evaluate()["mrr"] == old.evaluate()["mrr"]


def test_added_facts_are_learned_by_a_new_run_and_are_part_of_its_identity(sample_model, tmp_path):
    graph = sample_model.extend([("Atlantis", "borders", "Spain")], progress=False).graph
    assert rootward.train(graph, out=tmp_path, **QUICK).has_own_vector.all()
    other = sample_model.extend([("Atlantis", "borders", "Peru")], progress=False).graph
    with pytest.raises(rootward.RootwardError, match="different graph"):
        rootward.train(other, out=tmp_path, resume=True, **QUICK)
