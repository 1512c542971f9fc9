"""Negatives with both entities replaced, as RotH's authors draw them on WN18RR.

Each query gets a copy whose anchor is one of its group's negatives. The query gives the positive's
score, and the copy the negatives'.
"""

import torch
from torch import Tensor

from rootward.kernels.interface import OWN_COLUMNS, Known
from rootward.models.embedding import Embedding
from rootward.training.sampling import Batch


def with_corrupted_copies(batch: Batch, negatives: Tensor, block: Tensor) -> tuple[Batch, Tensor]:
    """The batch followed by the copies, which have no weight, and the block for both halves."""
    size, (groups, width) = len(batch.anchors), block.shape
    places = torch.arange(size, device=block.device)
    columns = places[: size // groups] % width
    doubled = batch._replace(
        anchors=torch.cat((batch.anchors, negatives[block[:, columns].flatten()])),
        relations=batch.relations.repeat(2),
        answers=batch.answers.repeat(2),
        weights=torch.cat((batch.weights, torch.zeros_like(batch.weights))),
        handicaps=batch.handicaps.repeat(2),
        # The one negative that is masked for a copy is its own anchor.
        known=Known(batch.negatives[:, columns].flatten().int(), places, places + 1),
    )
    return doubled, torch.cat((torch.zeros_like(block), block))


def loss_with_copies(embedding: Embedding, doubled: Batch, scores: Tensor) -> tuple[Tensor, Tensor]:
    """The loss, and its gradient, which overwrites the scores of both halves."""
    settings, kernels = embedding.model.settings, embedding.kernels
    of_queries, of_copies = scores.chunk(2)
    of_copies[:, :OWN_COLUMNS] = of_queries[:, :OWN_COLUMNS]
    kernels.mask_known(of_copies, doubled.negatives, doubled.known)
    weights = doubled.weights[: len(of_copies)]
    loss, gradient = kernels.loss(settings.loss, of_copies, weights, settings.temperature)
    of_copies.copy_(gradient)
    of_queries.zero_()
    of_queries[:, :OWN_COLUMNS] = of_copies[:, :OWN_COLUMNS]
    of_copies[:, :OWN_COLUMNS] = 0
    return loss, scores
