"""Evidence from shared neighbours: rules with a constant, such as "who speaks French lives in …".

A *property* is a pair of a relation and a neighbour. For the query (a, r, ?) and a candidate c:

- From the anchor: of the entities that share one of a's properties and have an answer to r, the
  share that have c.
- From the candidate: of the entities that share one of c's properties, the share that answer a.
"""

import numpy as np

from rootward.evidence.arrays import NONE, Array, Candidates, Features, Queries
from rootward.evidence.compiled import (
    Tallied,
    Tally,
    close_tally,
    find_group,
    in_threads,
    int64,
    kernel,
    logarithms,
    open_tally,
    reverse,
    row_of,
    stride,
)
from rootward.evidence.source import Context, Source
from rootward.graph.directed import relation_of, side_of
from rootward.graph.facts import Adjacency, FactIndex

_PROPOSALS, _MOST_REACHED = 24, 1 << 14
# Larger sets are sampled evenly, so that a query's cost is bounded.
_MOST_PROPERTIES, _MOST_SHARERS, _MOST_ANSWERS = 96, 48, 32
_PRIOR_MISSES = 3

_FEATURES = (
    "anchor's properties together",
    "anchor's best property",
    "anchor's second property",
    "noisy-or of the anchor's properties",
    "votes of the anchor's rare properties",
    "anchor's properties that agree",
    "candidate's best property",
    "candidate's second property",
    "noisy-or of the candidate's properties",
    "votes of the candidate's rare properties",
    "share of the candidate's properties that agree",
)
_TOGETHER, _BEST, _SECOND, _NOISY_OR, _VOTES, _AGREEING = range(6)
_FROM_CANDIDATE = 5  # the candidate's five features follow the anchor's, in the same order
# Further columns: the anchor's best property and its counts, for explanations; and a scratch count.
_PROPERTY, _HITS, _SHARERS, _COUNT, _COLUMNS = range(11, 16)
_SCALES = np.array([30, 30, 30, 30, 100, 1, 100, 100, 100, 100, 10], np.float32)


class SharedNeighbours(Source):
    name, features = "neighbours", _FEATURES

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        graph, links = self.graph, self.links
        # A link's property is shared by the members of the group that holds its reverse.
        self._properties = np.empty(len(links.neighbours), np.int32)
        in_threads(
            lambda first, last: _find_properties(first, last, links, self._properties),
            len(links.relations),
        )
        self._tallied = Tallied(self._compare, len(graph.entities), _COLUMNS)

    def _compare(self, first: int, last: int, tally: Tally) -> None:
        counts = np.zeros(len(self.links.relations), np.uint8)  # for each property
        reached = np.empty(_MOST_SHARERS * _MOST_ANSWERS, np.int64)
        _compare(first, last, tally, self.links, self._properties, counts, reached)

    def propose(self, queries: Queries, excluded: FactIndex) -> Candidates:
        return self._tallied.propose(queries, excluded, self.breadth * _PROPOSALS, _MOST_REACHED)[0]

    def measure(self, queries: Queries, candidates: Candidates) -> Features:
        return logarithms(self._tallied.measure(queries, candidates), _SCALES)

    def explain(self, queries: Queries, candidates: Candidates) -> list[list[str | None]]:
        found = self._tallied.measure(queries, candidates)[..., _PROPERTY:_COUNT].astype(int)
        return [
            [self._describe(anchor, *best) if best[1] else None for best in row]
            for anchor, row in zip(queries[:, 0].tolist(), found.tolist(), strict=True)
        ]

    def _describe(self, anchor: int, place: int, hits: int, sharers: int) -> str:
        links = self.links
        link = links.offsets[links.first_group[anchor]] + place
        directed = links.relations[np.searchsorted(links.offsets, link, "right") - 1]
        (relation,) = self.graph.relations.labels_of([relation_of(directed)])
        (neighbour,) = self.graph.entities.labels_of([links.neighbours[link]])
        shared = f"{neighbour} {relation} …" if side_of(directed) else f"… {relation} {neighbour}"
        return f"true of {hits:,} of {sharers:,} others with “{shared}”"


@kernel
def _find_properties(first: int, last: int, links: Adjacency, properties: Array) -> None:
    for group in range(first, last):
        back = reverse(links.relations[group])
        for link in range(links.offsets[group], links.offsets[group + 1]):
            properties[link] = find_group(links, int64(links.neighbours[link]), back)


