"""Lazy Adam: only the rows that a step touches are gathered, differentiated and updated."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rootward.kernels.interface import AdamStep, Lookup
from rootward.models.embedding import Embedding, new_table
from rootward.settings import Settings


def rate_factor(settings: Settings, progress: float) -> float:
    """The learning rate's share of its peak, with `progress` from 0 to 1."""
    if progress < settings.warmup:
        return progress / settings.warmup
    if settings.schedule == "linear":
        return (1 - progress) / (1 - settings.warmup)
    return 0.1 if settings.schedule == "step" and progress >= 0.5 else 1.0


class LazyAdam:
    def __init__(self, embedding: Embedding, settings: Settings) -> None:
        self._kernels, self._settings = embedding.kernels, settings
        parameters = embedding.model.parameters()
        self.moments, self._rates = {}, []
        for kind, columns in embedding.columns.items():
            table = embedding.tables[kind]
            self.moments[kind] = new_table((len(table), 2, table.shape[1])).to(table.device)
            self._rates.append(table.new_empty(table.shape[1]))
            for name, span in columns.items():
                self._rates[-1][span] = parameters[name].rate
        most = max(map(len, embedding.tables.values()))
        self.scratch = torch.zeros(most, dtype=torch.int32, device=embedding.device)

    def update(
        self, lookups: Sequence[Lookup], gradients: Sequence[Tensor], step: int, progress: float
    ) -> None:
        """Update some rows of each table. Bias correction goes by the global step, from 1."""
        settings = self._settings
        root = (1 - settings.beta2**step) ** 0.5
        rate = settings.learning_rate * rate_factor(settings, progress)
        constants = rate * root / (1 - settings.beta1**step), settings.beta1, settings.beta2
        # A lookup past the last table, `for_heads`, is not learned.
        for moments, rates, rows, gradient in zip(
            self.moments.values(), self._rates, lookups, gradients, strict=False
        ):
            adam_step = AdamStep(rates, *constants, settings.epsilon * root)
            self._kernels.adam(rows, moments, gradient, adam_step, self.scratch)
