from functools import partial

import numpy as np
import pytest
import torch
from helpers import all_scores, brute_ranks, on_reference, random_embedding, random_facts

from rootward.evaluation import metrics, ranking
from rootward.graph.facts import FactIndex, both_directions
from rootward.kernels import cpu, reference

KNOWN = random_facts(23, 3, 400)
ASKED = KNOWN[::3]
ONE_PER_COMPARISON = "distmult", "rote", "transe", "mode", "rotate", "hake", "roth", "murp"


def ranks_of(embedding):
    return ranking.rank(embedding, both_directions(ASKED), FactIndex(both_directions(KNOWN), 23, 3))


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(ranking, "query_batches", partial(ranking.query_batches, size=17))
    for kernels in (cpu, reference):
        monkeypatch.setattr(kernels, "TILE_SCORES", 17 * 5)


@pytest.mark.parametrize("name", ONE_PER_COMPARISON)
def test_ranks_are_brute_forces_across_tiles(name, small_tiles):
    embedding = random_embedding(name)
    embedding.tables["entity"][[3, 11, 22]] = embedding.tables["entity"][0].clone()  # exact ties
    expected = brute_ranks(lambda *query: all_scores(embedding, [query])[0].tolist(), ASKED, KNOWN)
    assert (expected % 1).any()
    np.testing.assert_array_equal(ranks_of(embedding), expected)


def test_the_reference_ranks_alike(small_tiles):
    embedding = random_embedding("atth")
    np.testing.assert_array_equal(
        ranks_of(on_reference(embedding, torch.float32)), ranks_of(embedding)
    )


@pytest.mark.parametrize("name", ONE_PER_COMPARISON)
def test_a_constant_model_scores_at_chance_and_nan_comes_last(name):
    embedding, chance = random_embedding(name), brute_ranks(lambda *_: [0] * 23, ASKED, KNOWN)
    embedding.tables["entity"][:] = embedding.tables["entity"][0].clone()
    np.testing.assert_array_equal(ranks_of(embedding), chance)
    embedding.tables["entity"][:] = torch.nan
    np.testing.assert_array_equal(ranks_of(embedding), 2 * chance - 1)


def test_metrics_by_hand():
    ranks = np.array([1, 2, 4, 1.5, 20, 10])  # three tails, then three heads
    facts = np.array([[0, 5, 1], [0, 2, 2], [0, 5, 3]], np.int32)
    found = metrics.summarise(ranks, facts)
    low, high = found.pop("mrr_interval")
    assert 0 < low < found["mrr"] < high < 1
    assert found == pytest.approx(
        {
            "mrr": 2.566667 / 6,
            "mr": 38.5 / 6,
            "hits@1": 1 / 6,
            "hits@3": 3 / 6,
            "hits@10": 5 / 6,
            "facts": 3,
            "queries": 6,
        }
    )
    assert metrics.by_side(ranks, facts)["tail"]["mr"] == pytest.approx(7 / 3)
    by_relation = metrics.by_relation(ranks, facts)
    assert (by_relation[2]["mr"], by_relation[5]["by_side"]["head"]["mr"]) == (11, 5.75)
