"""What a model saves in order to place terms, and how it scores their shortlists."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, log_softmax

from rootward.evidence.arrays import NONE, Array
from rootward.evidence.source import Evidence
from rootward.reranking.network import Ranker, Scaling, inputs_of
from rootward.reranking.retriever import Shortlists


class Fitted(NamedTuple):
    scaling: Scaling
    ranker: Ranker
    # (2, 4): weights on `confidence_inputs`, for other relations and for parents. A row of NaN
    # means that too few held-out terms had such facts.
    calibration: Array


@dataclass(frozen=True)
class Placer:
    evidence: Evidence  # the entities' words and encoded text; it needs no rules
    fitted: Fitted | None  # None where too few terms could be held out
    metrics: dict[str, Any] | None  # of the held-out terms' parents

    def scores(self, lists: Shortlists, is_parent: Array, penalties: Array) -> tuple[Array, Array]:
        """Each candidate's logit and its confidence, both (Q, K). An empty place has −∞."""
        candidates = lists.candidates
        if self.fitted is None:
            blend = np.where(candidates == NONE, -np.inf, lists.features[..., 0]) - penalties
            return blend, np.full(blend.shape, np.nan)
        scaling, ranker, calibration = self.fitted
        inputs = inputs_of(scaling, lists, candidates, lists.features)
        logits = ranker.logits(lists.queries[:, 1], candidates, *inputs).mean(2, dtype=np.float64)
        logits -= penalties
        weights = calibration[is_parent.astype(int), None]
        return logits, expit((confidence_inputs(logits) * weights).sum(2))


def confidence_inputs(logits: Array) -> Array:
    """(Q, K, 4): with p the softmax of a list, log p, −log(1 − p), log(p / its maximum), and 1.

    Each rises with the logit. The third lets several answers be likely at once.
    """
    logs = np.maximum(log_softmax(logits, axis=1), -30)
    against = -np.log1p(-np.exp(logs) * (1 - 1e-3))
    return np.stack((logs, against, logs - logs.max(1, keepdims=True), np.ones_like(logs)), axis=2)
