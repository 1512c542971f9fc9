"""One training step: score, mask, lose, differentiate, update."""

import torch
from torch import Tensor

from rootward.kernels.interface import Lookup
from rootward.models.embedding import Embedding
from rootward.settings import Settings
from rootward.training.optimiser import LazyAdam
from rootward.training.sampling import Batch


class Stepper:
    def __init__(self, embedding: Embedding, settings: Settings) -> None:
        self.embedding, self.settings = embedding, settings
        self.optimiser = LazyAdam(embedding, settings)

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
        self.optimiser.update([entities, *lookups[1:]], gradients, step, progress)
        return loss
