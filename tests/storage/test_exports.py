import json
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from pyarrow import parquet
from pyoxigraph import RdfFormat, parse

import rootward
from rootward.errors import StorageError

TABLE = pd.DataFrame(
    {
        "head": ["=1+1", "PO:007", "-5"],
        "relation": ["@x", "is_a", "a b"],
        "tail": ["-2+3", "http://example.org/a b", "Zoë"],
        "score": [-1.5, 0.25, np.nan],
    }
)


def test_every_export_holds_the_vectors_and_says_their_space(sample_model, tmp_path):
    for format in ("numpy", "parquet", "word2vec", "projector"):
        sample_model.export(format, tmp_path / format)
        with pytest.raises(StorageError, match="--overwrite"):
            sample_model.export(format, tmp_path / format)
    archive, table = np.load(tmp_path / "numpy"), parquet.read_table(tmp_path / "parquet")
    header, *lines = (
        line.split(" ") for line in (tmp_path / "word2vec").read_text("utf-8").splitlines()
    )
    metadata = pd.read_csv(tmp_path / "projector/metadata.tsv", sep="\t")
    expected = sample_model.weights["entity"]
    assert tuple(map(int, header)) == expected.shape
    for ids, vectors, space in (
        (archive["ids"], archive["vectors"], archive["space"]),
        (table["id"].to_pylist(), table["vector"].to_pylist(), table.schema.metadata),
        (
            [unquote(x[0]) for x in lines],
            [x[1:] for x in lines],
            (tmp_path / "word2vec.space.txt").read_text("utf-8"),
        ),
        (
            metadata["id"],
            np.loadtxt(tmp_path / "projector/vectors.tsv"),
            (tmp_path / "projector/projector_config.pbtxt").read_text("utf-8"),
        ),
    ):
        assert list(ids) == sample_model.graph.entities.ids.to_pylist()
        np.testing.assert_array_equal(np.array(vectors, np.float32), expected)
        assert "tangent space" in str(space)


def test_tables(tmp_path):
    for suffix in ("csv", "tsv", "json", "parquet", "nt"):
        rootward.write_table(TABLE, tmp_path / f"t.{suffix}")
    for table in (pd.read_csv(tmp_path / "t.csv"), pd.read_csv(tmp_path / "t.tsv", sep="\t")):
        assert table.iloc[0].tolist() == ["'=1+1", "'@x", "'-2+3", -1.5]
        assert table.iloc[2, :3].tolist() == ["-5", "a b", "Zoë"]
    assert pd.read_parquet(tmp_path / "t.parquet").equals(TABLE)
    assert json.loads((tmp_path / "t.json").read_text("utf-8"))[2] == {
        "head": "-5",
        "relation": "a b",
        "tail": "Zoë",
        "score": None,
    }
    statements = list(parse(path=tmp_path / "t.nt", format=RdfFormat.N_TRIPLES))
    assert [term.value.rsplit("/")[-1] for term in statements[1].triple] == [
        "PO_007",
        "rdf-schema#subClassOf",
        "urn:rootward:http%3A%2F%2Fexample.org%2Fa%20b",  # which reads back as it was
    ]
    assert len(statements) == 3


@pytest.mark.parametrize(
    "marks",
    [
        {"decision": ["no", None, "yes"]},
        {"label": ["0", "", "1"]},  # as `score` keeps it
        {"actual": pd.array([False, None, True], "boolean")},  # as `classify` writes it
        {"negated": [True, False, False]},
    ],
    ids=lambda marks: next(iter(marks)),
)
def test_a_fact_that_is_marked_false_is_not_stated_as_rdf(tmp_path, marks):
    rootward.write_table(TABLE.assign(**marks), tmp_path / "marked.nt")
    rootward.write_table(TABLE[1:], tmp_path / "true.nt")
    assert (tmp_path / "marked.nt").read_bytes() == (tmp_path / "true.nt").read_bytes()
