"""Path rules: how often a type of path ends at an answer of a relation.

The rule "a path of this type from x to y gives (x, r, y)" has the confidence hits / (paths + 5).
Paths are counted from the entities that have some answer to r, as only there is a miss informative.
"""

from typing import NamedTuple

import numpy as np

from rootward.evidence.arrays import Array
from rootward.evidence.compiled import bisect, in_threads, int64, kernel, subroutine
from rootward.evidence.walk import MOST_LINKS, TYPE_BITS, Paths, new_paths, walk
from rootward.graph.facts import Adjacency, run_starts

_PRIOR_MISSES = 5
_SMALL = 60_000  # links, two for each fact
_RELATION_BITS = 24
_STARTS_PER_RELATION, _MOST_STARTS = 3000, 16_000
_MOST_HITS_PER_PATH = 4  # on average; a path hits once for each relation between its ends
_MOST_RULES = 4_000_000
_MEMO_SIZE = 1 << 15


class Rules(NamedTuple):
    keys: Array  # directed relation << TYPE_BITS | path type, in rising order
    hits: Array
    paths: Array
    limits: Array  # the walk's budget, its longest path, and the breadth


_NO_COUNTS = np.empty(0, np.float32)
NO_RULES = Rules(np.empty(0, np.int64), _NO_COUNTS, _NO_COUNTS, np.ones(3, np.int64))


@subroutine
def confidence(rules: Rules, rule: int) -> float:
    return float(rules.hits[rule] / (rules.paths[rule] + _PRIOR_MISSES))


def new_memo() -> Array:
    return np.full((_MEMO_SIZE, 2), -1, np.int64)


@subroutine
def first_not_below(keys: Array, key: int, slot: int, memo: Array) -> int:
    """A binary search that remembers its results, since most path types recur."""
    slot &= _MEMO_SIZE - 1
    if memo[slot, 0] != key:
        memo[slot, 0], memo[slot, 1] = key, bisect(keys, int64(0), len(keys), key)
    return int(memo[slot, 1])


def is_sparse(links: Adjacency) -> bool:
    """Whether there are under 8 facts for each entity."""
    return len(links.neighbours) < 16 * (len(links.first_group) - 1)


def _walk_limits(links: Adjacency) -> tuple[int, int]:
    """The most paths of each length, and the longest. Long paths help only in sparse graphs."""
    if not is_sparse(links):
        return 2000, 3
    if len(links.neighbours) >= 6 * (len(links.first_group) - 1):
        return 700, 4
    # A small graph is counted again for each fold, and has few paths anyway.
    return 2000 if len(links.neighbours) > _SMALL else 700, MOST_LINKS


def count_rules(links: Adjacency, seed: int, breadth: int = 1) -> Rules:
    """Count from a sample of entities in which every relation has its share.

    `breadth` multiplies the sample and every source's proposals; its square, the walk's budget.
    """
    entities = len(links.first_group) - 1
    budget, longest = _walk_limits(links)
    limits = budget * breadth**2, longest
    starts = _sample_starts(links, seed, breadth)

    def find_hits(first: int, last: int) -> tuple[Array, Array]:
        paths, marks = new_paths(*limits), np.zeros(entities, np.int32)
        most_per_start = _MOST_HITS_PER_PATH * len(paths.ends)
        found, parts = np.empty(256 * most_per_start, np.int64), [_no_counts()]
        chain = np.empty((2, int(np.diff(links.offsets[links.first_group]).max()) + 1), np.int32)
        while first < last:
            arguments = links, starts, paths, marks, chain, found, most_per_start
            first, size = _find_hits(first, last, *arguments)
            parts.append(np.unique(found[:size], return_counts=True))
        return _merged(parts)

    keys, hits = _merged(in_threads(find_hits, len(starts)))
    # Most rules have one hit, which may be chance. They are dropped.
    fewest = max(2, np.sort(hits)[-_MOST_RULES] + 1 if len(hits) > _MOST_RULES else 0)
    keys, hits = keys[hits >= fewest], hits[hits >= fewest]

    def count_paths(first: int, last: int) -> Array:
        totals, of_start = np.zeros((2, len(keys)), np.int64)
        paths, asked = new_paths(*limits), np.zeros(links.relations.max(initial=0) + 1, bool)
        scratch = paths, asked, of_start, np.empty(len(paths.ends), np.int64), new_memo()
        _count_paths(first, last, links, starts, keys, totals, *scratch)
        return totals

    totals = np.sum(in_threads(count_paths, len(starts)), axis=0)
    keys = (keys & ((1 << _RELATION_BITS) - 1)) << TYPE_BITS | keys >> _RELATION_BITS
    order = np.argsort(keys)
    hits, totals = hits[order].astype(np.float32), totals[order].astype(np.float32)
    return Rules(keys[order], hits, totals, np.array((*limits, breadth), np.int64))


