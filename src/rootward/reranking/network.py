"""The ranker: a few small networks, whose mean orders a query's candidates.

With x a candidate's standardised inputs, and m their maximum over the query's shortlist:

    hidden = relu(x·first + m·from_context + by_relation[r])
    logit  = relu(hidden·second + second_bias)·last + x·skip[r]

The inputs are the features, and the candidate's rank in the shortlist by some of them.
"""

from typing import NamedTuple

import numpy as np

from rootward.evidence.arrays import NONE, Array, Candidates, Features
from rootward.evidence.compiled import in_threads, kernel, subroutine
from rootward.kernels.cpu.lanes import WIDE, if_less, load, repeat, store, totals
from rootward.reranking.retriever import Shortlists

HIDDEN, SECOND = 2 * WIDE, WIDE
CLIP = 8  # standard deviations


class Scaling(NamedTuple):
    ranked: Array  # the features that a rank is taken by
    mean: Array  # (I,), for the I inputs
    scale: Array


class Ranker(NamedTuple):
    """Each weight has a first axis for the M networks. R counts the directed relations."""

    first: Array  # (M, I, HIDDEN)
    from_context: Array  # (M, I, HIDDEN)
    by_relation: Array  # (M, R + 1, HIDDEN); the last row serves any later relation
    second: Array  # (M, HIDDEN, SECOND)
    second_bias: Array  # (M, SECOND)
    last: Array  # (M, SECOND)
    skip: Array  # (M, R + 1, I)

    @classmethod
    def following(cls, inputs: int, weight: float) -> "Ranker":
        """One whose logit is the first input times this weight."""
        ranker = cls._make(np.zeros(shape, np.float32) for shape in _ranker_shapes(1, inputs, 1))
        ranker.skip[..., 0] = weight
        return ranker

    def has_shapes_for(self, scaling: Scaling, features: int) -> bool:
        (members, rows), width = self.skip.shape[:2], features + len(scaling.ranked)
        expected = [*_ranker_shapes(members, width, rows), (width,), (width,)]
        shapes = [array.shape for array in (*self, scaling.mean, scaling.scale)]
        return shapes == expected and set(scaling.ranked.tolist()) <= set(range(features))

    def logits(
        self, relations: Array, candidates: Candidates, inputs: Features, context: Array
    ) -> Array:
        """(Q, K, M), and −∞ in an empty place. A row has the same bits in any batch."""
        logits = np.full((*candidates.shape, len(self.first)), -np.inf, np.float32)
        relations = np.minimum(relations, self.skip.shape[1] - 1).astype(np.int64)

        def work(first: int, last: int) -> None:
            scratch = np.empty((2, HIDDEN), np.float32)
            _forward(first, last, self, relations, candidates, inputs, context, logits, scratch)

        in_threads(work, len(candidates))
        return logits


def _ranker_shapes(members: int, inputs: int, relations: int) -> list[tuple[int, ...]]:
    first_layer = [(inputs, HIDDEN), (inputs, HIDDEN), (relations, HIDDEN)]
    others = [(HIDDEN, SECOND), (SECOND,), (SECOND,), (relations, inputs)]
    return [(members, *shape) for shape in (*first_layer, *others)]


def inputs_of(
    scaling: Scaling, lists: Shortlists, candidates: Candidates, features: Features
) -> tuple[Features, Array]:
    """The inputs (Q, K, I) of any candidates beside the shortlists, and their maxima (Q, I)."""
    inputs = np.zeros((*candidates.shape, len(scaling.mean)), np.float32)
    context = np.full((len(candidates), len(scaling.mean)), -CLIP, np.float32)

    def work(first: int, last: int) -> None:
        scratch = np.empty((len(scaling.ranked), lists.candidates.shape[1]), np.float32)
        arrays = lists.candidates, lists.features, candidates, features, inputs, context
        _standardise(first, last, scaling, *arrays, scratch)

    in_threads(work, len(candidates))
    return inputs, context


@kernel
def _standardise(
    first: int,
    last: int,
    scaling: Scaling,
    listed: Candidates,
    listed_features: Features,
    candidates: Candidates,
    features: Features,
    inputs: Features,
    context: Array,
    ranked: Array,
) -> None:
    """`ranked` is scratch for a shortlist's ranked features, which vectorises their comparison."""
    width, clip = features.shape[2], np.float32(CLIP)
    for query in range(first, last):
        size = 0
        while size < listed.shape[1] and listed[query, size] != NONE:
            for number, column in enumerate(scaling.ranked):
                ranked[number, size] = listed_features[query, size, column]
            size += 1
        for place in range(candidates.shape[1]):
            if candidates[query, place] == NONE:
                continue
            row = inputs[query, place]
            for column in range(width):
                row[column] = features[query, place, column]
            for number, column in enumerate(scaling.ranked):
                higher, own, others = 0, row[column], ranked[number]
                for other in range(size):
                    higher += others[other] > own
                row[width + number] = -np.log(1 + higher)
            for column in range(len(row)):
                value = (row[column] - scaling.mean[column]) * scaling.scale[column]
                row[column] = min(max(value, -clip), clip)
            for column in range(len(row)):
                context[query, column] = max(context[query, column], row[column])


@subroutine
def _add_product(row: Array, weights: Array, before: Array, after: Array) -> None:
    """after = before + row·weights, for `HIDDEN` numbers."""
    low, high = load(before, 0, WIDE, 0.0), load(before, WIDE, WIDE, 0.0)
    for column in range(len(row)):
        value = repeat(row, column)
        low += value * load(weights, column * HIDDEN, WIDE, 0.0)
        high += value * load(weights, column * HIDDEN + WIDE, WIDE, 0.0)
    store(after, 0, WIDE, low)
    store(after, WIDE, WIDE, high)


@kernel
def _forward(
    first: int,
    last: int,
    ranker: Ranker,
    relations: Array,
    candidates: Candidates,
    inputs: Features,
    context: Array,
    logits: Array,
    scratch: Array,
) -> None:
    of_query, hidden, zero = scratch[0], scratch[1], np.float32(0)
    for query in range(first, last):
        for member in range(logits.shape[2]):
            weights, second = ranker.first[member], ranker.second[member]
            bias = ranker.by_relation[member, relations[query]]
            skip = ranker.skip[member, relations[query]]
            _add_product(context[query], ranker.from_context[member], bias, of_query)
            for place in range(candidates.shape[1]):
                if candidates[query, place] == NONE:
                    continue
                row = inputs[query, place]
                _add_product(row, weights, of_query, hidden)
                even = load(ranker.second_bias, member * SECOND, WIDE, 0.0)
                odd = even * 0.0  # two sums, so that the additions overlap
                for unit in range(0, HIDDEN, 2):
                    one, two = max(hidden[unit], zero), max(hidden[unit + 1], zero)
                    even += one * load(second, unit * SECOND, WIDE, 0.0)
                    odd += two * load(second, (unit + 1) * SECOND, WIDE, 0.0)
                even += odd
                total = if_less(even, 0.0, 0.0, even)  # relu
                total = total * load(ranker.last, member * SECOND, WIDE, 0.0)
                for column in range(0, len(row), WIDE):
                    left = len(row) - column
                    total += load(row, column, left, 0.0) * load(skip, column, left, 0.0)
                logits[query, place, member] = totals((total,))[0]
