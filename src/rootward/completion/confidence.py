"""From pointwise scores to the chance that a triple is a missing fact.

That depends on the share m of the facts that is missing, which is estimated as in
positive-unlabelled learning. Missing facts score like held-out ones. So if the best-scored band
holds P held-out facts and U other triples, with a share h held out, then m ≤ h·U / P. In a
complete graph the band is all held-out facts; where a tenth is missing, those stand among them.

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
from rootward.reranking.pointwise import Pointwise
from rootward.reranking.pointwise_learning import regress

MOST_CONFIDENT = 0.95
# Bands, as the best-scored shares of the held-out facts. The purest one gives the bound.
_BANDS, _WIDE_BAND = (0.1, 0.2, 0.4), 0.8
_SMALLEST_BAND = 60
# The bound takes all of the band's other triples to be missing facts. That is so where the bound is
# the same for the wide band. Where it is higher there, 70% were, in graphs with a tenth hidden.
_PURITY = 0.7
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


def estimate_confidence(graph: Graph, pointwise: Pointwise, obvious: Obvious) -> Confidence:
    """`obvious` is over all the known facts."""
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
    # What the held-out facts make obvious is not missing: a grandparent, or a second capital.
    weights = np.exp(offsets) * (labels | ~obvious(triples[is_used]))
    share = _missing_share(scores, labels, weights, lone[kinds])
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


def _missing_share(scores: Array, labels: Array, weights: Array, lone: Array) -> float:
    """m. An other triple's weight is h over its chance to have been drawn."""
    best_first = np.sort(scores[labels])[::-1]

    def estimate(band: float, purity: float) -> float:
        is_in = scores >= best_first[max(_SMALLEST_BAND, int(band * len(best_first))) - 1]
        # Half a triple is added, since a band without any does not show that nothing is missing.
        others = weights[is_in & ~labels].sum() + np.median(weights[is_in]) / 2
        expected = missing_with_mirrors(_SHARES[:, None], lone[is_in & labels]).sum(1)
        return float(np.interp(purity * others, expected, _SHARES))

    level = min(1, estimate(_BANDS[-1], 1) / estimate(_WIDE_BAND, 1))
    return min(estimate(band, _PURITY + (1 - _PURITY) * level**2) for band in _BANDS)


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
