import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy, softplus

import rootward
from rootward.errors import SettingsError
from rootward.models import MODELS
from rootward.models.embedding import Embedding
from rootward.training.sampling import Sampler, seeded
from rootward.training.step import Stepper

ENTITIES, RELATIONS, DIM = 23, 3, 5


def summed_gradients(name, **values):
    """A batch, the weights, and the batch's loss with its gradient for each whole table."""
    settings = rootward.Settings(model=name, dim=DIM, initial_scale=0.7, negatives=7, **values)
    embedding = Embedding.initial(MODELS[name](settings), ENTITIES, RELATIONS, seeded(0))
    facts = np.random.default_rng(0).integers((ENTITIES, RELATIONS, ENTITIES), size=(19, 3))
    facts = np.unique(facts, axis=0).astype(np.int32)
    batch = next(Sampler(facts, ENTITIES, RELATIONS, settings, embedding.device).epoch(0))
    loss, rows, gradients = Stepper(embedding).gradients(batch)
    sums = [
        torch.zeros_like(table).index_add_(0, ids, gradient)
        for (table, ids), gradient in zip(rows, gradients, strict=True)
    ]
    return batch, embedding.tables, [loss, *sums]


@pytest.mark.parametrize("name", ["distmult", "complex"])
def test_the_second_loss_is_the_cross_entropy_over_relations(name):
    batch, tables, plain = summed_gradients(name)
    both = summed_gradients(name, relation_prediction=3.0)[2]

    leaves = [tables[kind].clone().requires_grad_() for kind in ("entity", "direction")]
    entity, relation = (
        torch.view_as_complex(leaf.view(-1, DIM, 2)) if name == "complex" else leaf
        for leaf in leaves
    )
    scores = (entity[batch.anchors] * entity[batch.answers].conj() @ relation.T).real
    loss = 3.0 * batch.weights @ cross_entropy(scores, batch.relations, reduction="none")
    expected = [loss.detach(), *torch.autograd.grad(loss, leaves)]

    for with_second, without, difference in zip(both, plain, expected, strict=True):
        torch.testing.assert_close(with_second - without, difference, atol=1e-5, rtol=1e-4)


class Negated(MODELS["distmult"]):
    def query(self, anchor, relation):
        return super().query(anchor, {"relation": -relation["relation"]})


@pytest.mark.parametrize("model", ["roth", Negated], ids=["built-in", "changed score"])
def test_a_model_that_cannot_predict_relations_refuses_the_setting(model):
    with pytest.raises(SettingsError, match="relation_prediction has no effect with the model"):
        rootward.train(model=model, relation_prediction=1, progress=False)


@pytest.mark.parametrize("group_size", [1, 4, None])
def test_with_corrupted_anchors_a_negative_shares_only_the_relation(group_size):
    values = {"loss": "logistic", "anchor_handicap": None, "group_size": group_size}
    batch, tables, found = summed_gradients("distmult", corrupt_anchors=True, **values)

    leaves = entity, relation = [tables[kind].clone().requires_grad_() for kind in tables]
    size, loss = len(batch.anchors) // len(batch.negatives), 0
    for row, (head, directed, tail) in enumerate(zip(*batch[:3], strict=True)):
        drawn = batch.negatives[row // size]
        anchor = drawn[row % size % len(drawn)]
        positive = (entity[head] * relation[directed]) @ entity[tail]
        negatives = entity[drawn[drawn != anchor]] @ (entity[anchor] * relation[directed])
        loss += batch.weights[row] * softplus(torch.cat((-positive[None], negatives))).mean()

    expected = [loss.detach(), *torch.autograd.grad(loss, leaves)]
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("share", [0.0, 0.7])
def test_cross_entropy_estimates_the_softmax_in_which_all_answers_score_alike(share):
    entities = 300
    values = {"loss": "cross-entropy", "negatives": 200, "batch_size": 4000, "group_size": 4}
    settings = rootward.Settings(model="distmult", dim=DIM, frequent_negatives=share, **values)
    settings = settings.changed(initial_scale=0.6, anchor_handicap=None)
    embedding = Embedding.initial(MODELS["distmult"](settings), entities, 1, seeded(0))
    entity, relation = embedding.tables.values()
    # A tenth of the entities are in most facts, and score high.
    heads, tails = np.random.default_rng(0).integers((entities, 30), size=(1500, 2)).T
    facts = np.unique(np.column_stack((heads, 0 * heads, tails)), axis=0).astype(np.int32)
    entity.abs_()[:30] *= 2
    relation.abs_()
    sampler = Sampler(facts, entities, 1, settings, embedding.device)
    batch = next(sampler.epoch(0))

    scores = (entity[batch.anchors] * relation[batch.relations]) @ entity.T
    answers, starts, stops = batch.known
    for row, answer, start, stop in zip(scores, batch.answers, starts, stops, strict=True):
        row[answers[start:stop].long()] = float(row[answer])
    losses = cross_entropy(scores, batch.answers, reduction="none") - (stops - starts).log()
    exact = float(batch.weights @ losses)

    corrected = Stepper(embedding, log_expected=sampler.log_expected).gradients(batch).loss
    assert corrected == pytest.approx(exact, abs=0.03)
    assert Stepper(embedding).gradients(batch).loss != pytest.approx(exact, abs=0.06)
