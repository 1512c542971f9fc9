"""Inner products of entities' vectors, dense or sparse, and what they say about a query.

For the query (a, r, ?) and a candidate c, it is evidence that:

- a is like c;
- a is like the *peers*, the entities that already have c as their answer to r;
- c is like a's known answers;
- a is like any of c's neighbours, or c like any of a's.
"""

import threading
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rootward.evidence.arrays import NONE, Array, Candidates, Features, Queries
from rootward.evidence.compiled import (
    Tallied,
    Tally,
    close_tally,
    find_group,
    in_threads,
    int64,
    kernel,
    open_tally,
    reverse,
    row_of,
    stride,
    subroutine,
)
from rootward.graph.directed import relation_of, side_of
from rootward.graph.facts import Adjacency, FactIndex
from rootward.graph.graph import Graph, no_triples

ANALOGIES = (
    "similarity",
    "most similar peer",
    "mean similarity of the peers",
    "votes of the peers",
    "most similar known answer",
    "mean similarity of the known answers",
    "most similar neighbour of the candidate",
    "most similar neighbour of the anchor",
)
PEER_ANALOGIES = *ANALOGIES[:4], ANALOGIES[6]  # those that need no link of the anchor
SIMILAR_FACT = "like the known fact"
_BEST_PEER = len(ANALOGIES)  # a further column, with that peer's place among the candidate's links
# Larger sets are sampled evenly, so that a query's cost is bounded.
_MOST_PEERS, _MOST_ANSWERS, _MOST_NEIGHBOURS = 32, 12, 8
_MOST_POSTINGS = 1000  # a token that more entities have is no help in finding one
_MOST_REACHED = 1 << 14
_OF_THREAD = threading.local()


class Vectors(NamedTuple):
    """A row for each entity: `dense` if that has columns, and otherwise a CSR matrix."""

    dense: Array
    starts: Array
    tokens: Array
    weights: Array
    width: int

    @classmethod
    def of(cls, matrix: Array | sparse.csr_array) -> "Vectors":
        dense = matrix if isinstance(matrix, np.ndarray) else np.empty((0, 0), np.float32)
        rows = sparse.csr_array((0, 0)) if isinstance(matrix, np.ndarray) else matrix
        parts = (rows.indptr, np.int64), (rows.indices, np.int32), (rows.data, np.float32)
        starts, tokens, weights = (np.require(part, kind, ["C", "W"]) for part, kind in parts)
        return cls(
            np.require(dense, np.float32, ["C", "W"]), starts, tokens, weights, matrix.shape[1]
        )


_NO_LINKS = FactIndex(no_triples(), 0, 0).adjacency


def products(left: Vectors, right: Vectors, rows: Array, candidates: Candidates) -> Array:
    """(Q, K): row rows[q] of `left` times the row of `right` for each of candidates[q]."""
    queries = np.column_stack((rows, rows)).astype(np.int32)
    return _compared(left, right, _NO_LINKS, queries, candidates, 1)[..., 0]


def analogies(
    vectors: Vectors, links: Adjacency, queries: Queries, candidates: Candidates
) -> Features:
    """The features that `ANALOGIES` names. The vectors must have length 1."""
    return _compared(vectors, vectors, links, queries, candidates, _BEST_PEER + 1)[..., :_BEST_PEER]


def peer_analogies(
    left: Vectors, right: Vectors, links: Adjacency, queries: Array, candidates: Candidates
) -> Features:
    """The features that `PEER_ANALOGIES` names, for anchors whose vectors are rows of `left`.

    A query is (anchor, directed relation, row of `left`). An anchor that is no entity is NONE.
    """
    values = _compared(left, right, links, queries, candidates, _BEST_PEER + 1)
    return values[..., [ANALOGIES.index(name) for name in PEER_ANALOGIES]]