def _sample_starts(links: Adjacency, seed: int, breadth: int) -> Array:
    sizes = np.bincount(links.relations)
    share = breadth * min(_STARTS_PER_RELATION, max(200, 2 * _MOST_STARTS // max(1, len(sizes))))
    draws = np.random.default_rng(seed).random(len(links.relations), np.float32)
    groups = np.flatnonzero(
        draws < (share / np.maximum(sizes, 1)).astype(np.float32)[links.relations]
    )
    starts = np.unique(np.searchsorted(links.first_group, groups, "right") - 1)
    return np.random.default_rng(seed).permutation(starts)[: breadth * _MOST_STARTS]


def _no_counts() -> tuple[Array, Array]:
    return np.empty(0, np.int64), np.empty(0, np.int64)


def _merged(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The distinct keys of several (keys, counts), each with the sum of its counts."""
    keys, counts = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(keys, kind="stable")
    firsts = np.flatnonzero(run_starts(keys[order]))
    return keys[order[firsts]], np.add.reduceat(counts[order], firsts)


@kernel
def _find_hits(
    first: int,
    last: int,
    links: Adjacency,
    starts: Array,
    paths: Paths,
    marks: Array,
    chain: Array,
    found: Array,
    most_per_start: int,
) -> tuple[int, int]:
    """Write type << 24 | relation for each hit, until `found` is full. Returns (next, hits)."""
    size = 0
    while first < last and size + most_per_start <= len(found):
        start, stop, first = starts[first], size + most_per_start, first + 1
        walk(links, start, paths)
        # marks[neighbour] leads to a linked list, in `chain`, of the relations that reach it.
        groups, entry = range(links.first_group[start], links.first_group[start + 1]), 0
        for group in groups:
            for link in range(links.offsets[group], links.offsets[group + 1]):
                entry += 1
                chain[0, entry] = links.relations[group]
                chain[1, entry] = marks[links.neighbours[link]]
                marks[links.neighbours[link]] = entry
        for path in range(1, paths.first_of_length[paths.longest + 1]):
            entry = marks[paths.ends[path]]
            while entry and size < stop:
                if paths.previous[path] or chain[0, entry] != paths.relations[path]:
                    found[size] = paths.types[path] << _RELATION_BITS | chain[0, entry]
                    size += 1
                entry = chain[1, entry]
        for link in range(links.offsets[groups.start], links.offsets[groups.stop]):
            marks[links.neighbours[link]] = 0
    return first, size


@kernel
def _count_paths(
    first: int,
    last: int,
    links: Adjacency,
    starts: Array,
    keys: Array,
    totals: Array,
    paths: Paths,
    asked: Array,
    of_start: Array,
    seen: Array,
    memo: Array,
) -> None:
    """Add to each rule's total the paths of its type, from the starts that have its relation."""
    for place in range(first, last):
        start, types = starts[place], 0
        walk(links, start, paths)
        for path in range(1, paths.first_of_length[paths.longest + 1]):
            kind = paths.types[path]
            rule = first_not_below(keys, kind << _RELATION_BITS, kind, memo)
            if rule < len(keys) and keys[rule] >> _RELATION_BITS == kind:
                if not of_start[rule]:
                    seen[types] = rule
                    types += 1
                of_start[rule] += 1
        groups = range(links.first_group[start], links.first_group[start + 1])
        for group in groups:
            asked[links.relations[group]] = True
        for number in range(types):
            rule = seen[number]
            count, kind, of_start[rule] = of_start[rule], keys[rule] >> _RELATION_BITS, 0
            while rule < len(keys) and keys[rule] >> _RELATION_BITS == kind:
                if asked[keys[rule] & ((1 << _RELATION_BITS) - 1)]:
                    totals[rule] += count
                rule += 1
        for group in groups:
            asked[links.relations[group]] = False
