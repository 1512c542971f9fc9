"""The CPU's step as one native call, against plain PyTorch."""

import pytest
import torch
from helpers import on_reference, random_embedding, random_facts, same_weights
from torch.testing import assert_close

from rootward.models import DistMult, Euclidean, Query
from rootward.training.resources import using_threads
from rootward.training.sampling import Sampler
from rootward.training.step import Stepper

ENTITIES = 400
FACTS = random_facts(ENTITIES - 1, 3, 250)


def embedding(name, **settings):
    # The large epsilon keeps Adam from turning a rounding error near 0 into a whole step.
    return random_embedding(name, entities=ENTITIES, epsilon=1e-4, **settings)


def learn(embedding, threads=1, frozen=None):
    sampler = Sampler(FACTS, ENTITIES, 3, embedding.model.settings, torch.device("cpu"))
    step = Stepper(embedding, frozen, sampler.log_expected)
    with using_threads(threads):
        return torch.stack([step(batch, n, 0.1) for n, batch in enumerate(sampler.epoch(0), 1)])


@pytest.mark.parametrize("name", ["roth", "hake"])
@pytest.mark.parametrize(
    ("threads", "batch_size", "group_size", "negatives"),
    [(1, 200, None, 37), (3, 200, None, 37), (2, 203, 29, 9), (3, 130, 1, 2), (2, 96, 48, "all")],
)
def test_steps_follow_the_reference(name, threads, batch_size, group_size, negatives):
    ours = embedding(name, batch_size=batch_size, group_size=group_size, negatives=negatives)
    twin, start = on_reference(ours, torch.float32), ours.tables["entity"].clone()
    assert_close(learn(ours, threads), learn(twin), rtol=1e-5, atol=0)
    assert (ours.tables["entity"] - start).abs().mean() > 1e-3
    assert_close(ours.tables, twin.tables, rtol=0, atol=5e-5)


class Odd(DistMult):
    """Its scale depends on the anchor, its penalty on the relation alone, and it has a shift."""

    def query(self, anchor, relation):
        x, r = anchor["entity"], relation["relation"]
        scale = (x * r.sin()).sum(-1, keepdim=True).cos() * r.roll(1, -1)
        return Query([(-r[:, :1].exp(), Euclidean(x + r.square(), scale))], r.sum(-1, keepdim=True))

    def penalty(self, anchor, relation, answer):
        return relation["relation"].abs().sum(-1, keepdim=True)


@pytest.mark.parametrize(
    "kind", ["murp", "atth", "rotate", "mode", "complex", Odd], ids=lambda x: getattr(x, "name", x)
)
def test_work_that_is_done_once_for_a_relation_keeps_its_gradient(kind):
    ours = embedding(kind, batch_size=200, negatives=8, regularisation=0.1)
    twin = on_reference(ours, torch.float32)
    assert Stepper(ours).fused
    assert_close(learn(ours), learn(twin), rtol=1e-5, atol=0)
    assert_close(ours.tables, twin.tables, rtol=0, atol=5e-5)


@pytest.mark.parametrize(
    "other_loss",
    [
        {"corrupt_anchors": True},
        {"relation_prediction": 2},
        {"loss": "cross-entropy", "frequent_negatives": 0.5},
    ],
    ids=str,
)
def test_a_loss_that_is_not_fused_is_not_lost(other_loss):
    ours = embedding("complex", batch_size=200, negatives=8, **other_loss)
    twin = on_reference(ours, torch.float32)
    assert_close(learn(ours), learn(twin), rtol=1e-5, atol=0)


def test_wide_rows_in_several_parts_with_some_frozen():
    frozen = {"entity": 150, "relation": 1, "model": 1}
    settings = {"dim": 250, "scale": 0.02, "batch_size": 192, "group_size": 24, "negatives": 20}
    ours, again = embedding("hake", **settings), embedding("hake", **settings)
    twin, start = on_reference(ours, torch.float32), ours.tables["entity"].clone()
    for copy in (ours, again, twin):
        learn(copy, 2, frozen)
    assert same_weights(ours, again)
    assert torch.equal(ours.tables["entity"][:150], start[:150])
    for kind, table in ours.tables.items():  # a phase at the kink of |sin| may go either way
        assert ((table - twin.tables[kind]).abs() > 1e-4).float().mean() < 1e-3
