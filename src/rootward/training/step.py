"""One training step: score, mask, lose, differentiate, update."""

from collections.abc import Mapping

import torch
from torch import Tensor

from rootward.kernels.interface import Lookup
from rootward.models.base import Kind
from rootward.models.embedding import Embedding
from rootward.training.optimiser import LazyAdam
from rootward.training.sampling import Batch


class Stepper:
    def __init__(self, embedding: Embedding, frozen: Mapping[Kind, int] | None = None) -> None:
        """`frozen` counts the first rows of each table that are to stay as they are."""
        self.embedding, self.settings = embedding, embedding.model.settings
        self._frozen = [frozen[kind] for kind in embedding.columns] if frozen else []
        self.optimiser = LazyAdam(embedding, self.settings)

    def __call__(self, batch: Batch, step: int, progress: float) -> Tensor:
        """Learn from a batch, and return its loss."""
        embedding, settings, kernels = self.embedding, self.settings, self.embedding.kernels
        negatives, slots = kernels.distinct(batch.negatives.flatten(), self.optimiser.scratch)
        lookups = embedding.lookups(batch.anchors, batch.relations)
        scores, pullback = embedding.scorer.differentiate(
            lookups, batch.answers, negatives, slots.view_as(batch.negatives)
        )
        scores[:, 1].sub_(batch.handicaps)
        kernels.mask_known(scores, batch.negatives, batch.known)
        loss, gradient = kernels.loss(settings.loss, scores, batch.weights, settings.temperature)

        entities = Lookup(lookups[0].table, torch.cat((batch.anchors, batch.answers, negatives)))
        gradients = pullback(gradient, batch.weights)
        touched = [entities, *lookups[1:]]
        for count, rows, of_rows in zip(self._frozen, touched, gradients, strict=False):
            of_rows.masked_fill_((rows.ids < count)[:, None], 0)  # Adam never moves such a row
        self.optimiser.update(touched, gradients, step, progress)
        return loss
