"""Two predictors that learn nothing, ranked by the same protocol as a model."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from rootward.graph.facts import FactIndex, Integers, Triples, both_directions
from rootward.graph.graph import Graph
from rootward.graph.mirrors import find_rules, implied

Ranks = NDArray[np.float64]


def baseline_ranks(graph: Graph, directed: Triples, known: FactIndex) -> dict[str, Ranks]:
    """`frequency` prefers the answers that a relation has most often in training.

    `mirror` prefers those that a mirrored or repeated training fact gives away.
    """
    entities = len(graph.entities)
    keys, counts = np.unique(
        _answer_keys(both_directions(graph.train), entities), return_counts=True
    )

    def frequency(facts: Triples) -> Integers:
        wanted = _answer_keys(facts, entities)
        places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        return np.where(keys[places] == wanted, counts[places], 0)

    relations, scores = directed[:, 1], frequency(directed)
    never = entities - np.bincount(keys // entities, minlength=2 * len(graph.relations))[relations]
    by_frequency = _rivals(keys // entities, counts, relations, scores) + (scores == 0) * never / 2

    mirrors = graph.answers_to(
        directed, implied(graph.train, find_rules(graph.train, len(graph.relations)))
    )
    start, stop = mirrors.spans(directed[:, 0], relations)
    by_mirror = np.where(mirrors.contains(directed), stop - start, entities + stop - start) / 2
    return {
        "frequency": 1 + by_frequency - _known_rivals(directed, known, frequency),
        "mirror": 1
        + by_mirror
        - _known_rivals(directed, known, lambda f: mirrors.contains(f).astype(np.int64)),
    }


def _answer_keys(directed: Triples, entities: int) -> Integers:
    return directed[:, 1].astype(np.int64) * entities + directed[:, 2]


def _rivals(
    groups: Integers, scores: Integers, asked: NDArray[np.integer], targets: Integers
) -> Ranks:
    """For each target, its group's scores above it, plus half of those level with it."""
    span = int(max(scores.max(), targets.max())) + 1
    ordered, base = np.sort(groups * span + scores), asked.astype(np.int64) * span
    below, level, end = (np.searchsorted(ordered, base + x) for x in (targets, targets + 1, span))
    return np.asarray(end - (below + level) / 2)


def _known_rivals(
    directed: Triples, known: FactIndex, score: Callable[[Triples], Integers]
) -> Ranks:
    """The part of `_rivals` that known answers make up, the true one among them."""
    start, stop = known.spans(directed[:, 0], directed[:, 1])
    _, firsts, query_of = np.unique(start, return_index=True, return_inverse=True)
    groups, answers = known.listed(start[firsts], stop[firsts])
    facts = directed[firsts][groups]
    facts[:, 2] = answers
    return _rivals(groups, score(facts), query_of, score(directed))
