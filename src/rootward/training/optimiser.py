"""Lazy Adam: only the rows that a step touches are updated. Adagrad is a special case of it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rootward.kernels.interface import AdamStep, Lookup
from rootward.models.embedding import Embedding, new_table
from rootward.settings import Settings


def rate_factor(settings: Settings, progress: float) -> float:
    """The learning rate as a fraction of its peak, at `progress` from 0 to 1."""
    if progress < settings.warmup:
        return progress / settings.warmup
    if settings.schedule == "linear":
        return (1 - progress) / (1 - settings.warmup)
    return 0.1 if settings.schedule == "step" and progress >= 0.5 else 1.0


class LazyAdam:
    def __init__(self, embedding: Embedding, settings: Settings) -> None:
        self._kernels, self._settings = embedding.kernels, settings
        parameters = embedding.model.parameters()
        self._rate, self._epsilon = corrected = embedding.tables["entity"].new_zeros(2)
        self._on_host = corrected.numpy() if corrected.is_cpu else None
        is_adam = settings.optimiser == "adam"
        self._decays = (settings.beta1, settings.beta2) if is_adam else (0.0, 1.0)
        gain = 1 - settings.beta2 if is_adam else 1.0
        self.moments, self.steps = {}, []
        for kind, columns in embedding.columns.items():
            table = embedding.tables[kind]
            self.moments[kind] = new_table((len(table), 2, table.shape[1]), table.device)
            rates = table.new_empty(table.shape[1])
            for name, span in columns.items():
                rates[span] = parameters[name].rate
            self.steps.append(AdamStep(rates, corrected, *self._decays, gain))
        most = max(map(len, embedding.tables.values()))
        self.scratch = torch.zeros(most, dtype=torch.int32, device=embedding.device)

    def schedule(self, step: int, progress: float) -> None:
        """Set the rate of the next update. Bias correction uses the global step, from 1."""
        settings, (beta1, beta2) = self._settings, self._decays
        root = (1 - beta2**step) ** 0.5 if beta2 < 1 else 1.0
        rate = settings.learning_rate * rate_factor(settings, progress)
        corrected = rate * root / (1 - beta1**step), settings.epsilon * root
        if self._on_host is not None:  # NumPy is the quicker
            self._on_host[:] = corrected
        else:  # unlike a copy from the host, `fill_` does not wait for a card
            self._rate.fill_(corrected[0])
            self._epsilon.fill_(corrected[1])

    def update(self, lookups: Sequence[Lookup], gradients: Sequence[Tensor]) -> None:
        """Update some rows of each table."""
        for moments, step, rows, gradient in zip(
            self.moments.values(), self.steps, lookups, gradients, strict=True
        ):
            self._kernels.adam(rows, moments, gradient, step, self.scratch)
