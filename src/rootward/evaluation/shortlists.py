"""Filtered ranks in the two-stage order: the shortlist by the ranker, then all the others."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rootward.evaluation.candidates import CandidateSets
from rootward.evaluation.metrics import Ranks
from rootward.evaluation.ranking import rank
from rootward.evidence.arrays import NONE, Array
from rootward.graph.facts import FactIndex, Triples, as_facts
from rootward.models.retrieval import QueryBatch, query_batches
from rootward.progress import Advance, unwatched
from rootward.reranking.examples import member_without
from rootward.reranking.pipeline import LIMIT, Pipeline
from rootward.reranking.retriever import QUERIES_AT_ONCE, Retriever, Shortlists


class Retrieved(NamedTuple):
    """The shortlists of a batch of held-out facts. Other answers are filtered only afterwards."""

    batch: QueryBatch
    directed: Triples  # the batch's facts
    lists: Shortlists


def retrieve(
    retriever: Retriever, directed: Triples, advance: Advance = unwatched
) -> Iterator[Retrieved]:
    done = 0
    for batch in query_batches(directed, QUERIES_AT_ONCE):
        yield Retrieved(batch, directed[batch.facts], retriever.shortlists(batch.queries))
        done += len(batch.facts)
        advance(done / len(directed), "")


def _ranker_scores(
    pipeline: Pipeline, found: Retrieved, cross_fitted: Array
) -> tuple[Array, Array]:
    """The scores (facts, K) of each fact's shortlist, and its own: −∞ if it follows the shortlist.

    A fact that `cross_fitted` marks is scored by the one network that was not fitted on it.
    """
    scored, rows, answers = pipeline.rerank(found.lists), found.batch.rows, found.directed[:, 2]
    list_scores, own = scored.scores[rows], pipeline.scores_of(scored, rows, answers)
    is_answer = found.lists.candidates[rows] == answers[:, None]
    if len(facts := np.flatnonzero(cross_fitted & is_answer.any(1))):
        list_scores[facts] = scored.logits[rows[facts], :, member_without(found.directed[facts])]
        own[facts] = list_scores[facts][is_answer[facts]]
    return list_scores, np.where(own < -LIMIT, -np.inf, own)


def _rivals(scores: Array, own: Array, is_rival: Array) -> Array:
    """For each row, the rivals that score above its own score, plus half of those that tie."""
    above, tied = ~(scores <= own[:, None]), scores == own[:, None]
    return np.asarray(((above + tied / 2) * is_rival).sum(1))


def two_stage_ranks(
    pipeline: Pipeline,
    directed: Triples,
    filtered: FactIndex,
    advance: Advance = unwatched,
    retrieved: list[Retrieved] | None = None,
    sets: CandidateSets | None = None,
) -> tuple[Ranks, Ranks]:
    """The pipeline's and the embedding's ranks. `retrieved` has the shortlists, if made already.

    With `sets`, the entities outside an answer's set are removed from the same order.
    """
    graph, embedding = pipeline.retriever.graph, pipeline.retriever.embedding
    facts = as_facts(directed)
    is_valid = graph.holds(facts, graph.valid) & ~graph.holds(facts, graph.test)
    of_embedding, ranks = rank(embedding, directed, filtered, sets=sets), np.empty(len(directed))
    embedding_scores = embedding.score(directed).cpu().numpy()
    for found in retrieved or retrieve(pipeline.retriever, directed, advance):
        (_, places, rows), lists = found.batch, found.lists
        is_filtered = filtered.contains_each(lists.queries, lists.candidates)
        is_rival = ((lists.candidates != NONE) & ~is_filtered)[rows]
        if sets is not None:
            is_rival &= sets.take(places).contain(lists.candidates[rows])
        list_scores, own = _ranker_scores(pipeline, found, is_valid[places])
        # An answer outside the shortlist keeps its rank by the embedding, but is overtaken by those
        # on the list that the embedding had put after it. Feature 0 is the embedding's score.
        ahead = _rivals(lists.features[rows, :, 0], embedding_scores[places], is_rival)
        outside = of_embedding[places] + is_rival.sum(1) - ahead
        ranks[places] = np.where(own == -np.inf, outside, 1 + _rivals(list_scores, own, is_rival))
    return ranks, of_embedding
