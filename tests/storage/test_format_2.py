"""A saved model must open in every later version. Never write these files again.

Version 0.2.0 trained this one on examples/plants.obo with `dim=8`, and extended it by one term. The
JSON file has what it answered.
"""

import json
from pathlib import Path

import pandas as pd
import pytest

import rootward

SAVED = Path(__file__).parent / "format-2"
EXPECTED = json.loads((SAVED / "plants.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def model():
    return rootward.load(SAVED / "plants")


def assert_same(table, rows):
    expected = pd.DataFrame(rows)
    pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False, atol=2e-3)


def test_the_ranker_gives_the_scores_that_it_gave(model):
    facts = [(row["head"], row["relation"], row["tail"]) for row in EXPECTED["score"]]
    assert_same(model.score_table(facts), EXPECTED["score"])


@pytest.mark.parametrize("call", ["predict", "place"])
def test_the_ranker_and_the_placer_give_the_answers_that_they_gave(model, call):
    for asked in EXPECTED[call]:
        assert_same(getattr(model, call)(**asked["arguments"]), asked["rows"])


def test_the_measured_weights_give_the_recorded_metrics(model):
    fresh, recorded = model.evaluate(), model.record["test"]
    assert fresh["mrr"] == pytest.approx(recorded["mrr"], abs=0.005)
    assert fresh["embedding"]["mrr"] == pytest.approx(recorded["embedding"]["mrr"], abs=0.005)


def test_the_pointwise_output_still_finds_the_left_out_facts(model):
    table = model.suggest("part_of", top=10, progress=False)
    confidence = table.set_index(["head_name", "tail_name"])["confidence"]
    for term in ("bract apex", "petal vein", "sepal margin"):
        assert confidence[term, term.split()[0]] > 0


def test_the_graph_keeps_its_meaning(model, tmp_path):
    graph = model.graph
    assert (len(graph.triples), len(graph.added)) == (638, 1)
    assert graph.entities.find("leaf blade") == graph.entities.find("leaf lamina")
    with pytest.raises(rootward.RootwardError, match="petiole"):
        graph.entities.find("EX:0000341")  # obsolete
    decision = {"head": "petal vein", "relation": "part_of", "tail": "petal", "decision": True}
    model.changes([pd.DataFrame([decision])], "kgcl", path := tmp_path / "changes.kgcl")
    assert path.read_text("utf-8") == "create edge EX:0000059 BFO:0000050 EX:0000012\n"
