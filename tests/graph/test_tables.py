import csv
import gzip
import io
import lzma
import os
import tarfile
import zipfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import facts_of, write_splits

from rootward import read_graph, write_table
from rootward.errors import InputError
from rootward.graph.readers import delimited, edges, limits

FACTS = [
    ("007", "is_a", "7"),
    ("NA", "is_a", "nan"),
    ("null", "part of", "true"),
    ("Zoë, the; first", "is_a", "007"),
    ("7", "part of", "NA"),
    ("nan", "is_a", "null"),
]
FRAME = pd.DataFrame(FACTS, columns=["head", "relation", "tail"])
TSV = FRAME.to_csv(sep="\t", index=False, header=False, lineterminator="\n")
CSV = FRAME.to_csv(index=False, lineterminator="\n")


def csv_of(frame, names=None, **options):
    return frame.set_axis(names or frame.columns, axis=1).to_csv(**{"index": False} | options)


SAVED = {
    "tabs": TSV,
    "commas": CSV,
    "no header": CSV.partition("\n")[2],
    "semicolons": csv_of(FRAME, sep=";"),
    "all quoted": csv_of(FRAME, quoting=1),
    "bom and crlf": "\ufeff" + CSV.replace("\n", "\r\n"),
    "bom without header": "\ufeff" + TSV,
    "old mac": TSV.replace("\n", "\r"),
    "no last newline": TSV.rstrip("\n"),
    "empty rows": "\n\n" + CSV.replace("\n", "\n\n,,\n \n"),
    "title": "My graph\nExported, today\n\n" + CSV,
    "padded title": "My graph,,\n,,\n" + CSV,
    "title without header": "My graph\n" + TSV,
    "comments": "# one, two, three\n#\n" + CSV,
    "separator line": "sep=;\n" + csv_of(FRAME, sep=";"),
    "index": FRAME.to_csv(),
    "trailing tabs": TSV.replace("\n", "\t\n"),
    "some trailing tabs": TSV.replace("\n", "\t\t\n", 2),
    "leading empty column": "".join(f"\t{line}\n" for line in TSV.splitlines()),
    "spaces": TSV.replace("\t", " \t "),
    "repeats": CSV + CSV,
    "markdown fence": f"```csv\n{CSV}```\n",
    "any order and case": csv_of(FRAME.iloc[:, ::-1], ["Tail", "RELATION", "Head"]),
    "kgx": csv_of(
        FRAME.assign(a="RO:1", b="x"),
        ["subject", "predicate", "object", "relation", "source"],
        sep="\t",
    ),
    "neo4j": csv_of(
        FRAME.iloc[:, [0, 2, 1]].assign(w=1), [":START_ID(Term)", ":END_ID(Term)", ":TYPE", "w:int"]
    ),
    "gephi": csv_of(FRAME.assign(w=0.5), ["Source", "Relation", "Target", "Weight"]),
    "ids beside names": csv_of(
        FRAME.assign(a="x", b="y"), ["head_id", "relation", "tail_id", "head_name", "tail_name"]
    ),
    "short rows": "head\trelation\ttail\tnote\n" + TSV.replace("\n", "\tfine\n", 1),
    "tabs, all quoted": csv_of(FRAME.assign(note="a\tb\nc"), sep="\t", quoting=1),
    "r's row names": '"head"\t"relation"\t"tail"\n'
    + csv_of(FRAME.set_axis(range(1, 7)), sep="\t", quoting=1, index=True, header=False),
    "tabs, notes over lines": csv_of(FRAME.assign(note="one\ntwo"), sep="\t"),
    "gephi's type": csv_of(FRAME.assign(t="Directed"), ["Source", "Label", "Target", "Type"]),
    "a label that is text": csv_of(FRAME.assign(label="checked")),
    "notes over lines": csv_of(FRAME.assign(note="one\ntwo")),
}


@pytest.mark.parametrize("way", SAVED)
def test_ordinary_ways_of_saving_read_alike(read, way):
    graph = read(SAVED[way])
    assert facts_of(graph) == set(FACTS)
    assert graph.fingerprint == read_graph(FACTS).fingerprint


