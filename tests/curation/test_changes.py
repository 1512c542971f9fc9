import csv
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SHARED, facts_of, needs_shared
from pyoxigraph import DefaultGraph, RdfFormat, Store

import rootward
from rootward.errors import InputError, StorageError

OAKLIB = Path(os.environ.get("OAKLIB_ENV", Path(__file__).parents[2] / ".venv-oaklib")) / "bin"
OBO, EX = "http://purl.obolibrary.org/obo/", "http://example.org/"
SKOS = "http://www.w3.org/2004/02/skos/core#"
SUBCLASS = "http://www.w3.org/2000/01/rdf-schema#subClassOf"


def row(fact, decision, **cells):
    head, relation, tail = fact.split(",") if isinstance(fact, str) else fact
    return {"head": head, "relation": relation, "tail": tail, "decision": decision, **cells}


def placed(id_, name, parent="T:2", relation="is_a", **cells):
    return row((id_, relation, parent), "true", term=id_, name=name, **cells)


@pytest.fixture
def written(tmp_path):
    """The text of the changes, and their summary."""

    def written(model, rows, format="kgcl", name="changes.kgcl"):
        summary = model.changes(rows, format, tmp_path / name, overwrite=True)
        return (tmp_path / name).read_text("utf-8"), summary

    return written


def test_kgcl_has_terms_then_additions_then_removals(toy, written):
    text, summary = written(
        toy,
        [
            row("leaf,part of,shoot", "no"),
            row("T:3,part_of,T:1", "yes"),
            row("T:20,near,T:3", "TRUE"),
            row("T:3,part_of,T:2", ""),
            placed("T:5", "leaflet", definition="A small leaf.", synonyms="pinna|foliole"),
        ],
    )
    assert text.splitlines() == [
        "create node T:5 'leaflet'",
        "add definition 'A small leaf.' to T:5",
        "create synonym 'pinna' for T:5",
        "create synonym 'foliole' for T:5",
        "create edge T:3 BFO:0000050 T:1",
        "create edge T:2 near T:3",
        "create edge T:5 rdfs:subClassOf T:2",
        "delete edge T:2 BFO:0000050 T:3",
    ]
    assert summary == {"additions": 3, "removals": 1, "new_terms": 1, "notes": []}


@pytest.mark.parametrize(
    ("fact", "decision", "known", "change"),
    [
        ("T:2,is_a,T:1", "false", "True", "delete"),
        ("T:2,is_a,T:1", "false", "", "delete"),
        ("T:2,is_a,T:1", "false", "False", ""),  # a rejected suggestion that someone has added
        ("T:2,is_a,T:1", "true", "False", ""),  # merged already
        ("T:2,is_a,T:3", "false", "True", ""),  # removed already
        ("T:2,is_a,T:3", "false", "False", ""),
        ("T:2,is_a,T:3", "true", "False", "create"),
        ("T:2,is_a,T:3", "true", "True", ""),  # confirmed, and since removed on purpose
    ],
)
def test_what_a_row_changes(toy, written, fact, decision, known, change):
    assert written(toy, [row(fact, decision, known=known)])[0][:6] == change


