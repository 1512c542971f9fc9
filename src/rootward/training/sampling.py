"""Batches of training facts with their negatives, drawn as arrays.

Random numbers always come from the CPU's generator. CUDA's stream depends on the card's model, and
the processes of a sharded run must all draw the same batches.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor

from rootward.graph.directed import directed_count, reverse
from rootward.graph.facts import FactIndex, Triples, both_directions
from rootward.kernels.interface import Known
from rootward.settings import Settings

# Batches are drawn many at a time, up to this many ids.
_DRAW_SIZE = 1 << 18


class Batch(NamedTuple):
    anchors: Tensor  # (B,)
    relations: Tensor  # (B,), directed
    answers: Tensor  # (B,)
    negatives: Tensor  # (groups, N)
    weights: Tensor  # (B,), adding up to 1 in a full batch; 0 for padding
    # (B,): the anchor is one more negative, with this subtracted from its score; ∞ masks it
    handicaps: Tensor
    known: Known

    def part(self, choose: Callable[[Tensor], Tensor], negatives: Tensor) -> "Batch":
        """The queries that `choose` takes from each column, with these negatives."""
        anchors, relations, answers, _, weights, handicaps, known = self
        columns = anchors, relations, answers, weights, handicaps, known.start, known.stop
        anchors, relations, answers, weights, handicaps, start, stop = map(choose, columns)
        known = Known(known.answers, start, stop)
        return Batch(anchors, relations, answers, negatives, weights, handicaps, known)


class WeightedFacts(NamedTuple):
    """A subset of the training facts to draw from. All training facts are still masked."""

    facts: Triples
    weights: np.ndarray


def seeded(*keys: int) -> Generator:
    """A generator seeded by these numbers alone, so that a run can resume at any step."""
    seed = np.random.SeedSequence(keys).generate_state(1, np.uint64)[0]
    return Generator().manual_seed(int(seed))


class Sampler:
    """Draws batches from the training facts. It never sees a held-out fact.

    The last of the `entities` is the stand-in for any entity that training never sees. It is drawn
    as a negative like the rest, and with `stand_in_share` it is the anchor in copies of the facts
    of some entities that have only one.
    """

    def __init__(
        self,
        train: Triples,
        entities: int,
        relations: int,
        settings: Settings,
        device: torch.device,
        subset: WeightedFacts | None = None,
    ) -> None:
        self._settings, self._entities, self._device = settings, entities, device
        index = FactIndex(_with_stand_in(train, entities, settings), entities, relations)
        counts = np.diff(index.offsets)
        query_of = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        anchors, directed = (
            x.astype(np.int32) for x in np.divmod(index.keys, directed_count(relations))
        )
        loops = np.zeros(len(counts), bool)  # whether a query's anchor is among its answers
        loops[query_of[anchors[query_of] == index.answers]] = True
        on_device = partial(torch.as_tensor, device=device)
        self._answers, self._query_of = on_device(index.answers), on_device(query_of)
        self._anchors, self._relations = on_device(anchors), on_device(directed)
        self._offsets, self._loops = on_device(index.offsets), on_device(loops)
        weights = _triple_weights(index, query_of, relations) if settings.triple_weights else None
        self._subset = None
        if subset is not None:
            places = index.places(both_directions(subset.facts))
            weights = np.ones(len(query_of), np.float32) if weights is None else weights
            weights[places] *= np.tile(subset.weights, 2)
            self._subset = torch.as_tensor(places, device=device)
        self._weights = None if weights is None else torch.as_tensor(weights, device=device)

        self.examples = len(index.answers if self._subset is None else self._subset)
        wanted = min(settings.batch_size, self.examples)
        self._draws_negatives = settings.negatives != "all" and settings.negatives < entities
        self._width = int(settings.negatives) if self._draws_negatives else entities
        group_size = min(settings.group_size or wanted, wanted) if self._draws_negatives else wanted
        self.groups = -(-wanted // group_size)
        self.batch_size = self.groups * group_size
        self.steps_per_epoch = -(-self.examples // self.batch_size)
        self._near = min(math.ceil(settings.near_negatives * group_size), self._width // 2)
        is_sampled_softmax = self._draws_negatives and settings.loss == "cross-entropy"
        self._frequent = int(settings.frequent_negatives * self._width) * is_sampled_softmax
        # ln of how often each entity is expected among a group's negatives.
        self.log_expected: Tensor | None = None
        if is_sampled_softmax:
            frequencies = np.bincount(index.answers, minlength=entities) / len(index.answers)
            expected = self._frequent * frequencies + (self._width - self._frequent) / entities
            self.log_expected = on_device(np.log(expected, dtype=np.float32))
        if self._near:
            self._entity_starts = torch.as_tensor(index.entity_starts, device=device)

    def epoch(self, number: int, first_step: int = 0) -> Iterator[Batch]:
        """The batches of one epoch. They depend on the seed and the epoch, not on the device."""
        generator = seeded(self._settings.seed, 1, number)
        order = torch.randperm(self.examples, generator=generator, dtype=torch.int32)
        order = order.to(self._device)
        order = order if self._subset is None else self._subset[order]
        steps = max(1, _DRAW_SIZE // (self.batch_size + self.groups * self._width))
        for start in range(first_step - first_step % steps, self.steps_per_epoch, steps):
            chosen = order[start * self.batch_size : (start + steps) * self.batch_size]
            generator = seeded(self._settings.seed, 2, number, start)
            yield from self._batches(chosen, generator)[max(0, first_step - start) :]

    def _random_integers(self, stop: int, shape: tuple[int, ...], generator: Generator) -> Tensor:
        return torch.randint(stop, shape, generator=generator).to(self._device, non_blocking=True)

    def _batches(self, chosen: Tensor, generator: Generator) -> list[Batch]:
        count, size = len(chosen), self.batch_size
        chosen = torch.cat((chosen, chosen[-1:].expand(-count % size))).view(-1, size)
        # Each batch is sorted by relation: adjacent queries of one relation share work in kernels.
        order = _stable_order(_take(self._relations, _take(self._query_of, chosen)))
        order += torch.arange(0, count, size, device=self._device)[:, None]
        chosen, real = _take(chosen.flatten(), order), order < count
        queries = _take(self._query_of, chosen)
        anchors = _take(self._anchors, queries).long()
        weights = real.float() if self._weights is None else real * _take(self._weights, chosen)
        # A short batch is not scaled up: each of its facts counts as it would in a whole one.
        totals = weights.sum(1, keepdim=True) * self.batch_size / real.sum(1, keepdim=True)
        shape = len(chosen), self.groups, self._width
        if self._draws_negatives:
            negatives = self._random_integers(self._entities, shape, generator)
            if self._frequent:
                facts = self._random_integers(
                    len(self._answers), (*shape[:2], self._frequent), generator
                )
                negatives[..., -self._frequent :] = _take(self._answers, facts)
            if self._near:
                of_groups = anchors.view(*shape[:2], -1)
                self._bring_near(negatives[..., : self._near], of_groups, generator)
        else:
            negatives = torch.arange(self._entities, device=self._device).expand(shape)
        handicap = self._settings.anchor_handicap
        handicaps = torch.full_like(weights, torch.inf if handicap is None else handicap)
        columns = (
            anchors,
            _take(self._relations, queries).long(),
            _take(self._answers, chosen).long(),
            negatives,
            weights / totals,
            handicaps.masked_fill_(_take(self._loops, queries), torch.inf),
        )
        spans = zip(_take(self._offsets, queries), _take(self._offsets[1:], queries), strict=True)
        known = [Known(self._answers, start, stop) for start, stop in spans]
        return list(map(Batch._make, zip(*columns, known, strict=True)))

    def _bring_near(self, negatives: Tensor, anchors: Tensor, generator: Generator) -> None:
        """Replace each negative with an entity two links from one of its group's anchors."""
        choices = self._random_integers(1 << 30, (3, *negatives.shape), generator)
        start = here = anchors.gather(2, choices[0] % anchors.shape[2])
        for choice in choices[1:]:
            first, stop = self._entity_starts[here], self._entity_starts[here + 1]
            here = self._answers[first + choice % (stop - first)].long()
        negatives.copy_(torch.where(here == start, negatives, here))


