"""The CPU's `Scorer`."""

import math
import threading
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from rootward.kernels.cpu.backward import Copies, add_up, backward
from rootward.kernels.cpu.lanes import WIDTH
from rootward.kernels.cpu.program import Program
from rootward.kernels.cpu.screening import screen_of
from rootward.kernels.cpu.tiling import forward
from rootward.kernels.cpu.values import CACHE_LINE
from rootward.kernels.interface import Formula, Scorer, Screen
from rootward.kernels.recorded.scoring import Memory, RecordedScorer
from rootward.kernels.recorded.symbols import Store, sources_of
from rootward.kernels.threads import match_threads

# Each thread adds up its own gradient of the candidates. Large ones get fewer threads.
_GRADIENT_FLOATS = 1 << 27


def scorer(formula: Formula) -> Scorer:
    return CpuScorer(formula)


def _allocate(size: int) -> Tensor:
    """Floats that start on a cache line. NumPy asks for huge pages, and PyTorch does not."""
    memory = np.empty(size + CACHE_LINE, np.float32)
    return torch.from_numpy(memory[-memory.ctypes.data // 4 % CACHE_LINE :][:size])


class _Buffers(threading.local):
    """Tensors that are reused between calls. Fresh memory costs page faults and cache misses."""

    def __init__(self) -> None:
        self._memory: dict[str, Tensor] = {}
        self._latest: dict[str, Tensor] = {}

    def __call__(self, name: str | None, shape: tuple[int, ...]) -> Tensor:
        if name is None:
            return torch.empty(shape)
        if name not in self._latest or self._latest[name].shape != shape:
            size = math.prod(shape)
            if name not in self._memory or self._memory[name].shape[0] < size:
                self._memory[name] = _allocate(size + size // 8)
            self._latest[name] = self._memory[name][:size].view(shape)
        return self._latest[name]


class CpuScorer(RecordedScorer):
    lanes, saves = WIDTH, True

    def __init__(self, formula: Formula) -> None:
        super().__init__(formula)
        self._buffer = _Buffers()

    @cached_property
    def _scale_sources(self) -> list[list[int]]:
        """For each plan, the lookups that its scale depends on."""
        stored = {store.column: store.value for store in self._queries.stores}
        return [
            sources_of(stored[plan.query_planes[0] + plan.dim]) if plan.term.unscaled else []
            for plan in self.plans
        ]

    def release_memory(self) -> None:
        """Later calls get new buffers. Calls that were recorded keep theirs."""
        self._buffer = _Buffers()

    @cached_property
    def screen(self) -> Screen | None:
        return screen_of(self)

    def program(self, stores: Sequence[Store]) -> Program:
        return Program(stores)

    def memory(self, table: Tensor) -> Memory:
        match_threads()
        return self._buffer

    def compare(
        self,
        queries: Tensor,
        candidates: Tensor,
        block: Tensor,
        sums: list[Tensor] | None,
        scores: Tensor,
    ) -> None:
        for number, plan in enumerate(self.plans):
            kept = sums[number] if sums else None
            forward(plan, queries, candidates, block, kept, scores, adds=number > 0)

    def compare_backward(
        self,
        queries: Tensor,
        candidates: Tensor,
        block: Tensor,
        sums: list[Tensor],
        d_scores: Tensor,
        ids: Sequence[Tensor],
    ) -> tuple[Tensor, Tensor]:
        most = min(queries.shape[0], 1 + _GRADIENT_FLOATS // candidates.numel())
        threads = min(torch.get_num_threads(), most)
        d_queries = self._buffer("d_queries", queries.shape)
        copies = Copies(
            self._buffer("d_candidates", (threads, *candidates.shape)),
            self._buffer("is_touched", (threads, candidates.shape[0])),
        )
        for number, (plan, kept) in enumerate(zip(self.plans, sums, strict=True)):
            scale_ids = [ids[source] for source in self._scale_sources[number]]
            arguments = plan, queries, candidates, block, kept, d_scores, d_queries, copies
            backward(*arguments, not number, scale_ids)
        return d_queries, add_up(copies)