def test_other_formats_read_alike(read):
    sheet, titled = io.BytesIO(), io.BytesIO()
    FRAME.to_excel(sheet, index=False)
    FRAME.to_excel(titled, startrow=3, startcol=1)
    for graph in (
        read(gzip.compress(TSV.encode()), "e[1].tsv.gz"),
        read(FRAME[::-1].to_parquet(), "facts.parquet"),
        read(sheet.getvalue(), "facts.xlsx"),
        read(titled.getvalue(), "facts.xlsx"),
        read(CSV.encode("cp1252"), encoding="cp1252"),
        read(TSV.encode("utf-16"), encoding="utf-16"),
        read_graph(FRAME),
        read_graph(FRAME.astype("category")),
        read_graph(pd.DataFrame(FACTS)),
        read_graph(FRAME.to_numpy()),
        read_graph(iter(FACTS)),
        read_graph(FRAME.to_dict("records")),
        read_graph(FRAME.to_dict("list")),
        read_graph(pa.Table.from_pandas(FRAME)),
        read(lzma.compress(CSV.encode()), "facts.csv.xz"),
        read(FRAME.to_json(orient="records"), "facts.json"),
        read(FRAME.to_json(orient="values", lines=False), "facts.json"),
        read(FRAME.to_json(orient="records", lines=True), "facts.jsonl"),
    ):
        assert facts_of(graph) == set(FACTS)


def test_many_blocks_and_pieces_keep_every_row_and_line(read, monkeypatch):
    monkeypatch.setattr(delimited, "_MAX_LINE", 256)
    monkeypatch.setattr(edges, "_PIECE_BYTES", 500)
    facts = [(f"e{i}", f"r{i % 3}", f"e{i // 2}") for i in range(500)]
    lines = ["\t".join(fact) + "\t" * (i % 7 == 0) for i, fact in enumerate(facts)]
    graph = read("\n".join([*lines[:400], "x\tr0\t", *lines[400:]]))
    assert facts_of(graph) == set(facts)
    assert graph.readings[0].lines == {"incomplete": [401]}


@pytest.mark.parametrize("end", ["", "\r\n", "\n\n\n", "\r"])
def test_the_last_row_is_read_however_the_file_ends(read, end):
    for start in ("", "head,relation,tail\r\n"):
        assert facts_of(read(f"{start}a,r,b{end}")) == {("a", "r", "b")}


def test_a_quote_in_a_tsv_is_a_character(read):
    assert facts_of(read('"Heroes"\tby\tHeroes\n5" disk\tby\t"\n')) == {
        ('"Heroes"', "by", "Heroes"),
        ('5" disk', "by", '"'),
    }


def test_numbers_in_frames_are_ids_and_a_missing_parent_is_left_out():
    graph = read_graph(pd.DataFrame({"child": [1, 2, 3], "parent": [None, 1, 1]}))
    assert facts_of(graph) == {("2", "related_to", "1"), ("3", "related_to", "1")}
    assert graph.readings[0].left_out == {"incomplete": 1}