def describe_peers(
    graph: Graph, vectors: Vectors, links: Adjacency, queries: Queries, candidates: Candidates
) -> list[list[str | None]]:
    """For each candidate, the fact of the peer that is most like the anchor."""
    values = _compared(vectors, vectors, links, queries, candidates, _BEST_PEER + 1)
    rows, columns = np.nonzero(values[..., ANALOGIES.index("most similar peer")] > 0)
    chosen = candidates[rows, columns]
    best = values[rows, columns, _BEST_PEER].astype(int)
    places = links.offsets[links.first_group[chosen]] + best
    peers, answers = map(graph.entities.labels_of, (links.neighbours[places], chosen))
    relations = graph.relations.labels_of(relation_of(queries[:, 1]))
    reasons: list[list[str | None]] = [[None] * candidates.shape[1] for _ in queries]
    for row, column, peer, answer in zip(rows, columns, peers, answers, strict=True):
        head, tail = (answer, peer) if side_of(queries[row, 1]) else (peer, answer)
        reasons[row][column] = f"{SIMILAR_FACT} “{head} {relations[row]} {tail}”"
    return reasons


def _compared(
    left: Vectors,
    right: Vectors,
    links: Adjacency,
    queries: Queries,
    candidates: Candidates,
    columns: int,
) -> Features:
    values = np.zeros((*candidates.shape, columns), np.float32)

    def work(first: int, last: int) -> None:
        # The kernel leaves these zeros as it found them, so a thread makes them once.
        if len(getattr(_OF_THREAD, "zeros", ())) <= left.width:
            _OF_THREAD.zeros = np.zeros(left.width + 1, np.float32)
        _compare(first, last, queries, candidates, values, left, right, links, _OF_THREAD.zeros)

    in_threads(work, len(queries))
    return values


class InvertedIndex:
    """Finds the rows of a sparse matrix that have the highest product with a given row."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        postings = matrix.T.tocsr()
        sizes = np.diff(postings.indptr)
        postings.data[np.repeat(sizes > _MOST_POSTINGS, sizes)] = 0
        postings.eliminate_zeros()
        self._postings = Vectors.of(postings)

    def nearest(
        self, left: Vectors, queries: Queries, excluded: FactIndex | None, count: int
    ) -> tuple[Candidates, Array]:
        """The best `count` entities for the row of `left` that each query's anchor names."""

        def work(first: int, last: int, tally: Tally) -> None:
            _search(first, last, tally, left, self._postings)

        entities = self._postings.width
        return Tallied(work, entities, 1).propose(queries, excluded, count, _MOST_REACHED)


def answers_of_similar(
    links: Adjacency,
    queries: Queries,
    similar: tuple[Array, Array],
    excluded: FactIndex | None,
    count: int,
) -> Candidates:
    """The answers that each anchor's similar entities have most. `similar` has weights too."""
    entities, weights = (
        np.require(similar[0], np.int32, "C"),
        np.require(similar[1], np.float32, "C"),
    )

    def work(first: int, last: int, tally: Tally) -> None:
        _vote(first, last, tally, links, entities, weights)

    tallied = Tallied(work, len(links.first_group) - 1, 1)
    return tallied.propose(queries, excluded, count, entities.shape[1] * _MOST_ANSWERS)[0]


@subroutine
def _scatter(vectors: Vectors, row: int, buffer: Array, is_set: np.bool_) -> None:
    """Write a row into the dense `buffer`, or clear it again."""
    for column in range(vectors.dense.shape[1]):
        buffer[column] = vectors.dense[row, column] if is_set else 0
    if not vectors.dense.shape[1]:
        for entry in range(vectors.starts[row], vectors.starts[row + 1]):
            buffer[vectors.tokens[entry]] = vectors.weights[entry] if is_set else 0


def _dot(vectors: Vectors, row: int, buffer: Array) -> float:
    total = np.float32(0)
    for column in range(vectors.dense.shape[1]):
        total += buffer[column] * vectors.dense[row, column]
    if not vectors.dense.shape[1]:
        for entry in range(np.uint64(vectors.starts[row]), np.uint64(vectors.starts[row + 1])):
            total += buffer[np.uint32(vectors.tokens[entry])] * vectors.weights[entry]
    return total  # type: ignore[return-value]


_product = subroutine(_dot, fastmath={"reassoc", "contract"})


