"""Triple classification: a score for each triple, a threshold for each relation, and metrics."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from rootward.graph.directed import TAILS
from rootward.graph.facts import Triples, both_directions, directed_as
from rootward.graph.mirrors import pair_codes
from rootward.progress import Advance, unwatched
from rootward.trained import Trained

Scores = NDArray[np.float64]

FOLDS = 10


def triple_scores(trained: Trained, facts: Triples, advance: Advance = unwatched) -> Scores:
    """By the weights and the evidence that know `graph.train` alone.

    An embedding gives its score for (head, relation, ?). A ranker gives the mean of the tail's and
    the head's log-probability, whether or not they are on the shortlists.
    """
    if (pipeline := trained.evaluation_pipeline) is None:
        plain = trained.evaluation_embedding.score(directed_as(facts, TAILS))
        return plain.cpu().numpy().astype(np.float64)
    directed, scores = both_directions(facts), np.empty(2 * len(facts))
    for batch, scored in pipeline.batches(directed, advance):
        own = directed[batch.facts]
        logs = np.minimum(pipeline.ranker_scores(scored, batch.rows, own[:, 2]), 0)
        # The ranker was never fitted on implied facts or likely mirrors. Their rules decide.
        sure = np.maximum(
            scored.lists.implied.contains(own), pipeline.retriever.mirrors.best_rules(own)[1]
        )
        scores[batch.facts] = np.log(sure, out=logs, where=sure > 0)
    return np.asarray(scores.reshape(2, -1).mean(0))


class Labelled(NamedTuple):
    facts: Triples
    scores: Scores
    is_true: NDArray[np.bool_]

    def take(self, chosen: NDArray[np.bool_]) -> "Labelled":
        return Labelled(self.facts[chosen], self.scores[chosen], self.is_true[chosen])


def choose_thresholds(examples: Labelled, relations: int) -> Scores:
    """For each relation, the threshold that is most accurate on its examples.

    Of equally accurate ones it is the nearest to the best threshold for all the examples together.
    So that one also serves a relation without examples.
    """
    overall = _most_accurate(examples, float(np.median(examples.scores)))
    thresholds = np.full(relations, overall)
    for relation in np.unique(examples.facts[:, 1]):
        own = examples.take(examples.facts[:, 1] == relation)
        thresholds[relation] = _most_accurate(own, overall)
    return thresholds


def _most_accurate(examples: Labelled, preferred: float) -> float:
    """A triple counts as true if its score is at or above the threshold."""
    _, scores, is_true = examples
    distinct = np.unique(scores)
    between = (distinct[1:] + distinct[:-1]) / 2
    options = np.array([preferred, distinct[0] - 1, *between, distinct[-1] + 1])
    true_below, false_below = (
        np.searchsorted(np.sort(scores[kind]), options) for kind in (is_true, ~is_true)
    )
    gains = false_below - true_below
    best = options[gains == gains.max()]
    return float(best[np.abs(best - preferred).argmin()])


def cross_validated_thresholds(examples: Labelled, facts: Triples, relations: int) -> Scores:
    """A threshold for each of `facts`, from the examples in the other folds.

    All triples about one pair of entities share a fold. The examples need two pairs or more.
    """
    pairs, pair_of = np.unique(pair_codes(examples.facts), return_inverse=True)
    fold_of_pair = np.random.default_rng(0).permutation(len(pairs)) % FOLDS
    folds = fold_of_pair[np.minimum(np.searchsorted(pairs, pair_codes(facts)), len(pairs) - 1)]
    thresholds = np.empty(len(facts))
    for fold in np.unique(folds):
        by_relation = choose_thresholds(examples.take(fold_of_pair[pair_of] != fold), relations)
        thresholds[folds == fold] = by_relation[facts[folds == fold, 1]]
    return thresholds


def area_under_roc(scores: Scores, is_true: NDArray[np.bool_]) -> float:
    """The chance that a true triple outscores a false one. A tie counts as a half."""
    true, false = int(is_true.sum()), int((~is_true).sum())
    return float((rankdata(scores)[is_true].mean() - (true + 1) / 2) / false)


def decision_metrics(predicted: NDArray[np.bool_], is_true: NDArray[np.bool_]) -> dict[str, float]:
    hits, called, true = (int(mask.sum()) for mask in (predicted & is_true, predicted, is_true))
    return {
        "accuracy": float(np.mean(predicted == is_true)),
        "f1": 2 * hits / (called + true),
        "precision": hits / max(1, called),
        "recall": hits / true,
    }
