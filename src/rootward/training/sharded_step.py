"""A step on several processes. All draw the same batch, and each differentiates a part of it."""

import torch
from torch import Tensor

from rootward.kernels.interface import Lookup
from rootward.models.embedding import Embedding
from rootward.parallel.process_group import ProcessGroup
from rootward.parallel.row_exchange import RowExchange
from rootward.training.sampling import Batch
from rootward.training.step import Gradients, Stepper, differentiate


class ShardedStepper(Stepper):
    def __init__(
        self, embedding: Embedding, processes: ProcessGroup, log_expected: Tensor | None = None
    ) -> None:
        super().__init__(embedding, log_expected=log_expected)
        self._processes, self.fused = processes, None
        # The same relations, with the entity rows that the current step has fetched.
        self._local = Embedding(embedding.model, dict(embedding.tables))

    def is_replayable(self) -> bool:
        return False  # how many rows travel depends on the ids

    def gradients(self, batch: Batch) -> Gradients:
        processes, shard = self._processes, self.embedding.tables["entity"]
        parts = [_part(batch, rank, processes.size) for rank in range(processes.size)]
        wanted = [torch.cat((p.anchors, p.answers, p.negatives.flatten())) for p in parts]
        exchange, own = (
            RowExchange(processes, wanted, self.embedding.entities),
            parts[processes.rank],
        )
        fetched = self._local.tables["entity"] = exchange.fetch(shard)

        size = len(own.anchors)
        anchors, answers, negatives = exchange.slots.tensor_split((size, 2 * size))
        distinct, slots = negatives.unique(return_inverse=True)
        own = own._replace(anchors=anchors, answers=answers)
        loss, rows, gradients = differentiate(self._local, own, distinct, slots, self._log_expected)
        of_sent = exchange.return_gradient(_summed(len(fetched), rows[0].ids, gradients[0]))

        # Every process makes the same update to the other rows that the whole batch touches.
        # Relation prediction touches every row, in each process.
        of_batch = self._local.lookups(batch.anchors, batch.relations)[1 : len(rows)]
        touched = [
            Lookup(table, torch.cat((ids, ours.ids)).unique())
            for (table, ids), ours in zip(of_batch, rows[1:], strict=True)
        ]
        sums = [
            _summed(len(all_rows.ids), torch.searchsorted(all_rows.ids, ours.ids), gradient)
            for all_rows, ours, gradient in zip(touched, rows[1:], gradients[1:], strict=True)
        ]
        loss, *sums = self._totals([loss, *sums])
        return Gradients(loss, [Lookup(shard, exchange.sent_rows), *touched], [of_sent, *sums])

    def _totals(self, tensors: list[Tensor]) -> list[Tensor]:
        """The sum of each tensor over all processes, in one all-reduce."""
        flat = self._processes.total(torch.cat([tensor.flatten() for tensor in tensors]))
        parts = flat.split([tensor.numel() for tensor in tensors])
        return [part.view_as(tensor) for part, tensor in zip(parts, tensors, strict=True)]


def _summed(count: int, places: Tensor, gradient: Tensor) -> Tensor:
    return gradient.new_zeros(count, gradient.shape[1]).index_add_(0, places, gradient)


def _part(batch: Batch, rank: int, size: int) -> Batch:
    """One process's part: whole groups if there are enough, as fewer negatives then travel."""
    groups = len(batch.negatives)
    axis = int(groups < size)

    def share(column: Tensor) -> Tensor:
        return column.view(groups, -1).tensor_split(size, axis)[rank]

    negatives = batch.negatives if axis else share(batch.negatives)
    return batch.part(lambda column: share(column).flatten(), negatives)
