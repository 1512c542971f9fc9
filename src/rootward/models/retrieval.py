"""An embedding's best answers to queries."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from rootward.graph.facts import FactIndex, Integers, Triples
from rootward.graph.graph import no_triples
from rootward.kernels.interface import Screen
from rootward.models.embedding import QUERY_TILE, Embedding
from rootward.progress import Advance, portion, unwatched

SCREENED_AT_ONCE = 8 * QUERY_TILE  # queries; the candidates are packed again for each such batch
# With fewer, packing the candidates for a screen takes longer than it saves.
_FEWEST_SCREENED_QUERIES, _FEWEST_SCREENED_CANDIDATES = 256, 8192
_SCREENED_SHARE = 1 / 32  # of the candidates: a larger top k leaves too many of them to score


def screen_for(embedding: Embedding, queries: int, candidates: int) -> Screen | None:
    """The embedding's screen, if it has one and this much work gains from it."""
    gains = queries >= _FEWEST_SCREENED_QUERIES and candidates >= _FEWEST_SCREENED_CANDIDATES
    return embedding.scorer.screen if gains else None


class Answers(NamedTuple):
    """Each query's best, highest first: (queries, k). A score of −∞ marks an empty place."""

    entities: Integers
    scores: NDArray[np.float32]

    def as_directed(self, queries: NDArray[np.integer]) -> tuple[Triples, NDArray[np.float32]]:
        rows, columns = np.nonzero(self.scores > -np.inf)
        directed = np.column_stack((queries[rows, :2], self.entities[rows, columns]))
        return directed.astype(np.int32), self.scores[rows, columns]


def best_answers(
    embedding: Embedding,
    queries: NDArray[np.integer],
    top: int,
    skip: FactIndex | None,
    candidates: Integers | None = None,
    advance: Advance = unwatched,
) -> Answers:
    """The `top` answers to rows of (anchor, directed relation), less those in `skip`.

    `candidates` are entities in rising order, and by default all. Of equal scores, the earlier
    candidate comes first.
    """
    skip = skip or FactIndex(no_triples(), embedding.entities, embedding.relations)
    known = embedding.known(*skip.among(queries, candidates))  # a kernel knows them by column
    candidates = np.arange(embedding.entities) if candidates is None else candidates
    ids, shape = embedding.ids(candidates), (len(queries), min(top, len(candidates)))
    answers = Answers(np.empty(shape, np.int64), np.empty(shape, np.float32))

    def find(rows: Integers, screen: Screen | None, advance: Advance) -> Integers:
        """Fills these rows of the answers. Returns those that the screen has not settled."""
        best = torch.full((len(rows), shape[1]), -torch.inf, device=embedding.device)
        places, own = torch.zeros_like(best, dtype=torch.int64), known.take(embedding.ids(rows))
        left = rows[:0]
        if screen:
            lookups = embedding.lookups(*embedding.ids(queries[rows, :2].T))
            left = rows[~screen.keep_best(lookups, ids, best, places, own, advance).numpy()]
        else:
            for first, scores in embedding.score_all(queries[rows], ids):
                embedding.kernels.keep_best(scores, first, best, places, own)
                advance(first / len(ids), "")
        answers.entities[rows] = candidates[places.cpu().numpy()]
        answers.scores[rows] = best.cpu().numpy()
        return left

    order = np.argsort(queries[:, 1], kind="stable")  # kernels reuse a relation's work
    is_selective = 0 < top <= _SCREENED_SHARE * len(ids)
    screen = screen_for(embedding, len(queries), len(ids)) if is_selective else None
    step = SCREENED_AT_ONCE if screen else QUERY_TILE
    for done in range(0, len(order), step):
        rows = order[done : done + step]
        left = find(rows, screen, portion(advance, done, len(rows), len(order)))
        for start in range(0, len(left), QUERY_TILE):
            find(left[start : start + QUERY_TILE], None, unwatched)
    return answers


class QueryBatch(NamedTuple):
    """Some distinct queries, and the facts that ask them."""

    queries: NDArray[np.int32]  # rows of (anchor, directed relation)
    facts: Integers  # places among all the facts
    rows: Integers  # for each of those, its query


def query_batches(directed: Triples, size: int = QUERY_TILE) -> Iterator[QueryBatch]:
    """The distinct queries of these facts, sorted by relation since that is fastest."""
    keys = directed[:, 1].astype(np.int64) << 32 | directed[:, 0]
    _, firsts, query_of = np.unique(keys, return_index=True, return_inverse=True)
    order, tops = np.argsort(query_of, kind="stable"), np.arange(0, len(firsts), size)
    parts = np.split(order, np.searchsorted(query_of[order], tops[1:]))
    for top, facts in zip(tops, parts, strict=False):
        queries = directed[firsts[top : top + size], :2].astype(np.int32)
        yield QueryBatch(queries, facts, query_of[facts] - top)