BODY = "".join(f"g{i},binds,g{i + 1}\n" for i in range(30))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no facts"),
        ("head,relation,tail\n", "no facts"),
        ("a b c\nd e f\n", "--separator"),
        ("a,b;c,d;e\n" * 3, "--separator"),
        ("gene,effect,protein\n" + BODY, "line 1: this could be a header"),
        ("gene,protein\n" + BODY.replace(",binds", ""), "line 1: this could be a header"),
        ("0,1,2\n" + BODY, "line 1: this could be a header"),
        ("source,binds,target\n" + BODY, "--columns"),
        ("source,type,target\ntarget,type,x\n" + BODY, "could be a header"),
        ("a,b,c,d\ne,f,g,h\n", "--columns"),
        ("subject,predicate,object,source,target\na,b,c,d,e\n", "--columns"),
        ("".join(f"g{i},g{i + 1},binds\n" for i in range(30)), "second column"),
        ("".join(f"binds,g{i},g{i + 1}\n" for i in range(30)), "second column"),
        (BODY + "x,y\n" + BODY, r"facts.txt, line 31 has 2 cells"),
        (BODY + "x,y,z,w\n", "line 31 has 4 cells"),
        (BODY + 'x,y,"z\n' + BODY, "line 31.*quote"),
        ('head,relation,tail,note\na,r,b,"oops\nb,r,c,"x"\n', "line 2: a quote"),
        ('head,relation,tail\n"Heroes" (song),by,Bowie\n', "line 2: a quote"),
        ("x" * (5 << 20), "limit of 4 MiB"),
        ("subject,action,object,type\na,likes,b,manual\n", "--columns"),
        ("source,target,label\na,b,1\nb,c,0\n", "--columns"),
        ("a\tb\t0.5\nb\tc\t0.25\nc\ta\t1\n", "second column"),
        ("head,relation,tail,negated\na,r,b,\nb,r,c,perhaps\n", "line 3: 'perhaps'"),
        ("a\tr\tb".encode("utf-16-le"), "--encoding"),
        (BODY + "x,y," + "z" * 5000, "line 31.*limit"),
        ('a, "b c", d\ne, f, g\n', "space before"),
        (CSV.encode("cp1252"), "--encoding"),
        (BODY.encode() * 3000 + b"\xe9,b,c\n", "--encoding"),
        (TSV.encode("utf-16"), "--encoding"),
    ],
    ids=lambda value: str(value[:24]),
)
def test_what_is_ambiguous_or_broken_gets_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_options_settle_it(read):
    body, text = facts_of(read(BODY)), "gene,effect,protein\n" + BODY
    assert (
        facts_of(read(text, header=True))
        == facts_of(read(text, columns="Gene,effect,protein"))
        == body
    )
    assert facts_of(read(text, header=False)) == body | {("gene", "effect", "protein")}
    assert facts_of(read(BODY.replace("\n", ",x\n"), columns=(3, 2, 1))) == {f[::-1] for f in body}
    assert facts_of(read(BODY.replace(",", " "), separator=" ")) == body
    with pytest.raises(InputError, match="no one column 'drug'"):
        read(text, columns="drug,effect,protein")


def test_a_fact_with_a_column_name_in_it_is_a_fact(read):
    assert ("head", "part_of", "body") in facts_of(
        read("head\tpart_of\tbody\ntail\tpart_of\tbody\narm\tpart_of\tbody\n")
    )


@pytest.mark.parametrize("fact", [("start", "next", "end"), ("e1", "r", "e2"), ("s", "r", "t")])
def test_a_fact_that_reads_like_a_header_is_a_fact_among_facts(read, fact):
    assert facts_of(read(TSV.replace("\n", "\n" + "\t".join(fact) + "\n", 1))) == {*FACTS, fact}


def test_folders_and_archives_keep_their_splits(tmp_path, monkeypatch):
    folder = write_splits(tmp_path / "g", train=FACTS[:4], dev=FACTS[4:5], test=FACTS[3:])
    with (
        tarfile.open(tmp_path / "g.tar.gz", "w:gz") as tar,
        zipfile.ZipFile(tmp_path / "g.zip", "w") as zipped,
    ):
        for path in folder.iterdir():
            tar.add(path, f"../deep/{path.name}")
            zipped.write(path, f"g/{path.name}")
            zipped.writestr(f"__MACOSX/g/._{path.name}", "junk")
    for name in ("g", "g.tar.gz", "g.zip"):
        graph = read_graph(tmp_path / name)
        splits = [facts_of(graph, graph.split(s)) for s in ("train", "valid", "test")]
        assert splits == [set(FACTS[:4]), set(FACTS[4:5]), set(FACTS[3:])]
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10)
    with pytest.raises(InputError, match="unpacks to more"):
        read_graph(tmp_path / "g.zip")


@pytest.mark.parametrize(
    "name", ["g.zip", "g.tar.gz", "g.xlsx", "g.parquet", "g.tsv.gz", "g.ttl", "g.owl"]
)
def test_a_damaged_file_is_named(read, name):
    with pytest.raises(InputError, match=name):
        read(b"not what it says", name)


