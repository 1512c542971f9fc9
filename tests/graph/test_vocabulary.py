"""Finding ids by their text, tables of terms, growing a graph, and storing all of it."""

from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from helpers import facts_of, named_facts

from rootward import read_graph
from rootward.errors import UnknownNameError
from rootward.graph.readers import ReadOptions, grow, read_edges, read_terms
from rootward.graph.roles import Role
from rootward.graph.text import TEXT, TEXT_LIST
from rootward.graph.vocabulary import AMBIGUOUS, UNKNOWN, Vocabulary
from rootward.storage import graph_files

AWKWARD = Path(__file__).parent / "awkward"


@pytest.mark.parametrize("seed", range(10))
def test_lookup_agrees_with_a_search_in_order(seed):
    random, words = np.random.default_rng(seed), [a + b for a in "abAB" for b in "xyzXé"]
    ids, names = random.choice(words, 4, replace=False).tolist(), random.choice(words, 4).tolist()
    former, synonyms = (random.choice(words, (4, 2)).tolist() for _ in range(2))
    vocabulary = Vocabulary(
        "entity",
        pa.array(ids, TEXT),
        pa.array(names, TEXT),
        synonyms=pa.array(synonyms, TEXT_LIST),
        former_ids=pa.array(former, TEXT_LIST),
    )

    def search(text):
        one_each = [[id_] for id_ in ids], [[name] for name in names]
        for lists, fold in (
            *((one_each[0], str), (former, str), (one_each[1], str), (one_each[1], str.lower)),
            *((synonyms, str), (synonyms, str.lower)),
        ):
            if found := [i for i, own in enumerate(lists) if fold(text) in map(fold, own)]:
                return found[0] if len(found) == 1 else AMBIGUOUS
        return UNKNOWN

    expected = list(map(search, words))
    spelled = [" " + word.replace("é", "e\u0301") for word in words]
    assert vocabulary.lookup(words + spelled).tolist() == expected * 2
    assert [vocabulary.lookup([word])[0] for word in words] == expected


def test_an_obo_id_and_its_iri_find_each_other():
    iri = "http://purl.obolibrary.org/obo/PO_0000001"
    for id_, text in ((iri, "PO:0000001"), ("PO:0000001", iri)):
        assert read_graph([(id_, "r", "z")]).entities.find(text) == 0


def test_a_table_of_terms_needs_no_ids(tmp_path):
    (tmp_path / "t.csv").write_text("Name,Definition,Synonyms\nsaw,It cuts.,a | b\n\nawl,,\n")
    terms = read_terms(tmp_path / "t.csv", ReadOptions())
    assert terms.ids.to_pylist() == terms.names.to_pylist() == ["saw", "awl"]
    assert terms.definitions.to_pylist() == ["It cuts.", None]
    assert terms.synonyms.to_pylist() == [["a", "b"], None]


def test_a_header_of_unusual_names_is_no_entity(tmp_path):
    (tmp_path / "n.csv").write_text("gene,symbol\na,first\nz,last\n")
    graph = read_graph([("a", "r", "b")], names=tmp_path / "n.csv")
    assert graph.entities.labels_of(range(len(graph.entities))) == ["first", "b", "last"]


NAMES = "id,name\na,first\nz,last\n"


@pytest.mark.parametrize(
    "content",
    [f"```csv\n{NAMES}```\n", NAMES * 2, f"{NAMES}Exported today\n", f"{NAMES}# a note\n"],
    ids=["fence", "joined", "footer", "comment"],
)
def test_what_surrounds_a_names_table_is_no_entity(tmp_path, content):
    (tmp_path / "n.csv").write_text(content)
    graph = read_graph([("a", "r", "b")], names=tmp_path / "n.csv")
    assert graph.entities.labels_of(range(len(graph.entities))) == ["first", "b", "last"]


