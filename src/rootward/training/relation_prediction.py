"""A second loss: given a fact's two entities, pick its relation among all the directed ones.

Chen, Minervini, Riedel and Stenetorp, Relation Prediction as an Auxiliary Training Objective for
Improving Multi-Relational Graph Representations (AKBC 2021).
"""

import torch
from torch import Tensor

from rootward.kernels.interface import Known, Lookup
from rootward.models.embedding import Embedding
from rootward.training.sampling import Batch


def relation_loss(
    embedding: Embedding, batch: Batch, rows: list[Lookup], gradients: list[Tensor]
) -> Tensor:
    """The weighted cross-entropy over relations. Its gradient is added to the two lists.

    These hold the entities' rows (anchors, answers, negatives), and then the directions'.
    """
    entities, directions = embedding.tables["entity"], embedding.tables["direction"]
    size, relations = len(batch.relations), batch.relations
    every = torch.arange(len(directions), device=embedding.device)
    lookups = [
        Lookup(directions, relations),
        Lookup(entities, batch.anchors),
        Lookup(entities, batch.answers),
    ]
    scores, pullback = embedding.relation_scorer.differentiate(
        lookups, relations, every, every[None]
    )
    # The true relation is column 0, so its two other columns are masked.
    scores[:, 1] = -torch.inf
    embedding.kernels.mask_known(scores, every[None], Known(every.int(), relations, relations + 1))
    weights = embedding.model.settings.relation_prediction * batch.weights
    loss, gradient = embedding.kernels.loss("cross-entropy", scores, weights, 0.0)
    of_directions, of_anchors, of_answers = pullback(gradient, weights)
    gradients[0][:size] += of_anchors
    gradients[0][size : 2 * size] += of_answers
    # Rows `size` on are those of the true relations, and then of every relation.
    of_directions[size : 2 * size] += gradients[1]
    rows[1], gradients[1] = Lookup(directions, torch.cat((relations, every))), of_directions[size:]
    return loss
