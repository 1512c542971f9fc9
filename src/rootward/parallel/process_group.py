"""The processes of one run. Every one of them must make the same calls in the same order."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from rootward.errors import LostProcessError, RootwardError, SettingsError

_Value = TypeVar("_Value")
# The others wait while the main process fits the ranker, which may take longer than gloo's usual 30
# minutes. A process that dies closes its connections, so that is still noticed at once.
_BARRIER_TIMEOUT = timedelta(days=7)


@contextmanager
def _reporting_lost_processes() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # gloo has no exception class of its own
        raise LostProcessError(
            f"Another process of this run has died or cannot be reached ({error}). Start the run "
            "again with --resume."
        ) from None


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1
    nccl: Any = None  # the group that carries CUDA tensors; all else goes over gloo
    barriers: Any = None  # a second gloo group, with `_BARRIER_TIMEOUT`

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def on_cards(self) -> "ProcessGroup":
        """The same processes, connected over NCCL as well. Each must have selected its card."""
        with _reporting_lost_processes():
            return replace(self, nccl=distributed.new_group(backend="nccl"))

    def _group_for(self, tensor: Tensor) -> Any:
        return self.nccl if tensor.is_cuda else None

    def gather(self, value: _Value, group: Any = None) -> list[_Value]:
        """Each process's value, by rank."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            with _reporting_lost_processes():
                distributed.all_gather_object(values, value, group)
        return values

    def total(self, tensor: Tensor) -> Tensor:
        """The sum over all processes, in place."""
        if self.size > 1:
            with _reporting_lost_processes():
                distributed.all_reduce(tensor, group=self._group_for(tensor))
        return tensor

    def agree(self, number: float) -> float:
        """Process 0's number. Used for times, since each process has its own clock."""
        if self.size == 1:
            return number
        return self.total(torch.tensor(number * self.is_main, dtype=torch.float64)).item()

    def exchange(self, rows: Tensor, sent: list[int], received: list[int]) -> Tensor:
        """All-to-all: send sent[p] rows to each process p, and get received[p] rows from it."""
        theirs = rows.new_empty(sum(received), rows.shape[1])
        with _reporting_lost_processes():
            distributed.all_to_all_single(theirs, rows, received, sent, group=self._group_for(rows))
        return theirs

    @contextmanager
    def together(self) -> Iterator[None]:
        """A block that ends in a barrier. A RootwardError in any process is raised in all."""
        mistake = None
        try:
            yield
        except RootwardError as error:
            mistake = error
        for rank, found in enumerate(self.gather(mistake, self.barriers)):
            if found:
                raise type(found)(f"In process {rank}: {found}") if rank else found


SINGLE_PROCESS = ProcessGroup()


@contextmanager
def joined() -> Iterator[ProcessGroup]:
    """Join the processes that torchrun started, over gloo.

    No card is touched yet, so that a process without a usable one can still tell the others.
    """
    try:
        with _reporting_lost_processes():
            distributed.init_process_group("gloo")
            barriers = distributed.new_group(timeout=_BARRIER_TIMEOUT)
    except ValueError as error:
        raise SettingsError(f"Start a sharded run with torchrun. {error}") from None
    try:
        yield ProcessGroup(distributed.get_rank(), distributed.get_world_size(), barriers=barriers)
    finally:
        distributed.destroy_process_group()