@kernel
def _compare(
    first: int,
    last: int,
    queries: Queries,
    candidates: Candidates,
    values: Features,
    left: Vectors,
    right: Vectors,
    links: Adjacency,
    buffer: Array,
) -> None:
    """Fills `values` in the order of `ANALOGIES`; if it has one column, with the similarity.

    The fact between the anchor and the candidate is left out of their evidence.
    """
    offsets, neighbours, first_group = links.offsets, links.neighbours, links.first_group
    for query in range(first, last):
        anchor, relation = int64(queries[query, 0]), int64(queries[query, 1])
        row = int64(queries[query, 2]) if queries.shape[1] > 2 else anchor
        _scatter(left, row, buffer, np.bool_(True))
        for place in range(candidates.shape[1]):
            candidate = int64(candidates[query, place])
            if candidate == NONE:
                continue
            out = values[query, place]
            out[0] = _product(right, candidate, buffer)
            if len(out) == 1:
                continue
            low, high = offsets[first_group[candidate]], offsets[first_group[candidate + 1]]
            group, peers = find_group(links, candidate, reverse(relation)), 0
            start, stop = (low, low) if group == NONE else (offsets[group], offsets[group + 1])
            step = stride(stop - start, int64(_MOST_PEERS))
            for link in range(start, stop, step):
                if neighbours[link] != anchor:
                    similarity = _product(right, int64(neighbours[link]), buffer)
                    if similarity > out[1]:
                        out[1], out[_BEST_PEER] = similarity, link - low
                    out[2] += similarity
                    out[3] += step * max(similarity, 0) ** 4
                    peers += 1
            out[2], out[3] = out[2] / max(1, peers), np.log1p(100 * out[3])
            for link in range(low, high, stride(high - low, int64(_MOST_NEIGHBOURS))):
                if neighbours[link] != anchor and not start <= link < stop:
                    out[6] = max(out[6], _product(right, int64(neighbours[link]), buffer))
        _scatter(left, row, buffer, np.bool_(False))
        if values.shape[2] == 1 or queries.shape[1] > 2:
            continue

        # The anchor's known answers give columns 4 and 5, and its other neighbours column 7.
        group = find_group(links, anchor, relation)
        low, high = offsets[first_group[anchor]], offsets[first_group[anchor + 1]]
        start, stop = (low, low) if group == NONE else (offsets[group], offsets[group + 1])
        answers = range(start, stop, stride(stop - start, int64(_MOST_ANSWERS)))
        for column in range(4, 8, 3):
            others = range(low, high, stride(high - low, int64(_MOST_NEIGHBOURS)))
            for link in answers if column == 4 else others:
                if column == 7 and start <= link < stop:
                    continue
                neighbour = int64(neighbours[link])
                _scatter(left, neighbour, buffer, np.bool_(True))
                for place in range(candidates.shape[1]):
                    candidate = int64(candidates[query, place])
                    if candidate != NONE and candidate != neighbour:
                        out, similarity = values[query, place], _product(right, candidate, buffer)
                        out[column] = max(out[column], similarity)
                        if column == 4:  # a running mean, whose count is kept in column 7 meanwhile
                            out[7] += 1
                            out[5] += (similarity - out[5]) / out[7]
                _scatter(left, neighbour, buffer, np.bool_(False))
            for place in range(candidates.shape[1] if column == 4 else 0):
                values[query, place, 7] = 0


@kernel
def _search(first: int, last: int, tally: Tally, left: Vectors, postings: Vectors) -> None:
    for query in range(first, last):
        anchor = tally.queries[query, 0]
        open_tally(tally, query)
        for entry in range(left.starts[anchor], left.starts[anchor + 1]):
            token = left.tokens[entry]
            for posting in range(postings.starts[token], postings.starts[token + 1]):
                row = row_of(tally, postings.tokens[posting])
                if row != NONE:
                    tally.values[row, 0] += left.weights[entry] * postings.weights[posting]
        close_tally(tally, query)


@kernel
def _vote(
    first: int, last: int, tally: Tally, links: Adjacency, similar: Array, weights: Array
) -> None:
    for query in range(first, last):
        open_tally(tally, query)
        for place in range(similar.shape[1]):
            voter, relation = int64(similar[query, place]), int64(tally.queries[query, 1])
            group = NONE if voter == NONE else find_group(links, voter, relation)
            if group != NONE:
                start, stop = links.offsets[group], links.offsets[group + 1]
                for link in range(start, stop, stride(stop - start, int64(_MOST_ANSWERS))):
                    row = row_of(tally, links.neighbours[link])
                    tally.values[row, 0] += weights[query, place] ** 4
        close_tally(tally, query)
