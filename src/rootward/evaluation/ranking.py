"""Filtered ranks, worked out a tile at a time."""

import numpy as np
import torch
from numpy.typing import NDArray

from rootward.graph.facts import FactIndex, Triples
from rootward.kernels.interface import Known
from rootward.models.embedding import QUERY_TILE, Embedding


def rank(embedding: Embedding, directed: Triples, known: FactIndex) -> NDArray[np.float64]:
    """Each answer's rank among the embedding's entities, less the other answers in `known`.

    `known` must hold the ranked facts themselves. A tie takes the mean of its best and worst rank.
    """
    # Facts that ask the same query share its row of scores. By relation is fastest.
    keys = directed[:, 1].astype(np.int64) * embedding.entities + directed[:, 0]
    _, firsts, query_of = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(query_of, kind="stable")
    tops = np.arange(0, len(firsts), QUERY_TILE)
    tiles = np.split(order, np.searchsorted(query_of[order], tops[1:]))

    start, stop = map(embedding.ids, known.spans(directed[:, 0], directed[:, 1]))
    answers = torch.as_tensor(known.answers, device=embedding.device)
    candidates = torch.arange(embedding.entities, device=embedding.device)
    targets, ranks = embedding.score(directed), np.ones(len(directed))
    for top, facts in zip(tops, tiles, strict=False):
        queries, rows = (
            directed[firsts[top : top + QUERY_TILE]],
            embedding.ids(query_of[facts] - top),
        )
        places = embedding.ids(facts)
        to_beat, others = targets[places], Known(answers, start[places], stop[places])
        for first, scores in embedding.score_all(queries, candidates):
            rivals = embedding.kernels.count_rivals(scores, first, rows, to_beat, others)
            ranks[facts] += rivals.cpu().numpy()
    return ranks