@pytest.mark.parametrize("table", ["name\nsaw\nawl", "name,definition\nsaw,\nawl,", "saw\nawl"])
def test_a_fence_is_no_term_to_place(tmp_path, table):
    (tmp_path / "t.csv").write_text(f"```csv\n{table}\n```\n")
    assert read_terms(tmp_path / "t.csv", ReadOptions()).ids == ["saw", "awl"]


@pytest.mark.parametrize(
    "names",
    [
        {"a": "first", "b": None},
        {"a": "first", "b": np.nan},
        {"id": ("a", "b"), "name": ("first", None)},
        {"curie": np.array(["a"]), "label": np.array(["first"])},
    ],
    ids=["None", "NaN", "tuples", "arrays"],
)
def test_names_in_a_dict(names):
    entities = read_graph([("a", "r", "b")], names=names).entities
    assert entities.labels_of(range(len(entities))) == ["first", "b"]


# The test writes each è as a decomposed é.
ACCENTED = {
    "o.obo": "[Term]\nid: T:cafè\nname: thè\nis_a: T:1\n[Term]\nid: T:café\nrelationship: pré T:1\n"
    "relationship: prè T:gonè\n[Term]\nid: T:goné\nis_obsolete: true\n"
    "[Typedef]\nid: prè\nis_symmetric: true\n",
    "o.ttl": "@prefix owl: <http://www.w3.org/2002/07/owl#> .\n"
    "@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .\n"
    '<T:cafè> rdfs:label "thè" ; rdfs:subClassOf <T:1> . <T:café> <pré> <T:1> ; <prè> <T:gonè> .\n'
    "<T:goné> owl:deprecated true . <prè> a owl:SymmetricProperty .",
}


@pytest.mark.parametrize("name", ACCENTED)
def test_both_forms_of_an_accent_are_one_term(read, name):
    graph = read(ACCENTED[name].replace("è", "e\u0301"), name)
    assert graph.entities.ids == ["T:1", "T:café"]
    assert graph.entities.labels_of([1]) == ["thé"]
    assert graph.entities.lookup(["thé", "the\u0301", "T:cafe\u0301"]).tolist() == [1, 1, 1]
    assert graph.declared_roles["pré"].symmetric
    with pytest.raises(UnknownNameError, match="obsolete"):
        graph.entities.find("T:gone\u0301")


def test_ids_that_were_stored_decomposed_are_found_in_either_form():
    """As in a model of format 1."""
    vocabulary = Vocabulary("entity", pa.array(["a", "e\u0301"], TEXT))
    assert vocabulary.lookup(["é", "e\u0301"]).tolist() == [1, 1]


def test_growing_keeps_the_old_numbers_and_gains_the_new_text():
    old = read_graph(AWKWARD / "instance.obo")
    grown, facts = grow(old, read_edges(AWKWARD / "intersection.obo", ReadOptions()))
    assert grown.entities.ids[: len(old.entities)] == old.entities.ids
    assert facts_of(grown) == facts_of(old)
    assert named_facts(grown, facts) == named_facts(read_graph(AWKWARD / "intersection.obo"))
    with pytest.raises(UnknownNameError, match="obsolete"):
        grow(
            read_graph(AWKWARD / "obsolete.obo"),
            read_edges([("X:4", "is_a", "saw")], ReadOptions()),
        )


@pytest.mark.parametrize("name", ["obsolete.obo", "cardinality0.obo", "intersection.ttl"])
def test_every_field_of_a_graph_is_stored(tmp_path, name):
    graph, paths = read_graph(AWKWARD / name), {}
    roles = {"is_a": Role(False, symmetric=True)}
    graph = replace(graph, own_hold_out=True, added=graph.train[:1].copy(), given_roles=roles)
    graph_files.write_graph(graph, lambda role, _: paths.setdefault(role, tmp_path / role))
    stored = graph_files.read_graph(paths)
    for field in fields(graph):
        before, after = getattr(graph, field.name), getattr(stored, field.name)
        assert np.array_equal(before, after) if isinstance(before, np.ndarray) else before == after
