"""Filtered ranks, worked out a tile at a time."""

import numpy as np
import torch
from numpy.typing import NDArray

from rootward.graph.facts import FactIndex, Triples
from rootward.kernels.interface import Known
from rootward.models.embedding import QUERY_TILE, Embedding


def rank(
    embedding: Embedding, directed: Triples, known: FactIndex, entities: int
) -> NDArray[np.float64]:
    """Each answer's rank among the first `entities`, less the other answers in `known`.

    `known` must hold the ranked facts themselves. A tie takes the mean of its best and worst rank.
    """
    device, kernels = embedding.device, embedding.kernels

    def tensor(array: NDArray[np.integer]) -> torch.Tensor:
        return torch.as_tensor(array, dtype=torch.int64, device=device)

    # Facts that ask the same query share its row of scores.
    start, stop = known.spans(directed[:, 0], directed[:, 1])
    by_relation = directed[:, 1].astype(np.int64) * entities + directed[:, 0]
    _, firsts, query_of = np.unique(by_relation, return_index=True, return_inverse=True)
    order = np.argsort(query_of, kind="stable")
    tile_starts = np.arange(0, len(firsts), QUERY_TILE)
    parts = np.split(order, np.searchsorted(query_of[order], tile_starts[1:]))
    answers, ranks = torch.as_tensor(known.answers, device=device), np.ones(len(directed))
    targets = embedding.score(*tensor(directed).T.contiguous())
    candidates = torch.arange(entities, device=device)
    for top, facts in zip(tile_starts, parts, strict=False):
        anchors, relations, _ = tensor(directed[firsts[top : top + QUERY_TILE]]).T.contiguous()
        rows, to_beat = tensor(query_of[facts] - top), targets[tensor(facts)]
        others = Known(answers, tensor(start[facts]), tensor(stop[facts]))
        rivals = torch.zeros(len(facts), dtype=torch.float64)
        for first, scores in embedding.score_all(anchors, relations, candidates):
            rivals += kernels.count_rivals(scores, first, rows, to_beat, others).cpu()
        ranks[facts] += rivals.numpy()
    return ranks
