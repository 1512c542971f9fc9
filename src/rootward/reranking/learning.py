"""Fitting the ranker's networks to shortlists whose true answers are known.

Each network leaves out a third of the facts, so every fact has one that never saw it. The loss is
a softmax over the true answer and its hardest rivals, which are chosen anew as training goes on.
"""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rootward.evidence.arrays import Array
from rootward.progress import Advance
from rootward.reranking.examples import MEMBERS, Examples
from rootward.reranking.network import HIDDEN, SECOND, Ranker

_RENEWALS = [0.0, 0.04, 0.12, 0.3, 0.55, 0.8]  # the progress at which rivals are chosen anew


class Schedule(NamedTuple):
    """Chosen on the validation splits of WN18RR and CoDEx-S."""

    epochs: float = 7
    batch_size: int = 64
    rivals: int = 31  # for each true answer
    rate: float = 0.004
    decay: float = 1.0
    relation_decay: float = 1.0
    dropout: float = 0.1  # of the inputs, alike for all of a query's candidates
    fewest_steps: int = 200
    most_steps: int = 2500


class _Weights:
    """The trainable parameters, as views of one vector so that AdamW is a few operations."""

    def __init__(
        self, inputs: int, relations: int, schedule: Schedule, generator: torch.Generator
    ) -> None:
        # name: (shape, starting deviation, weight decay)
        layout = {
            "plain": ((inputs, HIDDEN), 0.5 / math.sqrt(inputs), schedule.decay),
            "from_gap": ((inputs, HIDDEN), 0.3 / math.sqrt(inputs), schedule.decay),
            "bias": ((1, HIDDEN), 0.0, 0.0),
            "by_relation": ((relations + 1, HIDDEN), 0.0, schedule.decay),
            "second": ((HIDDEN, SECOND), 1 / math.sqrt(HIDDEN), schedule.decay),
            "second_bias": ((SECOND,), 0.0, 0.0),
            "last": ((SECOND,), 0.1, schedule.decay),
            "skip": ((1, inputs), 0.0, schedule.decay),
            "skip_by_relation": ((relations + 1, inputs), 0.0, schedule.relation_decay),
        }
        self._shapes = {name: (MEMBERS, *shape) for name, (shape, _, _) in layout.items()}
        self._sizes = [math.prod(shape) for shape in self._shapes.values()]
        sizes = torch.tensor(self._sizes)
        deviations, self._decay = (
            torch.tensor([entry[i] for entry in layout.values()]).repeat_interleave(sizes)
            for i in (1, 2)
        )
        self.vector = torch.randn(len(deviations), generator=generator) * deviations
        self.named()["skip"][..., 0] = 1  # it starts in the embedding's order
        self._mean, self._square = torch.zeros(2, len(deviations))
        self.vector.requires_grad_()

    def named(self) -> dict[str, Tensor]:
        parts = zip(self._shapes.items(), self.vector.split(self._sizes), strict=True)
        return {name: part.view(shape) for (name, shape), part in parts}

    def layers(self) -> tuple[Tensor, ...]:
        """In the order of `Ranker`. A weight on the gap x − m is one on x and one on m."""
        w = self.named()
        first, by_relation = w["plain"] + w["from_gap"], w["bias"] + w["by_relation"]
        skip = w["skip"] + 0.3 * w["skip_by_relation"]
        return first, -w["from_gap"], by_relation, w["second"], w["second_bias"], w["last"], skip

    def ranker(self) -> Ranker:
        return Ranker(*(layer.detach().numpy().copy() for layer in self.layers()))

    def update(self, loss: Tensor, step: int, rate: float) -> None:
        """AdamW, with the betas 0.9 and 0.99."""
        (gradient,) = torch.autograd.grad(loss, self.vector)
        with torch.no_grad():
            self._mean.lerp_(gradient, 0.1)
            self._square.lerp_(gradient.square(), 0.01)
            size = (self._square / (1 - 0.99**step)).sqrt_().add_(1e-6)
            self.vector -= rate * (self._mean / (1 - 0.9**step) / size + self._decay * self.vector)


def reference_logits(
    layers: tuple[Tensor, ...], relations: Tensor, inputs: Tensor, context: Tensor
) -> Tensor:
    """`Ranker.logits` in PyTorch, with a batch for each network: (M, B, K, I) to (M, B, K)."""
    first, from_context, by_relation, second, second_bias, last, skip = layers
    of_relation = [torch.take_along_dim(w, relations[..., None], 1) for w in (by_relation, skip)]
    of_query = torch.baddbmm(of_relation[0], context, from_context)
    hidden = torch.bmm(inputs.flatten(1, 2), first).unflatten(1, inputs.shape[1:3])
    hidden = (hidden + of_query[:, :, None]).relu_().flatten(1, 2)
    outputs = torch.baddbmm(second_bias[:, None], hidden, second).relu_() @ last[..., None]
    return outputs.view(inputs.shape[:3]) + (inputs @ of_relation[1][..., None])[..., 0]


