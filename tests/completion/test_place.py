"""Placing terms, on made-up ontologies whose right answers are known."""

import json
import pickle
import zlib
from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import random_facts

import rootward
from rootward.completion.duplicates import same_terms
from rootward.completion.placement_table import UNMEASURED
from rootward.errors import InputError, StorageError
from rootward.evidence.encoder import SentenceEncoder
from rootward.graph.graph import Graph
from rootward.graph.vocabulary import Vocabulary
from rootward.placement.links import Links, Questions

QUICK = {"dim": 4, "epochs": 1, "progress": False}
LAZY = QUICK | {"model": "roth"}
NOUNS = ["cell", "tissue", "gland", "bone", "nerve", "vessel"]
KINDS = ["flat", "hollow", "branched", "striated"]
SITES = ["wing", "tail", "snout", "flank", "crest", "belly"]
NEW = {"name": "zorbic hollow gland", "definition": "A hollow gland that is part of a snout."}


def nonsense(number):
    syllables = list(map("".join, product("bdgkmprtvz", "aiou")))
    return "".join(np.random.default_rng(number).choice(syllables, 4)) + "x"


def ontology(leaves=8):
    """Facts and text. Each leaf is a kind of noun, and every other leaf is part of a site."""
    text = {"structure": "Anything in a body, and the body itself", "site": "A place in a body."}
    facts = [("site", "is_a", "structure")]
    for parent, names in (("structure", NOUNS), ("site", SITES)):
        facts += [(name, "is_a", parent) for name in names]
        text |= {name: f"A {parent} called {name}." for name in names}
    for noun, kind in product(NOUNS, KINDS):
        facts.append((parent := f"{kind} {noun}", "is_a", noun))
        text[parent] = f"A {noun} that is {kind}."
        for _ in range(leaves):
            name, site = f"{nonsense(len(text))} {parent}", SITES[len(text) // 2 % len(SITES)]
            facts.append((name, "is_a", parent))
            has_site = len(text) % 2
            facts += [(name, "part_of", site)] * has_site
            text[name] = f"A {parent}" + f" that is part of the {site}" * has_site + "."
    order = np.random.default_rng(0).permutation(len(text))
    id_of = {name: f"T:{number:04}" for name, number in zip(text, order, strict=True)}
    names = pd.DataFrame({"id": id_of.values(), "name": list(text), "definition": text.values()})
    names["synonyms"] = np.where(names["name"] == "flat bone", "bony plate", "")
    return [(id_of[h], r, id_of[t]) for h, r, t in facts], names


FACTS, NAMES = ontology()
TREE = [fact for fact in FACTS if fact[1] == "is_a"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("placing") / "model"
    rootward.train(rootward.read_graph(FACTS, names=NAMES), out=out, **QUICK)
    return out


@pytest.fixture(scope="module")
def model(folder):
    return rootward.load(folder)


def firsts(table):
    best = table[table["rank"] == 1]
    return dict(zip(best["relation"], best["tail_name"], strict=True))


def test_a_new_term_gets_its_parent_and_its_other_relations(model):
    table = model.place(**NEW, top=3)
    assert firsts(table) == {"is_a": "hollow gland", "part_of": "snout"}
    parents = table[table["relation"] == "is_a"]
    assert parents["rank"].tolist() == [1, 2, 3]
    assert parents["confidence"].is_monotonic_decreasing
    assert parents["confidence"].iloc[0] > 0.8 > 0.2 > parents["confidence"].iloc[1]
    assert "“hollow gland”" in parents["reason"].iloc[0]
    assert set(zip(table["head"], table["definition"], strict=True)) == {tuple(NEW.values())}
    assert table.attrs == {"notes": [], "placement": model.record["placement"]}
    assert model.record["placement"]["hits@1"] > 0.9


@pytest.mark.parametrize("step", [1, -1], ids=["head noun last", "head noun first"])
def test_a_term_goes_under_its_head_noun_and_not_under_a_longer_modifier(step):
    def spelled(name):
        return " ".join(name.split()[::step])

    names = NAMES[["id"]].assign(name=NAMES["name"].map(spelled))
    model = rootward.train(rootward.read_graph(TREE, names=names), **LAZY)
    if step == 1:
        table = model.place(name="hollow bone nerve", progress=False)
        assert table["tail_name"][0].endswith("nerve")
    table = model.place(name=spelled("quix hollow bone"), progress=False)
    assert table["tail_name"][0] == spelled("hollow bone")
    assert table["confidence"][0] > 0.8


def test_a_relation_that_the_text_does_not_support_gets_little_confidence(model):
    table = model.place(name=NEW["name"], definition="A hollow gland.", relation="part_of")
    assert set(table["relation"]) == {"part_of"}
    assert table["confidence"].max() < 0.25


def test_names_that_say_nothing_are_measured_at_chance():
    """No feature may show where a hidden term was, not even through its children."""
    parents = np.random.default_rng(0).integers(0, np.minimum(np.arange(1, 700), 200))
    facts = [(nonsense(n), "is_a", nonsense(p)) for n, p in enumerate(parents, 1)]
    table = rootward.train(facts, **LAZY).place(name=nonsense(999), progress=False)
    assert table.attrs["placement"]["terms"] > 200
    assert table.attrs["placement"]["hits@1"] < 0.06
    assert table["confidence"].max() < 0.1


def test_a_long_table_gives_what_its_terms_give_alone(model):
    names = ["quix flat nerve", "细胞 cell", "???!x", "hollow bone", NEW["name"]]
    others = [f"{nonsense(number)} cell" for number in range(1000, 1254)]
    table = model.place(pd.DataFrame({"name": others + names, "type": "unseen"}), progress=False)
    table = table[table["term"].isin(names)].reset_index(drop=True)
    alone = pd.concat([model.place(name=name) for name in names], ignore_index=True)
    columns = ["head", "relation", "tail", "rank", "confidence", "reason"]
    pd.testing.assert_frame_equal(table[columns], alone[columns])
    assert table["existing"].notna().tolist() == (table["head"] == "hollow bone").tolist()


@pytest.mark.parametrize(
    ("term", "existing"),
    [
        ({"name": "Flat-Bones"}, "flat bone"),
        ({"name": "bony plates"}, "flat bone"),
        ({"name": "plate", "synonyms": "flat bone"}, "flat bone"),
        ({"name": "nerve of the striated"}, "striated nerve"),
        ({"name": "branchd vessel"}, "branched vessel"),
        ({"name": "brush", "definition": "a vessel that is branched"}, None),  # too short to tell
        ({"name": "flat bone marrow"}, None),
        ({"name": "flat bonk"}, None),
        ({"name": "pollow gland"}, None),
        ({"name": "frame", "definition": "Anything in a body, and the body itself."}, "structure"),
    ],
)
def test_a_term_that_exists_is_pointed_out(model, term, existing):
    table = model.place(**term)
    assert set(table["existing_name"].dropna()) == {existing} - {None}
    assert len(table.attrs["notes"]) == (existing is not None)


def test_a_definition_or_synonym_that_several_terms_share_is_no_sign():
    texts = pa.array(["An instrument of this maker, of any one kind."] * 3)
    terms = Vocabulary("entity", pa.array(["alpha", "beta", "gamma"]), definitions=texts)
    found = same_terms(terms.take([0, 0]), terms, np.array([[1, 2], [1, -1]]), [False] * 2)
    assert found == {1: (1, "the same definition")}
    terms = Vocabulary("entity", terms.id_column, synonyms=pa.array([["misc feature"]] * 3))
    found = same_terms(terms.take([0, 0]), terms, np.array([[1, 2], [1, -1]]), [False] * 2)
    assert found == {1: (1, "a name or synonym in common")}


def test_a_term_is_never_put_under_itself_or_its_descendants(model):
    assert "flat bone" not in set(model.place(name="flat bone", top=99)["tail_name"])
    (id_,) = NAMES["id"][NAMES["name"] == "bone"]
    table = model.place([[id_]], top=99)
    assert not table["tail_name"].str.contains("bone").any()
    assert table["tail_name"][table["known"]].tolist() == ["structure"]
    table = model.place(name="odd bone", facts=[("flat bone", "is_a", "odd bone")], top=99)
    assert firsts(table)["is_a"] == "bone"
    assert not table["tail_name"].str.contains("flat bone").any()


def test_known_facts_place_a_term_whose_name_says_nothing():
    facts = [(nonsense(c), "is_a", "thing") for c in range(10)]
    for number in range(10, 800):
        facts += [(nonsense(number), "is_a", nonsense(number % 10))]
        facts += [(nonsense(number), "lives_in", nonsense(1000 + number % 10))]
    model = rootward.train(facts, **LAZY)
    for group in (3, 7):
        known = [("quux", "lives_in", nonsense(1000 + group))]
        table = model.place(name="quux", facts=known, progress=False)
        assert firsts(table) == {"is_a": nonsense(group)}
        assert table["confidence"][0] > 0.5 > model.place(name="quux")["confidence"][0]


@pytest.mark.parametrize("hierarchy", [[], [("wing", "part_of", "body")]])
def test_where_few_entities_have_a_parent_a_term_gets_the_relations_of_similar_ones(hierarchy):
    facts = [(f"{nonsense(n)} {NOUNS[n % 6]}", "found_in", SITES[n % 6]) for n in range(300)]
    model = rootward.train(facts + hierarchy, **LAZY)
    table = model.place(name="quux bone", progress=False)
    assert (firsts(table), table.attrs["placement"]) == ({"found_in": "flank"}, None)
    assert table["confidence"][0] > 0.8
    assert model.place(name="骨")["confidence"][0] < 0.5
    table = model.place(name="骨", facts=[("骨", "found_in", "wing")])
    assert table.empty
    assert table.attrs["notes"] == ["Nothing more can be proposed for “骨”. Try naming a relation."]


@pytest.mark.parametrize("both", [False, True])
def test_a_hierarchy_that_points_down_gets_true_facts(both):
    facts = [(parent, "narrower", child) for child, _, parent in TREE]
    facts += [(child, "broader", parent) for child, _, parent in TREE[5:]] * both
    model = rootward.train(rootward.read_graph(facts, names=NAMES), **LAZY)
    table = model.place(**NEW, top=1, progress=False)
    fact = (
        (NEW["name"], "broader", "hollow gland")
        if both
        else ("hollow gland", "narrower", NEW["name"])
    )
    assert table[["head_name", "relation", "tail_name"]].to_numpy().tolist() == [list(fact)]
    assert table["term"].tolist() == [NEW["name"]]
    if both:
        with pytest.raises(InputError, match="parents: broader"):
            model.place(**NEW, relation="narrower")


def test_the_test_split_changes_nothing_and_the_seed_fixes_the_rest():
    held = [fact for fact in FACTS if fact[1] == "part_of"][:20]
    train = [fact for fact in FACTS if fact not in held]
    wrong = [(head, "is_a", tail) for head, _, tail in held[10:]]

    def placed(test, seed):
        graph = rootward.read_graph({"train": train, "valid": held[:10], "test": test}, names=NAMES)
        return rootward.train(graph, seed=seed, **LAZY).place(**NEW, progress=False)

    pd.testing.assert_frame_equal(first := placed(held[10:], 1), placed(wrong, 1), check_exact=True)
    assert first["confidence"][0] != placed(wrong, 2)["confidence"][0]


def test_a_pure_tree_is_measured_saved_and_extended(run, tmp_path):
    pd.DataFrame(TREE).to_csv(tmp_path / "tree.tsv", sep="\t", header=False, index=False)
    NAMES.to_csv(tmp_path / "names.csv", index=False)
    arguments = "--names", tmp_path / "names.csv", "--dim", 4, "--epochs", 1, "--json"
    record = json.loads(run("train", tmp_path / "tree.tsv", "--out", tmp_path / "a", *arguments)[1])
    assert record["test"] is None
    assert "reason" in rootward.load(tmp_path / "a").predict("flat bone", "is_a")  # it has a ranker
    assert record["placement"]["mrr"] >= record["placement"]["hits@1"] > 0.9

    (tmp_path / "new.csv").write_text("id,name,definition\nN:1,zorbic flat bone,A flat bone.\n")
    assert run("extend", tmp_path / "a", tmp_path / "new.csv", "--out", tmp_path / "b")[0] == 0
    extended = rootward.load(tmp_path / "b")
    assert extended.has_own_vector.tolist() == [True] * len(NAMES) + [False]
    (found,) = extended.suggest(entity="N:1", top=1, progress=False).itertuples()
    assert (found.head_name, found.tail_name) == ("zorbic flat bone", "flat bone")
    child = extended.place(name="quix zorbic flat bone", definition="A zorbic flat bone.", top=3)
    assert "N:1" in set(child["tail"])


def test_extend_takes_terms_that_have_no_facts(model):
    extended = model.extend(names={"N:1": NEW["name"]}, progress=False)
    assert firsts(extended.place([["N:1"]]))["is_a"] == "hollow gland"
    assert np.array_equal(extended.weights["entity"][:-1], model.weights["entity"])
    assert extended.evaluate(progress=False) == model.evaluate(progress=False)
    placed = extended.extend([("N:1", "is_a", "hollow gland")], progress=False)
    assert (extended.has_own_vector[-1], placed.has_own_vector[-1]) == (False, True)
    with pytest.raises(InputError, match="resembles"):
        model.extend(pd.DataFrame({"id": ["N:2"], "name": ["Bony plate"]}))
    with pytest.raises(InputError, match="nothing to add"):
        model.extend(NAMES)


def test_a_model_without_a_placer_fits_one_and_stays_as_it_was(tmp_path):
    rootward.train(rootward.read_graph(FACTS, names=NAMES), out=tmp_path, **LAZY)
    model, files = rootward.load(tmp_path), {p: p.read_bytes() for p in tmp_path.iterdir()}
    scores = model.score(FACTS)
    assert firsts(model.place(**NEW, progress=False))["is_a"] == "hollow gland"
    assert np.array_equal(model.score(FACTS), scores)
    assert {p: p.read_bytes() for p in tmp_path.iterdir()} == files
    assert model.record["placement"] is pickle.loads(pickle.dumps(model))._trained.placer is None


def test_a_saved_placer_is_the_one_that_was_fitted(model, tmp_path, monkeypatch):
    monkeypatch.setattr("rootward.training.placing.fit_placer", None)
    model.save(tmp_path)
    pd.testing.assert_frame_equal(rootward.load(tmp_path).place(**NEW), model.place(**NEW))
    (path,) = tmp_path.glob("placer.*")
    path.write_bytes(path.read_bytes().replace(b"blend", b"other"))
    with pytest.raises(StorageError, match="placer does not fit"):
        rootward.load(tmp_path)


def test_an_encoder_places_a_term_that_shares_no_word(monkeypatch):
    def encode(_, entities, *__):
        """It knows which group a name belongs to, whatever its letters."""
        names = entities.labels_of(range(len(entities)))
        return np.eye(10, dtype=np.float32)[[zlib.crc32(n.encode()) % 10 for n in names]]

    monkeypatch.setattr(SentenceEncoder, "__init__", lambda *_: None)
    monkeypatch.setattr(SentenceEncoder, "__call__", encode)
    names = [nonsense(number) for number in range(400)]
    facts = [
        (name, "is_a", f"group {'abcdefghij'[zlib.crc32(name.encode()) % 10]}") for name in names
    ]
    model = rootward.train(facts, encoder="made-up", **QUICK)
    assert model.record["placement"]["hits@1"] > 0.9
    assert model.place(name="quux")["tail"][0][-1] == "abcdefghij"[zlib.crc32(b"quux") % 10]


def test_the_command_says_first_that_a_small_graph_is_not_measured(run, tmp_path):
    facts = [("oak tree", "is_a", "tree"), ("elm tree", "is_a", "tree"), ("tree", "is_a", "plant")]
    assert rootward.train(facts, out=tmp_path, **QUICK).record["placement"] is None
    status, output, _ = run("place", tmp_path, "--name", "ash tree")
    assert (status, output.splitlines()[0]) == (0, UNMEASURED)
    _, output, errors = run("place", tmp_path, "--name", "ash tree", "--json")
    assert UNMEASURED in errors
    assert [json.loads(output)[0][key] for key in ("tail", "confidence")] == ["tree", None]


def test_the_command_writes_each_terms_text_beside_its_rows(run, folder, tmp_path):
    terms, out = tmp_path / "terms.csv", tmp_path / "placed.tsv"
    terms.write_text(
        "id,name,definition,synonyms\nN:1,quix flat cell,A flat cell.,a|b\n,odd bone,,"
    )
    assert run("place", folder, terms, "--top", 1, "--relation", "is_a", "--out", out)[0] == 0
    rows = pd.read_csv(out, sep="\t", keep_default_na=False)
    assert rows[["head", "name", "definition", "synonyms", "tail_name"]].to_numpy().tolist() == [
        ["N:1", "quix flat cell", "A flat cell.", "a|b", "flat cell"],
        ["odd bone", "odd bone", "", "", "bone"],
    ]
    output = run("place", folder, "--name", NEW["name"], "--fact", "part_of=wing")[1]
    assert "hollow gland (T:" in output.splitlines()[1]
    assert " part_of  " not in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Give a term's name"),
        ({"name": " ", "definition": "A cell."}, "Give a term's name"),
        ({"name": "?"}, "no words"),
        ({"terms": NAMES, "name": "cell"}, "either"),
        ({"terms": NAMES[:0]}, "no terms"),
        ({"name": "x", "sheet": "new"}, "no effect"),
        ({"name": "x", "top": 0}, "top"),
        ({"name": "x", "relation": "partof"}, "closest"),
        ({"name": "x", "facts": [("x", "part_of", "wng")]}, "no entity 'wng'"),
        ({"name": "x", "facts": [("bone", "part_of", "wing")]}, "none of the terms"),
    ],
)
def test_bad_input_is_refused(model, arguments, message):
    with pytest.raises(rootward.RootwardError, match=message):
        model.place(**arguments)


def test_a_graph_without_words_is_refused():
    model = rootward.train([(f"Q{n}", "is_a", f"Q{n // 2}") for n in range(1, 99)], **LAZY)
    assert model.record["placement"] is None
    with pytest.raises(InputError, match="--names"):
        model.place(name="leaf", progress=False)


@pytest.mark.parametrize("seed", range(3))
def test_ancestors_and_descendants_are_those_of_matrix_powers(seed):
    """With cycles, too."""
    facts, size = random_facts(14, 1, 16, seed), 14
    vocabularies = (
        Vocabulary(kind, pa.array(map(str, range(count))))
        for kind, count in (("entity", size), ("relation", 1))
    )
    links = Links(Graph(*vocabularies, facts), facts, Questions(0, np.empty(0, int)))
    up = np.zeros((size, size))
    up[facts[:, 0], facts[:, 2]] = 1
    closure = sum(np.linalg.matrix_power(up, steps) for steps in range(1, size + 1)) > 0
    assert np.array_equal(links.ancestors.toarray(), closure)
    assert np.array_equal(links.below(links.up.T.tocsr()).toarray(), closure.T)
