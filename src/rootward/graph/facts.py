"""Facts as directed queries, and an index from each query to its answers."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rootward.graph.directed import HEADS, TAILS, direct, directed_count, relation_of, side_of

# (n, 3) integers: head, relation, tail; or anchor, directed relation, answer.
Triples = NDArray[np.int32]
Integers = NDArray[np.int64]
Fact = tuple[str, str, str]  # the ids of a head, a relation and a tail


def directed_as(triples: Triples, side: int) -> Triples:
    """The facts as queries for their tails (side 0) or their heads (side 1)."""
    directed = (triples[:, ::-1] if side else triples).copy()
    directed[:, 1] = direct(directed[:, 1], side)
    return directed


def both_directions(triples: Triples) -> Triples:
    return np.concatenate((directed_as(triples, TAILS), directed_as(triples, HEADS)))


def as_facts(directed: Triples) -> Triples:
    facts = np.where(side_of(directed[:, 1:2]), directed[:, ::-1], directed)
    facts[:, 1] = relation_of(facts[:, 1])
    return facts


def renumber(
    triples: Triples, entities: NDArray[np.integer], relations: NDArray[np.integer]
) -> Triples:
    renumbered = np.empty_like(triples)
    for index, numbers in enumerate((entities, relations, entities)):
        renumbered[:, index] = numbers[triples[:, index]]
    return renumbered


def by_relation(triples: Triples, relations: int) -> list[Triples]:
    ordered = triples[np.argsort(triples[:, 1], kind="stable")]
    return np.split(ordered, np.searchsorted(ordered[:, 1], np.arange(1, relations)))


def run_starts(ordered: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Where each run of equal values begins."""
    starts = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts


def spread(start: Integers, stop: Integers) -> tuple[Integers, Integers]:
    """Every place in these spans, as two arrays: the number of its span, and the place."""
    counts = stop - start
    spans = np.repeat(np.arange(len(counts)), counts)
    return spans, np.arange(len(spans)) + (stop - np.cumsum(counts))[spans]


def distinct_facts(triples: Triples, entities: int, relations: int) -> Triples:
    """Sorted, and without repeats."""
    codes = triples[:, 0].astype(np.int64)
    for size, column in ((relations, 1), (entities, 2)):
        codes *= size
        codes += triples[:, column]
    codes.sort()
    codes = codes[run_starts(codes)]
    distinct = np.empty((len(codes), 3), np.int32)
    for size, column in ((entities, 2), (relations, 1)):
        np.divmod(codes, size, out=(codes, distinct[:, column]), casting="unsafe")
    distinct[:, 0] = codes
    return distinct


def query_codes(directed: NDArray[np.integer]) -> Integers:
    """A number for each row's (anchor, directed relation), which sorts by anchor first."""
    return directed[:, 0].astype(np.int64) << 32 | directed[:, 1]


def distinct_queries(directed: NDArray[np.integer]) -> NDArray[np.int32]:
    """The rows' (anchor, directed relation), sorted and without repeats."""
    codes = np.sort(query_codes(directed))
    return np.column_stack(np.divmod(codes[run_starts(codes)], 1 << 32)).astype(np.int32)


class Adjacency(NamedTuple):
    """Each entity's links, in a *group* for each directed relation, all in rising order.

    Entity e has the groups first_group[e]:first_group[e + 1], and group g has the links
    neighbours[offsets[g]:offsets[g + 1]].
    """

    first_group: Integers
    relations: NDArray[np.int32]  # of each group
    offsets: Integers
    neighbours: NDArray[np.int32]


