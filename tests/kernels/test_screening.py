"""The screen must give exactly what the scores of all pairs give, or leave a query unsettled."""

import numpy as np
import pytest
import torch
from helpers import all_scores, random_embedding, random_facts

from rootward.evaluation.ranking import rank
from rootward.graph.facts import FactIndex, both_directions
from rootward.kernels.cpu import screening
from rootward.models import retrieval
from rootward.progress import unwatched
from rootward.training.resources import using_threads

ENTITIES, RELATIONS, TOP = 1203, 3, 9
# A model for each bound. Some have ragged planes, and HAKE's chunks are shorter.
SCREENED = {
    "roth": {"dim": 6},
    "distmult": {"dim": 37},
    "rote": {"dim": 6},
    "transe": {"dim": 6, "norm": 2},
    "hake": {"dim": 250},
    "protate": {"dim": 7},
}


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    """Several slabs and batches, and some lists that are too long."""
    for name, size in {"_SLAB": 500, "_SAMPLE": 40, "_BATCH": 70, "_MOST_UNDECIDED": 400}.items():
        monkeypatch.setattr(screening, name, size)
    for name in ("_FEWEST_SCREENED_QUERIES", "_FEWEST_SCREENED_CANDIDATES"):
        monkeypatch.setattr(retrieval, name, 1)
    with using_threads(3):
        yield


def embedding_of(name, scale=0.4):
    settings = SCREENED.get(name, {})
    return random_embedding(name, entities=ENTITIES, relations=RELATIONS, scale=scale, **settings)


def check_against_all_scores(embedding):
    """Returns the share of the ranks that the screen settles."""
    asked = random_facts(ENTITIES, RELATIONS, 60)
    asked = both_directions(np.concatenate((asked, asked[:20] * (1, 1, 0) + (0, 0, 7)), dtype="i4"))
    others = np.repeat(
        asked, np.append(3000, np.arange(1, len(asked)) % 9), 0
    )  # the first is a hub
    others[:, 2] = np.random.default_rng(0).integers(ENTITIES, size=len(others))
    known = FactIndex(np.concatenate((asked, others)), ENTITIES, RELATIONS)
    is_new = ~known.contains_each(asked, np.tile(np.arange(ENTITIES), (len(asked), 1)))
    scores = all_scores(embedding, asked).numpy()
    own = scores[np.arange(len(asked)), asked[:, 2], None]

    expected = 1 + ((~(scores <= own) + (scores == own) / 2) * is_new).sum(1)
    np.testing.assert_array_equal(rank(embedding, asked, known), expected)

    scores[~is_new | np.isnan(scores)] = -np.inf
    order = np.argsort(-scores, axis=1, kind="stable")[:, :TOP]
    best, found = (
        np.take_along_axis(scores, order, 1),
        retrieval.best_answers(embedding, asked, TOP, known),
    )
    np.testing.assert_array_equal(found.scores, best)
    np.testing.assert_array_equal(found.entities[best > -np.inf], order[best > -np.inf])

    if screen := embedding.scorer.screen:
        lookups, targets = embedding.lookups(*embedding.ids(asked.T[:2])), torch.tensor(own[:, 0])
        spans, everyone = embedding.known(*known.among(asked, None)), torch.arange(ENTITIES)
        return screen.count_rivals(lookups, everyone, targets, spans, unwatched)[1].float().mean()
    return 0


@pytest.mark.parametrize("name", SCREENED)
def test_ties_and_near_ties(name):
    embedding = embedding_of(name, scale=0.05 if name == "hake" else 0.4)
    table = embedding.tables["entity"]
    noise = torch.randn(table[1::2].shape, generator=torch.Generator().manual_seed(0))
    table[1::2] = table[:-1:2] * (1 + noise * torch.logspace(-9, -2, len(noise))[:, None])
    table[100:900:20] = table[7]
    assert check_against_all_scores(embedding) > 0.9


@pytest.mark.parametrize("name", SCREENED)
@pytest.mark.parametrize("scale", [1e-30, 1e-4, 3.0, 1e4, 1e12, 1e30])
def test_any_scale(name, scale):
    embedding = embedding_of(name)
    embedding.tables["entity"] *= scale
    check_against_all_scores(embedding)


@pytest.mark.parametrize("name", SCREENED)
def test_rows_that_are_huge_tiny_or_not_numbers(name):
    embedding, random = embedding_of(name), np.random.default_rng(0)
    for value in (0, 1e-40, 1e-20, 1e3, -1e8, 1e15, -1e25, 3e38, np.inf, -np.inf, np.nan):
        table = embedding.tables["entity"]
        table[random.integers(ENTITIES, size=3)] = value
        table[random.integers(ENTITIES, size=6), [0, 1, 2, -3, -2, -1]] = value
    assert check_against_all_scores(embedding) > 0.5


@pytest.mark.parametrize("curvature", [-20.0, -6.0, 30.0])
def test_any_curvature(curvature):
    embedding = embedding_of("roth")
    embedding.weights["raw_curvature"][:] = curvature
    check_against_all_scores(embedding)


def test_a_wrong_guess_of_the_threshold_is_noticed():
    """The first candidates that are scored are the best of all, so their threshold is too high."""
    embedding = embedding_of("rote")
    embedding.weights["tail_bias"][screening._evenly_spread(ENTITIES)[:40]] += 100
    check_against_all_scores(embedding)


def test_a_comparison_without_a_bound_takes_the_plain_route():
    embedding = embedding_of("rotate")
    assert embedding.scorer.screen is None
    check_against_all_scores(embedding)


@pytest.mark.parametrize("name", ["protate", "distmult", "rote"])
def test_errors_that_all_have_one_sign(name):
    """With equal coordinates, every term is rounded the same way, and the bound is nearly met."""
    embedding = embedding_of(name)
    for table in embedding.tables.values():
        table[:] = table[:, :1].clone() * 8
    check_against_all_scores(embedding)
