"""Filtered ranks in the two-stage order: the shortlist by the ranker, then all the others."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rootward.evaluation.candidates import CandidateSets
from rootward.evaluation.metrics import Metrics, Ranks
from rootward.evaluation.protocol import filtered_answers, metrics_from_ranks
from rootward.evaluation.ranking import rank
from rootward.evidence.arrays import NONE, Array
from rootward.graph.facts import FactIndex, Triples, as_facts, both_directions
from rootward.graph.graph import Graph
from rootward.models.retrieval import QueryBatch, query_batches
from rootward.progress import SILENT, Advance, Reporter, unwatched
from rootward.reranking.examples import member_without
from rootward.reranking.pipeline import LIMIT, Pipeline
from rootward.reranking.retriever import QUERIES_AT_ONCE, Retriever, Shortlists


class Retrieved(NamedTuple):
    """The shortlists of a batch of held-out facts. Other answers are filtered only afterwards."""

    batch: QueryBatch
    directed: Triples  # the batch's facts
    lists: Shortlists
    embedding_ranks: Ranks
    embedding_scores: Array
    is_candidate: Array | bool = True  # (facts, K), where only some entities are ranked


def retrieve(
    retriever: Retriever, directed: Triples, filtered: FactIndex, advance: Advance = unwatched
) -> Iterator[Retrieved]:
    """Each batch's shortlists, with the embedding's own ranks and scores of its facts."""
    embedding, done = retriever.embedding, 0
    ranks, scores = rank(embedding, directed, filtered), embedding.score(directed).cpu().numpy()
    for batch in query_batches(directed, QUERIES_AT_ONCE):
        facts, lists = batch.facts, retriever.shortlists(batch.queries)
        yield Retrieved(batch, directed[facts], lists, ranks[facts], scores[facts])
        done += len(batch.facts)
        advance(done / len(directed), "")


def _reranked(
    found: Retrieved, filtered: FactIndex, list_scores: Array, own_scores: Array
) -> Ranks:
    """The facts' ranks, from (facts, K) scores of each one's shortlist, and from its own score.

    An own score of −∞ marks an answer that follows the shortlist, in the embedding's order.
    """
    lists, rows = found.lists, found.batch.rows
    counts = (
        (lists.candidates != NONE) & ~filtered.contains_each(lists.queries, lists.candidates)
    )[rows] & found.is_candidate

    def rivals(scores: Array, own: Array) -> Array:
        above, level = ~(scores <= own[:, None]), scores == own[:, None]
        return np.asarray(((above + level / 2) * counts).sum(1))

    # Such an answer falls behind those on the shortlist that the embedding had put after it.
    overtaking = counts.sum(1) - rivals(lists.features[rows, :, 0], found.embedding_scores)
    is_outside = own_scores == -np.inf
    return np.where(
        is_outside, found.embedding_ranks + overtaking, 1 + rivals(list_scores, own_scores)
    )


def _batch_ranks(
    pipeline: Pipeline, found: Retrieved, filtered: FactIndex, cross_fitted: Array
) -> Ranks:
    """A fact that `cross_fitted` marks is ranked by the one network that was not fitted on it."""
    scored, rows, answers = pipeline.rerank(found.lists), found.batch.rows, found.directed[:, 2]
    list_scores, own = scored.scores[rows], pipeline.scores_of(scored, rows, answers)
    is_answer = found.lists.candidates[rows] == answers[:, None]
    if len(facts := np.flatnonzero(cross_fitted & is_answer.any(1))):
        list_scores[facts] = scored.logits[rows[facts], :, member_without(found.directed[facts])]
        own[facts] = list_scores[facts][is_answer[facts]]
    return _reranked(found, filtered, list_scores, np.where(own < -LIMIT, -np.inf, own))


def two_stage_ranks(
    pipeline: Pipeline,
    directed: Triples,
    filtered: FactIndex,
    advance: Advance = unwatched,
    retrieved: list[Retrieved] | None = None,
    sets: CandidateSets | None = None,
) -> tuple[Ranks, Ranks]:
    """The pipeline's and the embedding's ranks. `retrieved` has the shortlists, if at hand.

    With `sets`, the entities outside an answer's set are removed from the same order.
    """
    graph, (ranks, of_embedding) = pipeline.retriever.graph, np.zeros((2, len(directed)))
    is_valid = graph.holds(as_facts(directed), graph.valid) & ~graph.holds(
        as_facts(directed), graph.test
    )
    if sets is not None:
        of_embedding = rank(pipeline.retriever.embedding, directed, filtered, sets=sets)
    for found in retrieved or retrieve(pipeline.retriever, directed, filtered, advance):
        facts = found.batch.facts
        if sets is not None:
            is_candidate = sets.take(facts).contain(found.lists.candidates[found.batch.rows])
            found = found._replace(embedding_ranks=of_embedding[facts], is_candidate=is_candidate)
        ranks[facts] = _batch_ranks(pipeline, found, filtered, is_valid[facts])
        of_embedding[facts] = found.embedding_ranks
    return ranks, of_embedding


def evaluate_pipeline(
    pipeline: Pipeline,
    triples: Triples,
    reporter: Reporter = SILENT,
    retrieved: list[Retrieved] | None = None,
) -> Metrics:
    """The filtered metrics on these facts, beside the `embedding`'s own and the baselines'."""
    graph, directed = pipeline.retriever.graph, both_directions(triples)
    filtered = filtered_answers(graph, directed)
    with reporter.task("Ranking") as advance:
        ranks, of_embedding = two_stage_ranks(pipeline, directed, filtered, advance, retrieved)
    alone = metrics_from_ranks(graph, triples, of_embedding)
    return metrics_from_ranks(graph, triples, ranks, filtered) | {"embedding": alone}


def evaluate_retrieved(graph: Graph, triples: Triples, retrieved: list[Retrieved]) -> Metrics:
    """The embedding's own metrics on these facts, from the ranks that their retrieval counted."""
    directed = both_directions(triples)
    ranks = np.zeros(len(directed))
    for found in retrieved:
        ranks[found.batch.facts] = found.embedding_ranks
    return metrics_from_ranks(graph, triples, ranks, filtered_answers(graph, directed))