class FactIndex:
    """Distinct directed facts, sorted by anchor, relation and answer.

    Query q has the key anchor · 2R + directed relation, and the answers[offsets[q]:offsets[q + 1]].
    """

    def __init__(self, directed: Triples, entities: int, relations: int) -> None:
        self._entities, self._directions = entities, directed_count(relations)
        codes = self._key(directed[:, 0], directed[:, 1])
        codes *= entities
        codes += directed[:, 2]
        codes.sort()
        codes = codes[run_starts(codes)]
        self.answers = (codes % entities).astype(np.int32)
        codes //= entities
        self.offsets = np.flatnonzero(np.append(run_starts(codes), True))
        self.keys = codes[self.offsets[:-1]]

    @cached_property
    def entity_starts(self) -> Integers:
        """Entity e's answers, over all relations, are answers[starts[e]:starts[e + 1]]."""
        return self.offsets[self._first_groups()]

    def _first_groups(self) -> Integers:
        return np.searchsorted(self.keys, np.arange(self._entities + 1) * self._directions)

    @cached_property
    def adjacency(self) -> Adjacency:
        relations = (self.keys % self._directions).astype(np.int32)
        return Adjacency(self._first_groups(), relations, self.offsets, self.answers)

    def _key(self, anchors: NDArray[np.integer], relations: NDArray[np.integer]) -> Integers:
        return anchors.astype(np.int64) * self._directions + relations

    def spans(
        self, anchors: NDArray[np.integer], relations: NDArray[np.integer]
    ) -> tuple[Integers, Integers]:
        """(start, stop) of each query's answers. A query with none has start = stop."""
        keys = self._key(anchors, relations)
        first = np.searchsorted(self.keys, keys)
        is_present = self.keys.take(first, mode="clip") == keys if len(self.keys) else False
        return self.offsets[first], self.offsets[first + is_present]

    def among(
        self, queries: NDArray[np.integer], candidates: Integers | None
    ) -> tuple[NDArray[np.int32], Integers, Integers]:
        """Answers, and each query's (start, stop) in them.

        With `candidates`, in rising order, only those count, and are given by their place there.
        """
        start, stop = self.spans(queries[:, 0], queries[:, 1])
        if candidates is None:
            return self.answers, start, stop
        chosen = np.isin(self.answers, candidates)
        before = np.cumsum(np.append(0, chosen))
        places = np.searchsorted(candidates, self.answers[chosen]).astype(np.int32)
        return places, before[start], before[stop]

    def places(self, directed: NDArray[np.integer]) -> Integers:
        """Each fact's place in `answers`, or −1."""
        return self._search(*self.spans(directed[:, 0], directed[:, 1]), directed[:, 2])

    def contains_each(
        self, queries: NDArray[np.integer], candidates: NDArray[np.integer]
    ) -> NDArray[np.bool_]:
        """For Q rows of (anchor, directed relation), which of (Q, K) candidates answer them."""
        start, stop = self.spans(queries[:, 0], queries[:, 1])
        found, rows = np.zeros(candidates.shape, bool), np.flatnonzero(start < stop)
        found[rows] = self._search(start[rows, None], stop[rows, None], candidates[rows]) >= 0
        return found

    def _search(self, low: Integers, stop: Integers, wanted: NDArray[np.integer]) -> Integers:
        high, last = stop, len(self.answers) - 1
        if last < 0:
            return np.full(wanted.shape, -1)
        while (open_ := low < high).any():
            middle = (low + high) // 2
            below = open_ & (self.answers[np.minimum(middle, last)] < wanted)
            low, high = np.where(below, middle + 1, low), np.where(below, high, middle)
        return np.where((low < stop) & (self.answers[np.minimum(low, last)] == wanted), low, -1)

    def contains(self, directed: NDArray[np.integer]) -> NDArray[np.bool_]:
        return self.places(directed) >= 0

    def listed(self, start: Integers, stop: Integers) -> tuple[Integers, NDArray[np.int32]]:
        """The answers in these spans, each with the number of its span."""
        spans, places = spread(start, stop)
        return spans, self.answers[places]

    def answers_of(self, queries: NDArray[np.integer]) -> tuple[Integers, NDArray[np.int32]]:
        """The answers to rows of (anchor, directed relation), each with the number of its row."""
        return self.listed(*self.spans(queries[:, 0], queries[:, 1]))
