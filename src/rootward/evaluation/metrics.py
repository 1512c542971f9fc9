"""MRR, MR and Hits@k."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Metrics = dict[str, Any]


def summarise(ranks: NDArray[np.float64]) -> Metrics:
    return {
        "mrr": float(np.mean(1 / ranks)),
        "mr": float(np.mean(ranks)),
        **{f"hits@{k}": float(np.mean(ranks <= k)) for k in (1, 3, 10)},
        "queries": len(ranks),
    }


def by_side(ranks: NDArray[np.float64]) -> dict[str, Metrics]:
    """Of ranks in the order of `both_directions`. A side is named for the entity that is sought."""
    tails, heads = np.split(ranks, 2)
    return {"head": summarise(heads), "tail": summarise(tails)}


def by_relation(ranks: NDArray[np.float64], relations: NDArray[np.integer]) -> dict[int, Metrics]:
    """Of ranks in the order of `both_directions`, and each fact's relation."""
    order = np.argsort(relations, kind="stable")
    present, starts = np.unique(relations[order], return_index=True)
    groups = np.split(ranks.reshape(2, -1)[:, order], starts[1:], axis=1)
    return {
        int(relation): summarise(group.ravel()) | {"by_side": by_side(group.ravel())}
        for relation, group in zip(present, groups, strict=True)
    }
