"""From pointwise scores to the chance that a triple is a missing fact.

That depends on the share m of the facts that is missing, which is estimated as in
positive-unlabelled learning. Missing facts score like held-out ones. So if the best-scored band
holds P held-out facts and U other triples, with a share h held out, then m ≤ h·U / P. In a
complete graph the band is all held-out facts; where a tenth is missing, those stand among them.

Those scores rest on evidence that lacked the held-out facts. Many other triples then score well
only because their query's true answer was away. So U counts those that stay in the band when they
are scored again, with all known facts as the evidence.

Given m, a triple with the score s is held out with the odds h / (m + e⁻ᶻ), where z = a·s + b. That
fits a and b. An unknown triple is then a missing fact with the odds m·eᶻ.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from rootward.completion.obvious import Obvious
from rootward.evidence.arrays import Array
from rootward.graph.facts import Triples
from rootward.graph.graph import Graph
from rootward.graph.mirrors import above_chance
from rootward.reranking.pointwise import FactScorer
from rootward.reranking.pointwise_learning import regress

MOST_CONFIDENT = 0.95
# Bands, as the best-scored shares of the held-out facts. The lower of their bounds is the estimate.
_BANDS, _SMALLEST_BAND = (0.2, 0.4), 60
# A higher estimate shows that the ranker is never sure, and not that so much is missing.
_LARGEST_SHARE = 0.5
_SHARES = np.geomspace(1e-4, 1e4, 400)


class Confidence(NamedTuple):
    note: str  # the estimate, or why there is none
    missing: float  # m; NaN where no confidence can be given
    slope: float
    shifts: Array  # by relation

    def log_odds(self, facts: Triples, scores: Array) -> Array:
        """What suggestions are ordered by, with or without a confidence."""
        return np.asarray(self.slope * scores + self.shifts[facts[:, 1]])

    def __call__(self, log_odds: Array) -> Array:
        chances = np.minimum(expit(log_odds), MOST_CONFIDENT)
        return np.where(np.isnan(self.missing), np.nan, chances)


def estimate_confidence(graph: Graph, scorer: FactScorer, obvious: Obvious) -> Confidence:
    """`scorer` and `obvious` are over all the known facts."""
    pointwise = scorer.pointwise
    triples, labels = pointwise.triples, pointwise.is_held_out
    # Of the triples that were drawn as negatives, some are known or decided by now.
    is_used = labels | ~graph.holds(triples, graph.triples, graph.negatives)
    if not graph.own_hold_out:  # given splits may hold out mirrors, which are never suggested
        is_mirror = Obvious(graph, graph.train).mirrors_known(triples)
        is_used &= graph.holds(triples, graph.train) | ~is_mirror
    labels, kinds, lone = labels[is_used], triples[is_used, 1], _share_without_mirror(graph)
    if np.bincount(labels, minlength=2).min() < _SMALLEST_BAND:
        note = "There is no confidence: too few facts could be held out to measure one."
        return Confidence(note, np.nan, 1, np.zeros(len(lone)))

    scores, offsets = pointwise.scores[is_used], pointwise.offsets[is_used]
    best_first = np.sort(scores[labels])[::-1]
    floors = [best_first[max(_SMALLEST_BAND, int(band * len(best_first))) - 1] for band in _BANDS]
    # The score by which each triple counts in a band. What the held-out facts make obvious, such as
    # a grandparent or a second capital, is not missing.
    triples, standing = triples[is_used], np.where(labels, scores, -np.inf)
    others = np.flatnonzero(~labels & (scores >= min(floors)))
    others = others[~obvious(triples[others])]
    standing[others] = np.minimum(scores[others], scorer.score(triples[others]))
    bands = (standing >= floor for floor in floors)
    share = min(_bound(labels[b], np.exp(offsets[b]), lone[kinds[b]]) for b in bands)
    logs = np.log(missing_with_mirrors(min(share, _LARGEST_SHARE), lone))
    design, prior = np.column_stack((scores, np.ones(len(labels)))), np.array([1.0, 0.0])
    slope, intercept = regress(design, labels, offsets, prior, np.array([1, 0.01]), logs[kinds])
    if slope <= 0 or share > _LARGEST_SHARE:
        note = (
            "There is no confidence: the ranker is too seldom sure of a held-out fact to show how "
            "many facts are missing. The order is still its best guess."
        )
        return Confidence(note, np.nan, 1, logs)
    note = f"Confidence rests on an estimate of {100 * share:.2g} missing facts for each 100 known."
    return Confidence(note, share, slope, intercept + logs)


def _bound(labels: Array, weights: Array, lone: Array) -> float:
    """m ≤ h·U / P, for one band's triples. A weight is h over the chance to have been drawn."""
    # Half a triple is added, since a band without any does not show that nothing is missing.
    others = weights[~labels].sum() + np.median(weights) / 2
    expected = missing_with_mirrors(_SHARES[:, None], lone[labels]).sum(1)
    return float(np.interp(others, expected, _SHARES))


def _share_without_mirror(graph: Graph) -> Array:
    """For each relation, the share of its facts that lack their commonest mirror."""
    lone = np.ones(len(graph.relations))
    for rule in above_chance(graph):
        lone[rule.premise] = min(lone[rule.premise], 1 - rule.confidence)
    return lone


def missing_with_mirrors(share: float | Array, lone: Array) -> Array:
    """For each relation, the share of facts that are missing together with their mirrors.

    Those are the ones that `suggest` looks for. If a share u of the known facts lack their mirror,
    that many go missing singly, and both of a pair with the chance u². Any more go as pairs; but
    as the share is only an estimate, that is taken to start at twice u.
    """
    single = np.minimum(2 * lone, share)
    return np.asarray(np.minimum(share, lone**2 + share - single))
