"""Filtered ranks: for each answer, how many other entities score higher."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rootward.evaluation.candidates import CandidateSets
from rootward.graph.facts import FactIndex, Integers, Triples
from rootward.kernels.interface import Known
from rootward.models.embedding import Embedding
from rootward.models.retrieval import SCREENED_AT_ONCE, query_batches, screen_for
from rootward.progress import Advance, portion, unwatched


def rank(
    embedding: Embedding,
    directed: Triples,
    known: FactIndex,
    advance: Advance = unwatched,
    sets: CandidateSets | None = None,
) -> NDArray[np.float64]:
    """Each answer's rank among the embedding's entities, less the other answers in `known`.

    `known` must hold the ranked facts themselves. A tie takes the mean of its best and worst rank.
    With `sets`, each answer is ranked within its own set, and the embedding must not be sharded.
    """
    if sets is None:
        local = embedding.local_entities
        others = embedding.known(*known.among(directed, local))
        candidates = np.arange(embedding.entities if local is None else len(local))
        counts = _rivals(*embedding.for_facts(directed), candidates, others, advance)
        return (1 + embedding.sum_over_shards(counts)).cpu().numpy()
    ranks, done = np.empty(len(directed)), 0
    for places, members in sets:
        others = embedding.known(*known.among(directed[places], members))
        of_set = portion(advance, done, len(places), len(directed))
        counts = _rivals(embedding, directed[places], members, others, of_set)
        ranks[places], done = 1 + counts.cpu().numpy(), done + len(places)
    return ranks


def _rivals(
    embedding: Embedding, directed: Triples, entities: Integers, known: Known, advance: Advance
) -> Tensor:
    """How many of these entities outscore each answer. `known` gives their places, not ids."""
    candidates, targets = embedding.ids(entities), embedding.score(directed)
    counts = torch.empty_like(targets, dtype=torch.float64)
    is_settled = np.zeros(len(directed), bool)
    if screen := screen_for(embedding, len(directed), len(entities)):
        order = np.lexsort(directed.T[:2])
        for done in range(0, len(order), SCREENED_AT_ONCE):
            own = embedding.ids(facts := order[done : done + SCREENED_AT_ONCE])
            lookups = embedding.lookups(*embedding.ids(directed[facts, :2].T))
            part = portion(advance, done, len(facts), len(order))
            counts[own], is_settled[facts] = screen.count_rivals(
                lookups, candidates, targets[own], known.take(own), part
            )
        advance = unwatched
    left, done = np.flatnonzero(~is_settled), 0
    for batch in query_batches(directed[left]):
        own = embedding.ids(left[batch.facts])
        of_batch = embedding.ids(batch.rows), targets[own], known.take(own)
        total = counts.new_zeros(len(own))
        for first, scores in embedding.score_all(batch.queries, candidates):
            total += embedding.kernels.count_rivals(scores, first, *of_batch)
            advance((done + len(own) * first / len(entities)) / len(left), "")
        counts[own], done = total, done + len(own)
    return counts
