"""A step as a CUDA graph. At 32 dimensions its launches cost more than its arithmetic."""

from collections.abc import Callable

import torch
from torch import Tensor

from rootward.kernels.interface import Known
from rootward.training.sampling import Batch


def _varying(batch: Batch) -> list[Tensor]:
    """All but the list of every known answer, which a sampler's batches share."""
    return [*batch[:-1], batch.known.start, batch.known.stop]


class Replayed:
    """Runs one sampler's batches: the first as it comes, and the rest by replaying a capture."""

    def __init__(self) -> None:
        self._graph = torch.cuda.CUDAGraph()
        self._inputs: list[Tensor] = []

    def __call__(self, learn: Callable[[Batch], Tensor], batch: Batch) -> Tensor:
        if self._inputs:
            for held, new in zip(self._inputs, _varying(batch), strict=True):
                held.copy_(new)
            self._graph.replay()
            return self._loss.clone()
        self._inputs = [x.clone(memory_format=torch.contiguous_format) for x in _varying(batch)]
        *columns, start, stop = self._inputs
        fixed = Batch._make((*columns, Known(batch.known.answers, start, stop)))
        loss = learn(fixed)  # compiles and loads the kernels, which a capture may not
        with torch.cuda.graph(self._graph):
            self._loss: Tensor = learn(fixed)  # recorded, and not run
        return loss
