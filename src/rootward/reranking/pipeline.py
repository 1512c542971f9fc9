"""One order over all entities for each query. `predict`, `score` and `evaluate` all see it.

| Answer | Score |
| --- | --- |
| implied by known facts | 100 to 102, in the embedding's order |
| the likely mirror of a known fact | 50 + the share of such facts that have their mirror |
| on the shortlist | the ranker's log-probability that it is the missing answer |
| known | the same, as if it stood beside the shortlist with its own fact hidden |
| any other | −102 to −100, in the embedding's order |
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rootward.evidence.arrays import NONE, Array, Candidates, Features, Queries, places_in_runs
from rootward.graph.facts import FactIndex, Integers, Triples
from rootward.models.retrieval import QueryBatch, best_answers, query_batches
from rootward.progress import Advance, unwatched
from rootward.reranking.network import Ranker, Scaling, inputs_of
from rootward.reranking.retriever import QUERIES_AT_ONCE, Retriever, Shortlists

LIMIT, MIRRORED = 100, 50  # the ranker's own scores are above −LIMIT, and at most MIRRORED
_PACKED_WIDTH = 128


class Scored(NamedTuple):
    """Shortlists, and what the ranker makes of them."""

    lists: Shortlists
    inputs: Features
    context: Array
    logits: Array  # (Q, K, M), for each of the ranker's M networks
    normalisers: Array  # (Q,): the log-sum-exp of the networks' mean

    @property
    def scores(self) -> Array:
        """(Q, K), and −∞ in an empty place."""
        return _as_scores(self.logits, self.normalisers[:, None])


class Packed(NamedTuple):
    """Pairs of a query's row and an entity, laid out as rows of candidates."""

    rows: Integers  # the query of each row of `candidates`
    candidates: Candidates
    places: tuple[Integers, Integers]  # where each pair lies

    @classmethod
    def of(cls, rows: Array, entities: Array) -> "Packed":
        distinct, pair_of = np.unique(rows.astype(np.int64) << 32 | entities, return_inverse=True)
        rows, entities = distinct >> 32, distinct & 0xFFFFFFFF
        columns = places_in_runs(rows) % _PACKED_WIDTH
        lines = np.cumsum(columns == 0) - 1
        candidates = np.full((np.sum(columns == 0), columns.max(initial=0) + 1), NONE, np.int32)
        candidates[lines, columns] = entities
        return cls(rows[columns == 0], candidates, (lines[pair_of], columns[pair_of]))


class Answers(NamedTuple):
    """A batch's best answers, by query and then by falling score."""

    scored: Scored
    rows: Integers
    entities: Array
    scores: Array

    @property
    def directed(self) -> Triples:
        return _directed(self.scored.lists.queries, self.rows, self.entities)


