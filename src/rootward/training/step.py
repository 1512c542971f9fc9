"""One training step: scores, the loss, its gradient, and the update."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from rootward.kernels.cpu.scoring import CpuScorer
from rootward.kernels.interface import OWN_COLUMNS, Known, Lookup
from rootward.models.base import Kind, predicts_relations
from rootward.models.embedding import Embedding
from rootward.training.corrupted_anchors import loss_with_copies, with_corrupted_copies
from rootward.training.fused_step import FusedStep
from rootward.training.optimiser import LazyAdam
from rootward.training.relation_prediction import relation_loss
from rootward.training.replay import Replayed
from rootward.training.sampling import Batch


class Gradients(NamedTuple):
    """A batch's loss, and its gradient for the rows of each table that it touches."""

    loss: Tensor
    rows: Sequence[Lookup]
    gradients: Sequence[Tensor]


def differentiate(
    embedding: Embedding,
    batch: Batch,
    negatives: Tensor,
    slots: Tensor,
    log_expected: Tensor | None = None,
) -> Gradients:
    """The batch's negatives are in rows `negatives[slots]` of the entity table.

    `log_expected` is the sampler's. `FusedStep` does the same as this for the plain losses, and
    `Stepper.fused` must know of any other.
    """
    settings, kernels = embedding.model.settings, embedding.kernels
    block, known = slots.view_as(batch.negatives), batch.known
    if settings.corrupt_anchors:
        batch, block = with_corrupted_copies(batch, negatives, block)
    lookups = embedding.lookups(batch.anchors, batch.relations)
    scores, pullback = embedding.scorer.differentiate(lookups, batch.answers, negatives, block)
    scores[:, 1].sub_(batch.handicaps)
    if settings.loss == "cross-entropy":
        _estimate_full_softmax(scores, batch.negatives, known, log_expected)
    if settings.corrupt_anchors:
        loss, gradient = loss_with_copies(embedding, batch, scores)
    else:
        kernels.mask_known(scores, batch.negatives, batch.known)
        loss, gradient = kernels.loss(settings.loss, scores, batch.weights, settings.temperature)
    entities = Lookup(lookups[0].table, torch.cat((batch.anchors, batch.answers, negatives)))
    learned = len(embedding.tables)  # the extra lookup, `for_heads`, has no gradient
    rows = [entities, *lookups[1:learned]]
    gradients = list(pullback(gradient, batch.weights)[:learned])
    if settings.relation_prediction and predicts_relations(embedding.model):
        loss = loss + relation_loss(embedding, batch, rows, gradients)
    return Gradients(loss, rows, gradients)


def _estimate_full_softmax(
    scores: Tensor, negatives: Tensor, known: Known, log_expected: Tensor | None
) -> None:
    """Shift the scores, so that Σ exp(score) estimates the sum over all entities."""
    # A query's k answers are masked, so the positive stands for them all: k·exp(s) = exp(s + ln k).
    # Without this, missing answers are pushed down k times as hard, and long runs overfit.
    size = len(known.start)
    scores[:size, 0].add_((known.stop - known.start).log())
    if log_expected is not None:  # the log Q correction: divide by each negative's expected count
        # (1, or 2 with corrupted copies; groups; queries of a group; columns)
        by_group = scores.view(-1, len(negatives), size // len(negatives), scores.shape[1])
        by_group[..., OWN_COLUMNS:].sub_(log_expected.take(negatives)[:, None])


class Stepper:
    def __init__(
        self,
        embedding: Embedding,
        frozen: Mapping[Kind, int] | None = None,
        log_expected: Tensor | None = None,
    ) -> None:
        """`frozen` counts the first rows of each table that are to stay as they are."""
        self.embedding, self._log_expected = embedding, log_expected
        self._frozen = [frozen[kind] for kind in embedding.columns] if frozen else []
        self.optimiser = LazyAdam(embedding, embedding.model.settings)
        self._replayed = Replayed() if self.is_replayable() else None

    @cached_property
    def fused(self) -> FusedStep | None:
        """The step as one native call, for a traced formula on the CPU with no other loss."""
        embedding, settings = self.embedding, self.embedding.model.settings
        has_other_loss = settings.relation_prediction or settings.corrupt_anchors
        if has_other_loss or settings.loss == "cross-entropy":
            return None
        if not isinstance(embedding.scorer, CpuScorer):
            return None
        return FusedStep(embedding, embedding.scorer.formula, self.optimiser, self._frozen)

    def is_replayable(self) -> bool:
        """An untraced formula may wait for the host, which a CUDA graph does not allow."""
        embedding = self.embedding
        return (
            embedding.device.type == "cuda"
            and embedding.kernels.FIXED_SHAPES
            and not embedding.obstacle
        )

    def __call__(self, batch: Batch, step: int, progress: float) -> Tensor:
        """Learn from a batch, and return its loss."""
        self.optimiser.schedule(step, progress)
        if self.fused and self.fused.suits(batch):
            return self.fused(batch)
        return self._replayed(self._learn, batch) if self._replayed else self._learn(batch)

    def gradients(self, batch: Batch) -> Gradients:
        ids, kernels = batch.negatives.flatten(), self.embedding.kernels
        negatives, slots = kernels.distinct(ids, self.optimiser.scratch)
        return differentiate(self.embedding, batch, negatives, slots, self._log_expected)

    def _learn(self, batch: Batch) -> Tensor:
        loss, touched, gradients = self.gradients(batch)
        for count, rows, of_rows in zip(self._frozen, touched, gradients, strict=False):
            of_rows.masked_fill_((rows.ids < count)[:, None], 0)  # Adam never moves such a row
        self.optimiser.update(touched, gradients)
        return loss
