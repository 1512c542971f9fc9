"""MRR with its confidence interval, MR and Hits@k."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from rootward.graph.facts import Triples
from rootward.graph.mirrors import pair_codes

Metrics = dict[str, Any]
Ranks = NDArray[np.float64]

# Each metric is the mean of a function of the ranks.
PER_QUERY: dict[str, Callable[[Ranks], Ranks]] = {
    "mrr": lambda ranks: 1 / ranks,
    "mr": lambda ranks: ranks,
    "hits@1": lambda ranks: (ranks <= 1).astype(np.float64),
    "hits@3": lambda ranks: (ranks <= 3).astype(np.float64),
    "hits@10": lambda ranks: (ranks <= 10).astype(np.float64),
}


def summarise(ranks: Ranks, facts: Triples) -> Metrics:
    """The metrics of one rank for each fact, or of two in the order of `both_directions`.

    A NaN marks a query that is not asked.
    """
    is_asked = ~np.isnan(ranks)
    pairs, ranks = np.tile(pair_codes(facts), len(ranks) // len(facts))[is_asked], ranks[is_asked]
    means = {name: float(of_ranks(ranks).mean()) for name, of_ranks in PER_QUERY.items()}
    return {
        "mrr": means["mrr"],
        "mrr_interval": mean_interval(1 / ranks, pairs),
        **means,
        "facts": int(is_asked.reshape(-1, len(facts)).any(0).sum()),
        "queries": len(ranks),
    }


def mean_interval(values: NDArray[np.float64], clusters: NDArray[np.integer]) -> list[float]:
    """A 95% interval for the mean m of values in [0, 1], where only clusters are independent.

    The variance v of the mean is the cluster-robust one. The interval is Wilson's with Student's t,
    at the effective sample size m(1 - m) / v, so it stays in [0, 1] and leans away from its ends.
    """
    mean = float(values.mean())
    residuals = np.bincount(np.unique(clusters, return_inverse=True)[1], values - mean)
    if (count := len(residuals)) < 2:
        return [0.0, 1.0]
    variance = count / (count - 1) * float(residuals @ residuals) / len(values) ** 2
    size = mean * (1 - mean) / variance if variance > 1e-20 else count
    pull = float(stdtrit(count - 1, 0.975)) ** 2 / size
    centre, radius = mean + pull / 2, (pull * mean * (1 - mean) + pull**2 / 4) ** 0.5
    low, high = (centre - radius) / (1 + pull), (centre + radius) / (1 + pull)
    return [max(0.0, min(low, mean)), min(1.0, max(high, mean))]


def by_side(ranks: Ranks, facts: Triples) -> dict[str, Metrics]:
    """`summarise` for each side, which is named for the entity that is sought."""
    tails, heads = np.split(ranks, 2)
    sides = {"head": heads, "tail": tails}
    return {side: summarise(own, facts) for side, own in sides.items() if not np.isnan(own).all()}


def by_relation(ranks: Ranks, facts: Triples) -> dict[int, Metrics]:
    """`summarise` and `by_side` for each relation that the facts have."""
    order = np.argsort(facts[:, 1], kind="stable")
    present, starts = np.unique(facts[order, 1], return_index=True)
    found = {}
    for relation, places in zip(present, np.split(order, starts[1:]), strict=True):
        own = ranks.reshape(2, -1)[:, places].ravel(), facts[places]
        found[int(relation)] = summarise(*own) | {"by_side": by_side(*own)}
    return found