class Pipeline:
    def __init__(self, retriever: Retriever, scaling: Scaling, ranker: Ranker) -> None:
        self.retriever, self.scaling, self.ranker = retriever, scaling, ranker

    def rerank(self, lists: Shortlists) -> Scored:
        inputs, context = inputs_of(self.scaling, lists, lists.candidates, lists.features)
        logits = self.ranker.logits(lists.queries[:, 1], lists.candidates, inputs, context)
        normalisers = log_sum_exp(logits.mean(2, dtype=np.float64))
        return Scored(lists, inputs, context, logits, normalisers)

    def scored(self, queries: Queries) -> Scored:
        """For at most `QUERIES_AT_ONCE` queries."""
        return self.rerank(self.retriever.shortlists(queries))

    def batches(
        self, directed: Triples, advance: Advance = unwatched
    ) -> Iterator[tuple[QueryBatch, Scored]]:
        """The directed facts' distinct queries in batches, each with its scored shortlists."""
        done = 0
        for batch in query_batches(directed, QUERIES_AT_ONCE):
            yield batch, self.scored(batch.queries)
            advance((done := done + len(batch.facts)) / len(directed), "")

    def logits_of(self, scored: Scored, rows: Array, inputs: Features) -> Array:
        """(pairs, V, M) for inputs (pairs, V, I), each beside the shortlist of its row's query."""
        relations, context = scored.lists.queries[rows, 1], scored.context[rows]
        return self.ranker.logits(relations, np.zeros(inputs.shape[:2], np.int32), inputs, context)

    def inputs_of(self, scored: Scored, rows: Array, entities: Array) -> Array:
        """(pairs, I): the ranker's inputs for any answers to these rows' queries."""
        places = _places(scored.lists.candidates, rows, entities)
        inputs, others = scored.inputs[rows, places], np.flatnonzero(places == NONE)
        if not len(others):
            return np.asarray(inputs)
        packed = Packed.of(rows[others], entities[others])
        lines, columns = packed.places
        for top in range(0, len(packed.rows), QUERIES_AT_ONCE):
            part = slice(top, top + QUERIES_AT_ONCE)
            lists, candidates = scored.lists.rows(packed.rows[part]), packed.candidates[part]
            features = self.retriever.measure(lists.queries, candidates)
            beside = inputs_of(self.scaling, lists, candidates, features)[0]
            here = (lines >= part.start) & (lines < part.stop)
            inputs[others[here]] = beside[lines[here] - top, columns[here]]
        return np.asarray(inputs)

    def ranker_scores(self, scored: Scored, rows: Array, entities: Array) -> Array:
        """What the ranker gives any answers to these rows' queries, each beside its shortlist."""
        logits = self.logits_of(scored, rows, self.inputs_of(scored, rows, entities)[:, None])[:, 0]
        return _as_scores(logits, scored.normalisers[rows])

    def scores_of(self, scored: Scored, rows: Array, entities: Array) -> Array:
        """The score of each of these answers to these rows' queries."""
        retriever, lists = self.retriever, scored.lists
        directed = _directed(lists.queries, rows, entities)
        places = _places(lists.candidates, rows, entities)
        is_implied = lists.implied.contains(directed)
        scores = scored.scores[rows, places]
        if not len(others := np.flatnonzero(places == NONE)):
            return np.asarray(scores)
        plain = retriever.embedding.score(directed[others]).cpu().numpy().astype(np.float64)
        squashed = plain / (1 + np.abs(plain))
        scores[others] = np.where(is_implied[others], LIMIT + 1, -LIMIT - 1) + squashed
        shares = np.where(is_implied, 0, retriever.mirrors.best_rules(directed)[1])
        scores = np.where(shares > 0, MIRRORED + shares, scores)
        if len(known := np.flatnonzero(retriever.known.contains(directed) & (scores < -LIMIT))):
            scores[known] = self.ranker_scores(scored, rows[known], entities[known])
        return np.asarray(scores)

    def score(self, directed: Triples, advance: Advance = unwatched) -> Array:
        """The score of each (anchor, directed relation, answer)."""
        scores = np.empty(len(directed))
        for batch, scored in self.batches(directed, advance):
            scores[batch.facts] = self.scores_of(scored, batch.rows, directed[batch.facts, 2])
        return scores

    def best(
        self, queries: Queries, top: int, skip: FactIndex, among: Integers | None = None
    ) -> Answers:
        """The best `top` answers to at most `QUERIES_AT_ONCE` queries.

        Those in `skip`, or not `among` the given entities, are only removed from the order.
        """
        retriever, scored = self.retriever, self.scored(queries)
        # The shortlist, and the known, implied and mirrored answers, precede all other entities.
        rows, columns = np.nonzero(scored.lists.candidates != NONE)
        special = scored.lists.excluded.answers_of(queries)
        entities = np.append(scored.lists.candidates[rows, columns], special[1])
        ahead = _directed(queries, rows := np.append(rows, special[0]), entities)
        wanted = ~skip.contains(ahead) & (among is None or np.isin(entities, among))
        rows, entities = rows[wanted], entities[wanted]

        # Where those are too few, the embedding's best follow.
        if len(short := np.flatnonzero(np.bincount(rows, minlength=len(queries)) < top)):
            skipped = _directed(queries, *skip.answers_of(queries))
            taken = retriever.graph.directed_index(np.concatenate((ahead, skipped)))
            rest = best_answers(retriever.embedding, queries[short], top, taken, among)
            more, columns = np.nonzero(rest.scores > -np.inf)
            rows, entities = (
                np.append(rows, short[more]),
                np.append(entities, rest.entities[more, columns]),
            )

        scores = self.scores_of(scored, rows, entities)
        order = np.lexsort((entities, -scores, rows))
        order = order[places_in_runs(rows[order]) < top]
        return Answers(scored, rows[order], entities[order], scores[order])


def log_sum_exp(logits: Array) -> Array:
    """Over axis 1, which holds a shortlist's places. It is 0 for an empty shortlist."""
    tops = logits.max(1, keepdims=True).astype(np.float64)
    tops[tops == -np.inf] = 0
    # A running sum has the same bits however many empty places follow.
    totals = np.exp(logits - tops).cumsum(1)[:, -1]
    return np.asarray(tops[:, 0] + np.log(np.maximum(totals, 1)))


def _as_scores(logits: Array, normalisers: Array) -> Array:
    scores = logits.mean(-1, dtype=np.float64) - normalisers
    return np.asarray(np.where(scores == -np.inf, scores, scores.clip(1 - LIMIT, MIRRORED)))


def _directed(queries: Queries, rows: Array, entities: Array) -> Triples:
    return np.column_stack((queries[rows], entities)).astype(np.int32)


def _places(candidates: Candidates, rows: Array, entities: Array) -> Integers:
    """Each entity's place in its row of shortlisted candidates, or NONE."""
    # As unsigned numbers, empty places sort last.
    keys = (np.arange(len(candidates))[:, None] << 32 | candidates.view(np.uint32)).ravel()
    wanted = rows.astype(np.int64) << 32 | entities
    found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[found] == wanted, found % candidates.shape[1], NONE)
