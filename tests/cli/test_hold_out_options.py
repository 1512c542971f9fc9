import json

import numpy as np
import pytest
from helpers import as_text, random_facts, write_splits

import rootward

FACTS = as_text(random_facts(60, 3, 700)) + [(f"e{i}", "below", f"e{i // 2}") for i in range(1, 60)]


@pytest.fixture
def graph(tmp_path):
    return write_splits(tmp_path / "graph", facts=FACTS) / "facts.txt"


def test_the_hold_out_is_set_apart_from_the_model(run, graph, tmp_path):
    options = ["--target-relation", "r0", "--target-relation", "r2", "--hold-out-size", 30]
    options += ["--hold-out-seed", 5, "--epochs", 1, "--dim", 4, "--role", "below=is_a"]
    options += ["--evidence", "embedding"]
    for seed in "12":
        status, out, _ = run("train", graph, "--out", tmp_path / seed, "--seed", seed, *options)
        assert status == 0
        assert "95% interval" in out
    first, second = (rootward.load(tmp_path / seed) for seed in "12")
    assert np.array_equal(first.graph.test, second.graph.test)
    metrics = first.evaluate(progress=False)
    assert metrics == first.record["test"] != second.record["test"]
    assert metrics["by_relation"].keys() == {"r0", "r2"}
    assert metrics["facts"] == pytest.approx(30, abs=3)

    def tails(*limits):
        query = "--head", "e0", "--relation", "r1", "--include-known", "--top", 99, "--json"
        return {
            row["tail"] for row in json.loads(run("predict", tmp_path / "1", *query, *limits)[1])
        }

    assert tails("--under", "e14") == {"e14", "e28", "e29", "e56", "e57", "e58", "e59"}
    assert len(tails("--under", "e14", "--along", "r0")) > 50
    assert run("suggest", tmp_path / "1", "--along", "r0")[0] == 2


def test_inspect_shows_roles(run, graph):
    out = run("inspect", graph, "--role", "below=part_of", "--role", "below=functional")[1]
    assert "part_of, transitive, functional" in out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--hold-out-size 0.5", "a share below 0.5"),
        ("--hold-out-size 2.5", "a whole number"),
        ("--role below", "RELATION=ROLE"),
        ("--target-relation belo --target-relation r0", "closest: below"),
    ],
)
def test_a_mistake_is_refused(run, graph, tmp_path, options, message):
    status, _, err = run("train", graph, "--out", tmp_path / "m", *options.split())
    assert status == 2
    assert message in err


def test_given_splits_have_no_hold_out_to_set(run, tmp_path):
    folder = write_splits(tmp_path / "split", train=FACTS[9:], test=FACTS[:9])
    status, _, err = run("train", folder, "--out", tmp_path / "m", "--hold-out-seed", 1)
    assert status == 2
    assert "came split" in err