def _take(values: Tensor, places: Tensor) -> Tensor:
    """values[places], by the fastest of PyTorch's ways."""
    return values.index_select(0, places.flatten()).view(places.shape)


def _stable_order(keys: Tensor) -> Tensor:
    """The stable argsort of each row. NumPy's radix sort of small integers is much the faster."""
    if not keys.is_cpu:
        return keys.argsort(dim=1, stable=True)
    small = keys.numpy().astype(np.min_scalar_type(int(keys.max())))
    return torch.from_numpy(small.argsort(axis=1, kind="stable"))


def _with_stand_in(train: Triples, entities: int, settings: Settings) -> Triples:
    directed = both_directions(train)
    lone = np.flatnonzero((np.bincount(directed[:, 0]) == 1)[directed[:, 0]])
    count = min(len(lone), int(settings.stand_in_share * len(directed)))
    if not count:
        return directed
    copies = directed[np.random.default_rng(settings.seed).choice(lone, count, replace=False)]
    copies[:, 0] = entities - 1
    return np.concatenate((directed, copies))


def _triple_weights(index: FactIndex, query_of: np.ndarray, relations: int) -> np.ndarray:
    """1/√(6 + count(h, r) + count(r, t)), for each directed fact."""
    directed = index.keys[query_of] % directed_count(relations)
    start, stop = index.spans(index.answers, reverse(directed))
    counts = np.diff(index.offsets)[query_of] + stop - start
    return np.asarray(1 / np.sqrt(6 + counts), np.float32)
