"""From shortlists with known answers to the arrays that the ranker is fitted on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rootward.evidence.arrays import NONE, Array, Candidates, Features
from rootward.graph.facts import Integers, Triples
from rootward.reranking.network import Scaling, inputs_of
from rootward.reranking.retriever import Shortlists

MEMBERS = 3  # networks
_SMALLEST_DEVIATION = 0.05
_WIDE_SCALE = 1e-4  # small enough that no input is clipped


class Labelled(NamedTuple):
    """A batch of held-out facts, and the shortlists of their queries."""

    lists: Shortlists
    rows: Integers  # for each held-out fact, its query
    directed: Triples
    is_masked: Array  # (Q, K): true, or not known to be false, and so no negative


class Examples(NamedTuple):
    """N shortlists of width K, and the T true answers that they hold."""

    relations: Array  # (N,)
    rivals: Candidates  # (N, K): NONE for a candidate that is no negative
    inputs: Features  # (N, K, I)
    context: Array  # (N, I)
    rows: Array  # (T,): each true answer's shortlist
    places: Array  # (T,): its place there
    left_out_of: Array  # (T,): the network that must not see it


def member_without(facts: Array) -> Array:
    """The network that each fact is left out of. Facts between the same two entities share one."""
    low, high = np.sort(facts[:, ::2], axis=1).astype(np.uint64).T
    mixed = (low * np.uint64(0x9E3779B1) + high) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray((mixed >> np.uint64(40)) % np.uint64(MEMBERS), np.int64)


def fit_scaling(batches: Sequence[Shortlists], ranked: Array) -> Scaling:
    """Each input's mean and deviation, from every eighth query. A constant input becomes 0."""
    width = batches[0].features.shape[2] + len(ranked)
    wide = Scaling(ranked, np.zeros(width, np.float32), np.full(width, _WIDE_SCALE, np.float32))
    parts, step = [], 8 if sum(len(lists.queries) for lists in batches) > 800 else 1
    for whole in batches:
        lists = whole.rows(slice(None, None, step))
        inputs, _ = inputs_of(wide, lists, lists.candidates, lists.features)
        parts.append(inputs[lists.candidates != NONE])
    inputs = np.concatenate([*parts, np.zeros((0, width))]) / _WIDE_SCALE
    deviations = inputs.std(0)
    scale = (deviations > 1e-6) / np.maximum(deviations, _SMALLEST_DEVIATION)
    return Scaling(ranked, inputs.mean(0).astype(np.float32), scale.astype(np.float32))


def count_listed(batches: Sequence[Labelled]) -> int:
    """How many of the facts have their answer on the shortlist."""
    return sum(len(_listed(batch)[0]) for batch in batches)


def _listed(batch: Labelled) -> tuple[Array, ...]:
    """The facts whose answer is on the shortlist, and its place there."""
    return np.nonzero(batch.lists.candidates[batch.rows] == batch.directed[:, 2:])


def make_examples(batches: Sequence[Labelled], scaling: Scaling) -> Examples:
    """Of the shortlists that hold a true answer."""
    listed = list(map(_listed, batches))
    useful = [np.unique(b.rows[facts]) for b, (facts, _) in zip(batches, listed, strict=True)]
    shape = sum(map(len, useful)), max(batch.lists.candidates.shape[1] for batch in batches)
    rivals = np.full(shape, NONE, np.int32)
    inputs = np.zeros((*shape, len(scaling.mean)), np.float32)
    context, parts, top = np.zeros((shape[0], len(scaling.mean)), np.float32), [], 0
    for batch, (facts, places), rows in zip(batches, listed, useful, strict=True):
        lists, span = batch.lists.rows(rows), slice(top, top + len(rows))
        width = lists.candidates.shape[1]
        inputs[span, :width], context[span] = inputs_of(
            scaling, lists, lists.candidates, lists.features
        )
        rivals[span, :width] = np.where(batch.is_masked[rows], NONE, lists.candidates)
        own_rows = top + np.searchsorted(rows, batch.rows[facts])
        parts.append((lists.queries[:, 1], own_rows, places, member_without(batch.directed[facts])))
        top = span.stop
    relations, *answers = (
        np.concatenate(part, dtype=np.int64) for part in zip(*parts, strict=True)
    )
    return Examples(relations, rivals, inputs, context, *answers)
