"""Confidence: how often proposals with like evidence were facts hidden from the model."""

from typing import Any

import numpy as np

from rootward.completion.proposals import MONOTONE, Proposer
from rootward.graph.facts import directed_as
from rootward.progress import Advance
from rootward.storage.trained import Trained

_FEWEST_HITS = 30
_UNANSWERED_QUERIES = 30_000  # of the queries with no held-out answer, this many stand for all


def fit_confidence(trained: Trained, most_queries: int, advance: Advance) -> Any | None:
    """A classifier of `Proposer.features`; or None where the hold-out is too small for one."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    graph, judged = trained.graph, trained.judged
    if not graph.is_split:
        return None
    # After `extend`, the hold-out's weights know fewer ids than the graph.
    known = graph.train[(graph.train < (judged.entities, judged.relations, judged.entities)).all(1)]
    proposer, hidden = Proposer(judged, graph, known), np.concatenate((graph.valid, graph.test))
    queries = proposer.likeliest_queries(
        np.arange(judged.entities), np.arange(judged.relations), most_queries
    )
    answered = graph.index(hidden)

    def has_answer(asked: Any) -> Any:
        return np.less(*answered.spans(asked[:, 0], asked[:, 1]))

    share = min(1, _UNANSWERED_QUERIES / len(queries))
    queries = queries[has_answer(queries) | (np.random.default_rng(0).random(len(queries)) < share)]
    proposals = proposer.propose(queries, advance=advance)
    proposals = proposals.where(~proposer.obvious(proposals.facts))
    directed = directed_as(proposals.facts, 0)
    hits = answered.contains(directed)
    if min(hits.sum(), (~hits).sum()) < _FEWEST_HITS:
        return None
    trees = HistGradientBoostingClassifier(
        max_iter=80,
        max_leaf_nodes=int(np.clip(hits.sum() // 100, 3, 16)),
        min_samples_leaf=40,
        l2_regularization=10,
        monotonic_cst=MONOTONE,
        early_stopping=False,
        random_state=0,
    )
    return trees.fit(
        proposer.features(proposals), hits, np.where(has_answer(directed), 1, 1 / share)
    )