def fit_ranker(
    examples: Examples,
    relations: int,
    schedule: Schedule,
    seed: int,
    seconds: float | None,
    advance: Advance,
) -> Ranker:
    """`relations` counts the directed ones. With `seconds`, the schedule speeds up to fit them."""
    random = np.random.default_rng(seed)
    generator = torch.Generator().manual_seed(int(random.integers(2**62)))
    weights = _Weights(examples.inputs.shape[2], relations, schedule, generator)
    steps = schedule.epochs * len(examples.rows) * (1 - 1 / MEMBERS) / schedule.batch_size
    steps = int(np.clip(steps, schedule.fewest_steps, schedule.most_steps))
    pools = [np.flatnonzero(examples.left_out_of != member) for member in range(MEMBERS)]
    draw = _shuffled(pools, schedule.batch_size, random)
    width, all_inputs = examples.rivals.shape[1], torch.from_numpy(examples.inputs).flatten(0, 1)
    renewals, started, step, progress = _RENEWALS, time.monotonic(), 0, 0.0
    while progress < 1:
        if renewals and progress >= renewals[0]:
            renewals = [at for at in renewals if at > progress]
            hardest = _hardest(weights.ranker(), examples, schedule.rivals, random)
        chosen = draw()
        rows = examples.rows[chosen]
        rivals = hardest[np.arange(MEMBERS)[:, None], rows]
        places = np.concatenate((examples.places[chosen][..., None], rivals), axis=2)
        inputs = all_inputs.index_select(
            0, torch.from_numpy(rows[..., None] * width + places).flatten()
        )
        inputs = inputs.view(*places.shape, -1)
        draws = torch.rand((*rows.shape, 1, inputs.shape[-1]), generator=generator)
        inputs *= draws > schedule.dropout
        logits = reference_logits(
            weights.layers(),
            torch.from_numpy(examples.relations[rows]),
            inputs,
            torch.from_numpy(examples.context[rows]),
        )
        is_empty = examples.rivals[rows[..., None], places] < 0
        is_empty[..., 0] = False
        logits = logits.masked_fill(torch.from_numpy(is_empty), -torch.inf)
        step += 1
        rate = schedule.rate * min(1, step / 20) * (1 - progress)
        weights.update(-logits.log_softmax(2)[..., 0].mean(), step, rate)
        progress = max(step / steps, (time.monotonic() - started) / seconds if seconds else 0)
        advance(min(1, progress), "")
    return weights.ranker()


def cross_fitted_gain(ranker: Ranker, examples: Examples) -> float:
    """By how much the MRR on the shortlists exceeds the embedding's, each fact being unseen."""
    rows, places, facts = examples.rows, examples.places, np.arange(len(examples.rows))
    everyone, is_rival = np.zeros_like(examples.rivals), examples.rivals[rows] >= 0
    logits = ranker.logits(examples.relations, everyone, examples.inputs, examples.context)

    def mrr(scores: Array) -> float:
        ahead = (scores >= scores[facts, places, None]) & is_rival
        return float(np.mean(1 / (1 + ahead.sum(1))))

    return mrr(logits[rows, :, examples.left_out_of]) - mrr(examples.inputs[rows, :, 0])


def _shuffled(pools: list[Array], size: int, random: np.random.Generator) -> Callable[[], Array]:
    """Gives (M, size) examples at each call, going through each network's pool in random orders."""
    queues = [pool[:0] for pool in pools]

    def draw() -> Array:
        for member, pool in enumerate(pools):
            queues[member] = queues[member][size:]
            while len(queues[member]) < size:
                queues[member] = np.append(queues[member], random.permutation(pool))
        return np.stack([queue[:size] for queue in queues])

    return draw


def _hardest(ranker: Ranker, examples: Examples, count: int, random: np.random.Generator) -> Array:
    """(M, N, count): places of rivals, drawn by each network's softmax without replacement."""
    logits = ranker.logits(examples.relations, examples.rivals, examples.inputs, examples.context)
    # The top k after adding Gumbel noise are such a sample.
    logits -= np.log(random.standard_exponential((*logits.shape[:2], 1), np.float32) + 1e-9)
    best = torch.from_numpy(logits).permute(2, 0, 1).topk(min(count, logits.shape[1]), sorted=False)
    return best.indices.numpy()
