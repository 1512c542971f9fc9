"""A training step on the CPU as one native call.

Each thread takes its own queries through scoring, the loss, the backward pass and the update, a
part at a time. A part's intermediate values thus stay in that thread's cache, and the threads meet
only to update the rows that several parts share. The calls are recorded once, and then replayed.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from rootward.kernels.cpu.launching import Call, CallGraph, recording
from rootward.kernels.cpu.losses import write_losses
from rootward.kernels.cpu.masking import mask_known
from rootward.kernels.cpu.rows import SparseAdam
from rootward.kernels.cpu.scoring import CpuScorer
from rootward.kernels.interface import Known, Lookup
from rootward.models.embedding import Embedding, new_table
from rootward.training.optimiser import LazyAdam
from rootward.training.resources import using_threads
from rootward.training.sampling import Batch

_PART_FLOATS = 1 << 15  # of the entity rows in a part, unless one group has more
_MOST_NEGATIVE_FLOATS = 1 << 19  # of one group's negatives, which each thread encodes for itself
_FEWEST_QUERIES = 32  # for a thread


class _Part(NamedTuple):
    """Some whole groups, or some of one group's queries."""

    queries: slice
    groups: slice


class FusedStep:
    def __init__(
        self, embedding: Embedding, scorer: CpuScorer, optimiser: LazyAdam, frozen: Sequence[int]
    ) -> None:
        self._embedding, self._scorer, self._optimiser = embedding, scorer, optimiser
        self._frozen = frozen or [0] * len(embedding.tables)
        self._entities, self._width = embedding.tables["entity"].shape
        self._graphs: dict[tuple[object, ...], tuple[CallGraph, Tensor]] = {}

    def suits(self, batch: Batch) -> bool:
        """Repeated negatives are not merged here, so there must not be too many of them."""
        groups, count = batch.negatives.shape
        is_sparse = groups * count <= max(self._entities, 2 * batch.anchors.shape[0])
        return is_sparse and count * self._width <= _MOST_NEGATIVE_FLOATS

    def __call__(self, batch: Batch) -> Tensor:
        """Learn from a batch, and return its loss."""
        lookups = self._embedding.lookups(batch.anchors, batch.relations)
        inputs = [x.contiguous() for x in _inputs(batch, lookups)]
        key = torch.get_num_threads(), inputs[0].shape, batch.negatives.shape
        if key not in self._graphs:
            self._graphs[key] = self._record(batch, lookups)
        graph, losses = self._graphs[key]
        graph(inputs)
        return losses.sum()

    def _record(self, batch: Batch, lookups: list[Lookup]) -> tuple[CallGraph, Tensor]:
        # The graph tells its inputs apart by their memory, so each gets its own.
        lookups = [Lookup(table, _copy(ids)) for table, ids in lookups]
        batch = Batch(*map(_copy, batch[:-1]), Known(*map(_copy, batch.known)))
        losses, size = torch.empty(batch.weights.shape), len(batch.anchors)
        threads = max(1, min(torch.get_num_threads(), size // _FEWEST_QUERIES))
        bounds = [thread * size // threads for thread in range(threads + 1)]
        shares = [list(self._parts(batch, *bound)) for bound in pairwise(bounds)]
        with using_threads(1):
            with recording() as announcing:
                updates, starts = self._announce(batch, lookups, shares)
            tasks, places = [], zip(*starts, strict=True)
            for share in shares:
                with recording() as task:
                    for part in share:
                        gradients = self._differentiate(batch, lookups, part, losses)
                        for update, gradient, at in zip(updates, gradients, next(places)):  # noqa: B905
                            update.apply(gradient, at)
                tasks.append(task)
                self._scorer.release_memory()
            with recording() as finishing:
                for update in updates:
                    update.finish()
        stages = [announcing], tasks, _shared(finishing, threads)
        return CallGraph(stages, _inputs(batch, lookups)), losses

    def _parts(self, batch: Batch, first: int, stop: int) -> Iterator[_Part]:
        """Split one thread's queries."""
        groups, count = batch.negatives.shape
        size = len(batch.anchors) // groups
        most_groups = max(1, _PART_FLOATS // ((size + count) * self._width))
        while first < stop:
            group, within = divmod(first, size)
            whole = 0 if within else min(most_groups, (stop - first) // size)
            last = group + max(1, whole)
            yield _Part(slice(first, min(last * size, stop)), slice(group, last))
            first = last * size

    def _announce(
        self, batch: Batch, lookups: list[Lookup], shares: list[list[_Part]]
    ) -> tuple[list[SparseAdam], list[list[int]]]:
        """For each table: its update, and the first place of each part's gradient in that."""
        optimiser, updates, starts = self._optimiser, [], []
        for number, moments in enumerate(optimiser.moments.values()):
            table, ids = lookups[number]
            pieces, place, of_parts = [], 0, []
            for share in shares:
                own_start = place
                for queries, groups in share:
                    of_parts.append(place)
                    others = () if number else (batch.answers[queries], batch.negatives[groups])
                    for piece in (ids[queries], *others):
                        pieces.append((piece.view(-1), place, own_start))
                        place += piece.numel()
            sums = new_table((place, table.shape[1]))
            update = SparseAdam(table, moments, optimiser.steps[number], sums, self._frozen[number])
            for piece, start, own_start in pieces:
                update.announce(piece, start, own_start, optimiser.scratch)
            updates.append(update)
            starts.append(of_parts)
        return updates, starts

    def _differentiate(
        self, batch: Batch, lookups: list[Lookup], part: _Part, losses: Tensor
    ) -> Sequence[Tensor]:
        """`step.differentiate` for one part. It must call only kernels: only they replay."""
        settings, own = self._embedding.model.settings, part.queries
        negatives, weights = batch.negatives[part.groups], batch.weights[own]
        scores, pullback = self._scorer.differentiate(
            [Lookup(table, ids[own]) for table, ids in lookups],
            batch.answers[own],
            negatives.view(-1),
            torch.arange(negatives.numel()).view_as(negatives),
        )
        answers, start, stop = batch.known
        mask_known(scores, negatives, Known(answers, start[own], stop[own]), batch.handicaps[own])
        write_losses(settings.loss, scores, weights, settings.temperature, losses[own])
        return pullback(scores, weights)


def _inputs(batch: Batch, lookups: list[Lookup]) -> list[Tensor]:
    others = batch.answers, batch.negatives, batch.weights, batch.handicaps, *batch.known
    return [*(ids for _, ids in lookups), *others]


def _copy(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


def _shared(calls: list[Call], threads: int) -> list[list[Call]]:
    """A task for each thread, with its share of every call."""
    return [[call._replace(thread=t, threads=threads) for call in calls] for t in range(threads)]
