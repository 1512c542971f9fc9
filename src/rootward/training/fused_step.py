"""A training step on the CPU as one native call.

Each thread takes its own queries through scoring, the loss, the backward pass and the update, a
part at a time. A part's intermediate values thus stay in that thread's cache, and the threads meet
only to update the rows that several parts share. The kernels' calls are recorded once and then
replayed, so the code that is recorded may slice tensors, but must leave all computing to kernels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import itemgetter

import torch
from torch import Tensor

from rootward.kernels.cpu.launching import Call, CallGraph, recording
from rootward.kernels.cpu.losses import write_losses
from rootward.kernels.cpu.masking import mask_known
from rootward.kernels.cpu.rows import SparseAdam
from rootward.kernels.cpu.runs import Runs, RunScorer, find_runs
from rootward.kernels.interface import Formula, Lookup
from rootward.models.embedding import Embedding, new_table
from rootward.training.optimiser import LazyAdam
from rootward.training.resources import using_threads
from rootward.training.sampling import Batch

_PART_FLOATS = 1 << 15  # of the entity rows in a part, unless one group has more
_MOST_NEGATIVE_FLOATS = 1 << 19  # of one group's negatives, which each thread encodes for itself
_FEWEST_QUERIES = 32  # for a thread


@dataclass
class _Part:
    """Some whole groups of a batch, or some of one group's queries."""

    batch: Batch
    runs: Runs
    losses: Tensor
    starts: list[int] = field(default_factory=list)  # its first place in each table's update

    def ids(self, table: int) -> list[Tensor]:
        """The rows of that table that its gradient is for."""
        if table:
            return [self.runs.lookups[table - 1].ids]
        return [self.batch.anchors, self.batch.answers, self.batch.negatives.view(-1)]


class FusedStep:
    def __init__(
        self, embedding: Embedding, traced: Formula, optimiser: LazyAdam, frozen: Sequence[int]
    ) -> None:
        """`frozen` counts the first rows of each table that stay as they are, or is empty."""
        self._embedding, self._scorer, self._optimiser = embedding, RunScorer(traced), optimiser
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
        _, *lookups = self._embedding.lookups(batch.anchors, batch.relations)
        inputs = [x.contiguous() for x in _inputs(batch, lookups)]
        key = torch.get_num_threads(), *[(x.dtype, x.shape) for x in inputs]
        if (recorded := self._graphs.get(key)) is None:
            recorded = self._graphs[key] = self._record(batch, lookups)
        graph, losses = recorded
        graph(inputs)
        return losses.sum()

    def _record(self, batch: Batch, lookups: list[Lookup]) -> tuple[CallGraph, Tensor]:
        # The graph tells its inputs apart by their memory, so each gets its own.
        lookups = [Lookup(table, _copy(ids)) for table, ids in lookups]
        batch = batch.part(_copy, _copy(batch.negatives))
        losses, size = torch.empty(batch.weights.shape), len(batch.anchors)
        threads = max(1, min(torch.get_num_threads(), size // _FEWEST_QUERIES))
        bounds = pairwise(thread * size // threads for thread in range(threads + 1))
        with using_threads(1):
            with recording() as preparing:
                shares = [list(self._parts(batch, lookups, losses, *bound)) for bound in bounds]
                updates = [self._announce(table, shares) for table in range(len(self._frozen))]
            learning = [self._learn(share, updates) for share in shares]
            with recording() as last_calls:
                for update in updates:
                    update.finish()
        finishing = [
            [call._replace(thread=thread, threads=threads) for call in last_calls]
            for thread in range(threads)
        ]
        return CallGraph(([preparing], learning, finishing), _inputs(batch, lookups)), losses

    def _parts(
        self, batch: Batch, lookups: list[Lookup], losses: Tensor, first: int, stop: int
    ) -> Iterator[_Part]:
        """Split one thread's queries."""
        groups, count = batch.negatives.shape
        size = len(batch.anchors) // groups
        most_groups = max(1, _PART_FLOATS // ((size + count) * self._width))
        while first < stop:
            group, within = divmod(first, size)
            whole = 0 if within else min(most_groups, (stop - first) // size)
            last = group + max(1, whole)
            own = slice(first, min(last * size, stop))
            part = batch.part(itemgetter(own), batch.negatives[group:last])
            yield _Part(part, find_runs([Lookup(t, ids[own]) for t, ids in lookups]), losses[own])
            first = own.stop

    def _announce(self, number: int, shares: list[list[_Part]]) -> SparseAdam:
        """The update of one table, in which the parts' gradients follow each other."""
        optimiser, kind = self._optimiser, list(self._embedding.columns)[number]
        table, step = self._embedding.tables[kind], optimiser.steps[number]
        places = sum(len(ids) for share in shares for part in share for ids in part.ids(number))
        sums = new_table((places, table.shape[1]))
        update = SparseAdam(table, optimiser.moments[kind], step, sums, self._frozen[number])
        place = 0
        for share in shares:
            own_start = place
            for part in share:
                part.starts.append(place)
                for ids in part.ids(number):
                    update.announce(ids, place, own_start, optimiser.scratch)
                    place += len(ids)
        return update

    def _learn(self, share: list[_Part], updates: list[SparseAdam]) -> list[Call]:
        """One thread's calls. They do for each part what `step.differentiate` does for a batch."""
        settings, entities = self._embedding.model.settings, self._embedding.tables["entity"]
        with recording() as calls:
            for part in share:
                anchors, _, answers, negatives, weights, handicaps, known = part.batch
                block = torch.arange(negatives.numel()).view_as(negatives)
                scores, pullback = self._scorer.differentiate(
                    Lookup(entities, anchors), part.runs, answers, negatives.view(-1), block
                )
                mask_known(scores, negatives, known, handicaps)
                write_losses(settings.loss, scores, weights, settings.temperature, part.losses)
                gradients = pullback(scores, weights)  # the last may be of `for_heads`
                for update, gradient, start in zip(updates, gradients, part.starts, strict=False):
                    update.apply(gradient, start)
        self._scorer.release_memory()  # the next thread needs its own
        return calls


def _inputs(batch: Batch, lookups: list[Lookup]) -> list[Tensor]:
    return [*batch[:-1], *batch.known, *(ids for _, ids in lookups)]


def _copy(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)