def test_what_is_left_out_is_said(toy, written):
    rows = [row("T:9,is_a,T:1", "true"), row("T:4,part_of,T:2", "false")]
    text, summary = written(toy, rows)
    assert text == "delete edge T:4 BFO:0000050 T:2\n"
    assert "T:9" in summary["notes"][0] and "logical definition" in summary["notes"][1]
    for format, name in (("robot", "t.tsv"), ("rdf", "t.ttl")):
        summary = written(toy, rows, format, name)[1]
        assert summary["removals"] == 0 and "only add, so it lacks 1 removal" in summary["notes"][2]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([placed("small leaf", "small leaf")], "invents none"),
        ([placed("blade", "blade")], "invents none"),  # and it is not taken for leaf's synonym
        ([placed("T:3", "leaflet")], "belongs to 'shoot'"),
        ([placed("T:5", "leaflet"), placed("T:5", "bract", "T:1")], "two terms"),
        ([row("Peru,borders,Laos", "true")], "belong together"),
    ],
)
@pytest.mark.parametrize("name", ["kgcl.json", "robot.tsv", "rdf.nt"])
def test_no_id_is_invented_or_reused(toy, tmp_path, rows, message, name):
    with pytest.raises(InputError, match=message):
        toy.changes(rows, name.split(".")[0], tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("column", ["term", "head"])
def test_an_id_written_in_one_row_serves_the_term(toy, written, column):
    rows = [placed("leaflet", "leaflet"), placed("leaflet", "leaflet", "T:3", "part_of")]
    rows[1][column] = "T:5"
    assert written(toy, rows)[0].count("T:5") == 3


def test_terms_from_extend_are_new_to_the_source(toy, written):
    extended = toy.extend([("T:5", "is_a", "T:2")], names={"T:5": "leaflet"}, progress=False)
    assert written(extended, [row("T:5,part_of,T:3", "true")])[0].splitlines() == [
        "create node T:5 'leaflet'",
        "create edge T:5 BFO:0000050 T:3",
    ]


def test_a_robot_template(toy, written):
    rows = [
        placed("EX:2", "5'-end", definition='A "tip",\nor \\ an end.', synonyms="a|b"),
        row("T:4,part_of,T:3", "true"),
        row("T:2,near,EX:1", "true"),
    ]
    text = written(toy, rows, "robot", "t.tsv")[0]
    _, templates, *cells = csv.reader(text.splitlines(True), delimiter="\t", escapechar="\\")
    assert [{t: c for t, c in zip(templates, r, strict=True) if t and c} for r in cells] == [
        {
            "ID": f"{EX}terms/2",
            "TYPE": "class",
            "LABEL": "5'-end",
            "A IAO:0000115": 'A "tip",\nor \\ an end.',
            "A oboInOwl:hasRelatedSynonym SPLIT=|": "a|b",
        },
        {"ID": f"{EX}terms/2", "TYPE": "class", "SC %": "T:2"},
        {"ID": "T:4", "TYPE": "class", "SC BFO:0000050 some %": "T:3"},
        {"ID": "T:2", "TYPE": "class", "SC 'is near' some %": f"{EX}terms/1"},
    ]
    with pytest.raises(InputError, match="formula"):
        written(toy, [placed("T:5", "=1+1")], "robot", "t.tsv")


@pytest.mark.parametrize("suffix", ["ttl", "nt", "owl"])
def test_rdf_has_restrictions_real_iris_and_exact_text(toy, tmp_path, suffix):
    text = {"definition": 'A "tip" <&>\n\\ é', "synonyms": "5' end"}
    rows = [placed("T:5", "5'-end", "T:3", "part_of", **text), row("T:2,near,EX:1", "true")]
    toy.changes(rows, "rdf", path := tmp_path / f"changes.{suffix}")
    graph = rootward.read_graph(path)
    assert facts_of(graph) == {
        (f"{OBO}T_5", f"{OBO}BFO_0000050", f"{OBO}T_3"),
        (f"{OBO}T_2", f"{OBO}toy#near", f"{EX}terms/1"),
    }
    assert list(graph.restrictions.values()) == ["someValuesFrom"] * 2
    term = graph.entities.take([graph.entities.find("5'-end")])
    assert term.definitions.to_pylist() == [text["definition"]]
    assert term.synonyms.to_pylist() == [["5' end"]]


def test_a_thesaurus_gets_plain_statements_from_both_ends(thesaurus, tmp_path):
    rows = [row((f"{EX}b", "broader", f"{EX}c"), "true"), placed(f"{EX}e", "new", "all", "broader")]
    thesaurus.changes(rows, "rdf", path := tmp_path / "changes.nt")
    assert f'<{EX}e> <{SKOS}prefLabel> "new" .' in path.read_text()
    assert facts_of(rootward.read_graph(path)) == {
        (f"{EX}b", f"{SKOS}broader", f"{EX}c"),
        (f"{EX}c", f"{SKOS}narrower", f"{EX}b"),
        (f"{EX}e", f"{SKOS}broader", f"{EX}a"),
        (f"{EX}a", f"{SKOS}narrower", f"{EX}e"),
    }


@pytest.mark.parametrize(("tag", "written_tag"), [("@fr-CA", "@fr-ca"), ("", "")])
def test_a_new_term_is_written_as_the_source_spells_its_own(
    quick_model, written, tmp_path, tag, written_tag
):
    """With its language tag, and under an IRI whose accent is decomposed."""
    parent = f"{EX}cafe\u0301"
    (tmp_path / "t.nt").write_text(
        f'<{EX}b> <{SKOS}broader> <{parent}> .\n<{parent}> <{SKOS}prefLabel> "café"{tag} .\n',
        "utf-8",
    )
    model = quick_model(tmp_path / "t.nt")
    rows = [placed(f"{EX}c", "moka", "café", f"{SKOS}broader")]
    text = written(model, rows, "rdf", "c.nt")[0]
    assert f'"moka"{written_tag} .' in text
    assert f"<{SKOS}broader> <{parent}>" in text
    template = f"A{'L' * bool(tag)} skos:prefLabel{written_tag}\t"
    assert template in written(model, rows, "robot", "c.tsv")[0]


def test_a_table_written_as_n_triples_has_the_sources_form(toy, tmp_path):
    table = toy.predict("shoot", "part of", candidates=["soil", "plant"])
    table = table.assign(decision=np.where(table["tail"] == "T:1", "false", ""))
    rootward.write_table(table, tmp_path / "a.nt")
    rootward.write_table(pd.DataFrame(table.to_dict()), tmp_path / "b.nt", graph=toy.graph)
    graph = rootward.read_graph(tmp_path / "a.nt")
    assert facts_of(graph) == {(f"{OBO}T_3", f"{OBO}BFO_0000050", f"{EX}terms/1")}
    assert graph.restrictions == {f"{OBO}BFO_0000050": "someValuesFrom"}
    assert (tmp_path / "a.nt").read_bytes() == (tmp_path / "b.nt").read_bytes()


def test_an_individual_gets_a_plain_statement(quick_model, tmp_path):
    (source := tmp_path / "i.ttl").write_text(
        f"""@prefix owl: <http://www.w3.org/2002/07/owl#> . @prefix : <{EX}> .
        :A a owl:Class ; <{SUBCLASS}> [ owl:onProperty :in ; owl:someValuesFrom :B ] .
        :x a :A . :y a :B ."""
    )
    quick_model(source).changes([row("x,in,y", "true")], "rdf", tmp_path / "c.nt")
    assert (tmp_path / "c.nt").read_text() == f"<{EX}x> <{EX}in> <{EX}y> .\n"


def test_neither_decisions_nor_the_source_are_replaced(toy, sources, run, tmp_path):
    toy.save(folder := tmp_path / "model")
    (path := tmp_path / "d.csv").write_text("head,relation,tail,decision\nT:2,near,T:3,yes\n")
    before = path.read_bytes(), (sources / "toy.obo").read_bytes()
    for out in (path, sources / "toy.obo"):
        with pytest.raises(StorageError, match="another name"):
            toy.changes(path, "robot" if out == path else "kgcl", out, overwrite=True)
    status, _, error = run("similar", folder, "leaf", "--out", path, "--overwrite")
    assert status == 2 and "holds decisions" in error
    assert before == (path.read_bytes(), (sources / "toy.obo").read_bytes())
    out = tmp_path / "c.kgcl"
    status, output, _ = run("changes", folder, path, path, "--format", "kgcl", "--out", out)
    assert (status, output) == (0, f"Wrote 1 addition, 0 removals and 0 new terms to {out}.\n")


def random_changes(graph, count=25):
    """Rows that remove stated facts and add others, and the facts that should result."""
    random, old = np.random.default_rng(0), facts_of(graph)
    facts = sorted(old - set(graph.defining_facts))
    removed = {facts[i] for i in random.choice(len(facts), count)}
    added = {(*facts[i][:2], facts[j][0]) for i, j in random.choice(len(facts), (count, 2))} - old
    rows = [row(f, "false") for f in sorted(removed)] + [row(f, "true") for f in sorted(added)]
    return rows, (old - removed) | added


@needs_shared
@pytest.mark.parametrize("name", ["xenopus_anatomy.owl", "physh.ttl"])
def test_a_sparql_update_gives_the_old_facts_with_the_changes(quick_model, written, tmp_path, name):
    model = quick_model(source := SHARED / "user-files" / name)
    rows, expected = random_changes(model.graph)
    store = Store()
    store.load(path=source, format=RdfFormat.RDF_XML if "owl" in name else RdfFormat.TURTLE)
    store.update(written(model, rows, "rdf", "changes.ru")[0])
    store.dump(tmp_path / "new.nt", RdfFormat.N_TRIPLES, from_graph=DefaultGraph())
    found = facts_of(rootward.read_graph(tmp_path / "new.nt"))
    if "owl" in name:
        assert found == expected
        unused = "ASK { ?r a <http://www.w3.org/2002/07/owl#Restriction> MINUS { ?s ?p ?r } }"
        assert not store.query(unused)
    else:  # each change is made from both ends
        decided = {(r["head"], r["tail"]) for r in rows}
        assert {(tail, head) for head, r, tail in found ^ expected if SKOS in r} <= decided
        up, down = ({f[::2] for f in found if f[1] == SKOS + r} for r in ("broader", "narrower"))
        assert up == {pair[::-1] for pair in down} and found != facts_of(model.graph)


@needs_shared
@pytest.mark.skipif(not OAKLIB.exists(), reason="scripts/oaklib-env has not been run")
def test_oaklib_applies_the_kgcl_to_the_plant_ontology(quick_model, tmp_path):
    model = quick_model(source := SHARED / "user-files/po.obo")
    rows, expected = random_changes(model.graph, 60)
    expected.add(("PO:9999999", "part_of", "PO:0025034"))
    names, commands = {"kgcl": "leaf end, (é)", "json": "5'-end"}, []
    for syntax, name in names.items():
        term = placed("PO:9999999", name, "leaf", "part_of", definition=f"A {name}.", synonyms=name)
        model.changes([*rows, term], "kgcl", path := tmp_path / f"changes.{syntax}")
        apply = f"apply --changes-input {path} --changes-format {syntax} -o {path}.obo"
        commands.append(["-i", f"simpleobo:{source}", *apply.split()])
    with pytest.raises(InputError, match=r"Name the file \.json"):
        model.changes([term], "kgcl", tmp_path / "apostrophe.kgcl")
    # One process runs both, since oaklib takes seconds to import.
    script = "import json, sys, oaklib.cli\nfor c in json.load(sys.stdin): oaklib.cli.main(c, "
    subprocess.run(
        [OAKLIB / "python", "-I", "-X", "utf8", "-c", script + "standalone_mode=False)"],
        input=json.dumps(commands).encode(),
        env=os.environ | {"PYSTOW_HOME": str(tmp_path)},
        check=True,
    )
    for syntax, name in names.items():
        graph = rootward.read_graph(tmp_path / f"changes.{syntax}.obo")
        assert facts_of(graph) == expected
        new = graph.entities.take([graph.entities.find("PO:9999999")])
        texts = new.names, new.definitions, new.synonyms
        assert [text[0].as_py() for text in texts] == [name, f"A {name}.", [name]]