def test_the_research_layout(tmp_path):
    named = write_splits(tmp_path / "a", train=[("x", "r", "y")], test=[("y", "r", "x")])
    numbered = write_splits(tmp_path / "b", train=[("0", "0", "1")], test=[("1", "0", "0")])
    for folder in (named, numbered):
        (folder / "entities.dict").write_text("0\tx\n1\ty\n2\tz\n")
        (folder / "relations.dict").write_text("0\tr\n")
        graph = read_graph(folder)
        assert graph.entities.labels_of(range(3)) == ["x", "y", "z"]
        assert graph.relations.labels_of([0]) == ["r"]


def test_names(tmp_path):
    (tmp_path / "names.csv").write_text(
        "Name,ID\nagent,007\nnumber,7\nNumber,NA\ntwin,nan\ntwin,null\n,true\n"
    )
    entities = read_graph(FACTS, names=tmp_path / "names.csv").entities
    found = entities.find_all(["agent", "AGENT", "007", "number", "Number", "true"])
    assert entities.ids_of(found) == ["007", "007", "007", "7", "NA", "true"]
    with pytest.raises(InputError, match=r"nan \(twin\), null \(twin\)"):
        entities.find_all(["twin"])
    with pytest.raises(InputError, match=r"closest: 007 \(agent\)"):
        entities.find("agnet")
    with pytest.raises(InputError, match="Ids are text"):
        entities.find(7)
    with pytest.raises(InputError, match="No id in"):
        read_graph(FACTS, names={"agent": "007"})


@pytest.mark.skipif(not Path("/dev/fd").exists(), reason="needs a path for a pipe")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_pipe_reads_as_a_file_does(encoding):
    reader, writer = os.pipe()
    os.write(writer, "head,relation,tail\nZürich,in,Schweiz\nBern,in,Schweiz\n".encode(encoding))
    os.close(writer)
    graph = read_graph(f"/dev/fd/{reader}", encoding=encoding)
    os.close(reader)
    assert sorted(graph.entities.ids.to_pylist()) == ["Bern", "Schweiz", "Zürich"]
    assert len(graph.triples) == 2


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("seed", range(5))
def test_random_tables_read_as_the_csv_module_wrote_them(read, separator, seed):
    random = np.random.default_rng(seed)

    def text(letters):
        return "x" + "".join(random.choice(list(letters), 4)) + "x"

    facts = {(text('a",; é'), text("rs"), text('b",' + separator)) for _ in range(30)}
    rows = [("head", "relation", "tail", "note")]
    rows += [(*fact, text('"\n,'))[: random.integers(3, 5)] for fact in sorted(facts)]
    quoting = csv.QUOTE_ALL if separator == "\t" else csv.QUOTE_MINIMAL
    csv.writer(file := io.StringIO(), delimiter=separator, quoting=quoting).writerows(rows)
    assert facts_of(read(file.getvalue())) == facts


@pytest.mark.parametrize("suffix", ["tsv", "csv", "json", "parquet", "nt"])
@pytest.mark.parametrize("more", [[], ['"Heroes"', "a\tb"]])
def test_written_tables_read_back_with_the_same_ids(tmp_path, suffix, more):
    ids = ["@ann", "'@ann", "=total", "-1", "-x", '5" disk', "007", "'tis", "a, b", "é", *more]
    facts = [(head, "+r", tail) for head, tail in pairwise(ids)]
    table = pd.DataFrame(facts, columns=["head", "relation", "tail"]).assign(score=0.5, known=False)
    write_table(table, path := tmp_path / f"out.{suffix}")
    assert facts_of(read_graph(path)) == set(facts)


def test_numbered_benchmarks_are_not_taken_for_weighted_edges():
    random = np.random.default_rng(0)
    for entities, relations in ((14, 55), (500, 3), (100, 25)):
        facts = random.integers((entities, relations, entities), size=(1500, 3))
        assert len(read_graph(facts).relations) == relations


@pytest.mark.parametrize(
    ("name", "options"),
    [("x.csv", {"sheet": "A"}), ("x.obo", {"columns": "1,2"}), ("x.ttl", {"header": True})],
)
def test_an_option_that_the_format_does_not_use_is_refused(read, name, options):
    with pytest.raises(InputError, match="does not apply"):
        read(CSV, name, **options)