@kernel
def _compare(
    first: int,
    last: int,
    tally: Tally,
    links: Adjacency,
    properties: Array,
    counts: Array,
    reached: Array,
) -> None:
    values, offsets, neighbours = tally.values, links.offsets, links.neighbours
    for query in range(first, last):
        anchor, relation = int64(tally.queries[query, 0]), int64(tally.queries[query, 1])
        asked = find_group(links, anchor, relation)
        known_start, known_stop = (0, 0) if asked == NONE else (offsets[asked], offsets[asked + 1])
        open_tally(tally, query)

        # From the anchor: for each of its properties, count the sharers' answers.
        low, high = offsets[links.first_group[anchor]], offsets[links.first_group[anchor + 1]]
        for link in range(low, high, stride(high - low, int64(_MOST_PROPERTIES))):
            start, stop = offsets[properties[link]], offsets[properties[link] + 1]
            sharers = rows = 0
            for member in range(start, stop, stride(stop - start, int64(_MOST_SHARERS))):
                group = find_group(links, int64(neighbours[member]), relation)
                if group in (NONE, asked):
                    continue
                sharers += 1
                step = stride(offsets[group + 1] - offsets[group], int64(_MOST_ANSWERS))
                for answer in range(offsets[group], offsets[group + 1], step):
                    row = row_of(tally, neighbours[answer])
                    if row != NONE:
                        if not values[row, _COUNT]:
                            reached[rows] = row
                            rows += 1
                        values[row, _COUNT] += 1
            for number in range(rows):
                row = reached[number]
                hits, values[row, _COUNT] = values[row, _COUNT], 0
                if known_start <= link < known_stop and tally.entities[row] == neighbours[link]:
                    continue  # a known answer's own link
                share = hits / (sharers + _PRIOR_MISSES)
                if share > values[row, _BEST]:
                    values[row, _PROPERTY] = link - low
                    values[row, _HITS], values[row, _SHARERS] = hits, sharers
                values[row, _SECOND] = max(values[row, _SECOND], min(share, values[row, _BEST]))
                values[row, _BEST] = max(share, values[row, _BEST])
                values[row, _NOISY_OR] += share * (1 - values[row, _NOISY_OR])
                values[row, _VOTES] += share / np.sqrt(stop - start)
                values[row, _AGREEING] += 1
                values[row, _TOGETHER] = values[row, _BEST] + values[row, _NOISY_OR]

        # From the candidate, which serves only to measure. With change = 1, the known answers'
        # properties are counted and the candidates' looked up. With 0, the counts are cleared.
        step = stride(known_stop - known_start, int64(_MOST_SHARERS))
        for change in range(-1 if tally.proposes or asked == NONE else 1, -1, -1):
            for known in range(known_start, known_stop, step):
                answer = neighbours[known]
                low = offsets[links.first_group[answer]]
                high = offsets[links.first_group[answer + 1]]
                for link in range(low, high, stride(high - low, int64(_MOST_PROPERTIES))):
                    counts[properties[link]] = change * (counts[properties[link]] + 1)
                row = tally.rows[answer] - 1
                if row != NONE:
                    values[row, _COUNT] = 1  # it has counted itself
            for row in range(tally.size[0] if change else 0):
                candidate = tally.entities[row]
                if candidate == NONE:
                    continue
                low = offsets[links.first_group[candidate]]
                high = offsets[links.first_group[candidate + 1]]
                jump, at, looked = stride(high - low, int64(_MOST_PROPERTIES)), _FROM_CANDIDATE, 0
                for link in range(low, high, jump):
                    shared = properties[link]
                    hits = counts[shared] - values[row, _COUNT]
                    looked += shared != asked
                    if hits <= 0 or shared == asked:
                        continue
                    others = offsets[shared + 1] - offsets[shared] - 1
                    share = min(step * hits, others) / (others + _PRIOR_MISSES)
                    best = values[row, at + _BEST]
                    values[row, at + _SECOND] = max(values[row, at + _SECOND], min(share, best))
                    values[row, at + _BEST] = max(share, best)
                    values[row, at + _NOISY_OR] += share * (1 - values[row, at + _NOISY_OR])
                    values[row, at + _VOTES] += share / np.sqrt(others + 1)
                    values[row, at + _AGREEING] += 1
                values[row, at + _AGREEING] /= max(1, looked)
        close_tally(tally, query)
