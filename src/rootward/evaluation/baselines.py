"""Predictors that learn nothing, ranked by the same protocol as a model."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rootward.evaluation.candidates import CandidateSets
from rootward.evaluation.metrics import Ranks
from rootward.graph.directed import directed_count
from rootward.graph.entailment import Entailment
from rootward.graph.facts import (
    FactIndex,
    Integers,
    Triples,
    both_directions,
    query_codes,
    run_starts,
    spread,
)
from rootward.graph.graph import Graph
from rootward.graph.leakage import mirrored_answers


def baseline_ranks(
    graph: Graph, directed: Triples, known: FactIndex, sets: CandidateSets | None = None
) -> dict[str, Ranks]:
    """Each baseline's ranks of these directed facts, less the other answers in `known`.

    - `frequency` prefers the answers that the relation has most often in training.
    - `mirror` prefers those that a training fact about the same two entities gives away, by the
      confidence of the best rule.
    - `entailment` prefers those that training implies. It is left out on our own hold-outs, where
      no answer is implied, and where no relation's facts can form a chain.

    With `sets`, each answer is ranked within its own set.
    """
    mirrors, confidences = mirrored_answers(graph, directed)
    levels = 1 + np.unique(confidences, return_inverse=True)[1]
    baselines = {
        "frequency": _ListedScores(graph, both_directions(graph.train), None, by_anchor=False),
        "mirror": _ListedScores(graph, mirrors, levels),
    }
    if not graph.own_hold_out and (entailment := Entailment(graph, graph.train)).chains.any():
        implied = entailment.directed_answers(directed)
        baselines["entailment"] = _ListedScores(graph, implied, np.ones(len(implied), np.int64))
    ranks = {name: np.empty(len(directed)) for name in baselines}
    everyone = CandidateSets.same_for_all(len(directed), np.arange(len(graph.entities)))
    for places, members in sets or everyone:
        ordered = places[np.argsort(query_codes(directed[places]))]  # sorted searches are faster
        facts = _RankedFacts.of(directed[ordered], known, members, len(graph.entities))
        for name, baseline in baselines.items():
            ranks[name][ordered] = baseline.ranks(facts)
    return ranks


class _RankedFacts(NamedTuple):
    """Directed facts, sorted by query, that are ranked among one set of candidates."""

    directed: Triples
    is_candidate: NDArray[np.bool_]  # for each entity
    query_of: Integers  # for each fact, the number of its query
    # The known answers that are candidates: for each, its query's number and the directed fact.
    known_queries: Integers
    known: Triples

    @classmethod
    def of(
        cls, directed: Triples, known: FactIndex, candidates: Integers, entities: int
    ) -> "_RankedFacts":
        is_candidate, is_first = np.zeros(entities, bool), run_starts(query_codes(directed))
        is_candidate[candidates] = True
        queries, answers = known.answers_of(directed[is_first])
        queries, answers = queries[is_candidate[answers]], answers[is_candidate[answers]]
        facts = directed[is_first].take(queries, 0)
        facts[:, 2] = answers
        return cls(directed, is_candidate, is_first.cumsum() - 1, queries, facts)


class _ListedScores:
    """A predictor that gives positive whole scores to a list of directed facts, and 0 to others."""

    def __init__(
        self, graph: Graph, listed: Triples, scores: Integers | None, *, by_anchor: bool = True
    ) -> None:
        """A repeated fact takes its best score or, without `scores`, its number of repeats.

        Unless `by_anchor`, all queries of one directed relation share their scores.
        """
        self._entities = len(graph.entities)
        self._anchor_step = directed_count(len(graph.relations)) * by_anchor
        codes = self._first_code(listed) + listed[:, 2]
        if scores is None:
            codes, best = np.unique(codes, return_counts=True)
        else:
            codes, places = np.unique(codes, return_inverse=True)
            np.maximum.at(best := np.zeros(len(codes), np.int64), places, scores)
        # A last code, above all others, ends every search.
        self._codes, self._scores = np.append(codes, np.iinfo(np.int64).max), np.append(best, 0)

    def _first_code(self, queries: Triples) -> Integers:
        """A fact's code is this number for its query, plus its answer."""
        return (queries[:, 0].astype(np.int64) * self._anchor_step + queries[:, 1]) * self._entities

    def _score(self, directed: Triples) -> Integers:
        codes = self._first_code(directed) + directed[:, 2]
        places = np.searchsorted(self._codes, codes)
        return np.where(self._codes[places] == codes, self._scores[places], 0)

    def ranks(self, facts: _RankedFacts) -> Ranks:
        """1 + the rivals among the listed and the unlisted candidates − those that are known."""
        targets = self._score(facts.directed)
        firsts, list_of = np.unique(self._first_code(facts.directed), return_inverse=True)
        lists, places = spread(*np.searchsorted(self._codes, (firsts, firsts + self._entities)))
        kept = facts.is_candidate[self._codes[places] - firsts[lists]]
        listed, count = _rivals(lists[kept], self._scores[places[kept]], list_of, targets)
        unlisted = (targets == 0) * (np.count_nonzero(facts.is_candidate) - count) / 2
        # The known answers include the true one, which has so far counted as a tie with itself.
        known, _ = _rivals(facts.known_queries, self._score(facts.known), facts.query_of, targets)
        return np.asarray(1 + listed + unlisted - known)


def _rivals(
    groups: Integers, scores: Integers, target_groups: Integers, targets: Integers
) -> tuple[Ranks, Integers]:
    """For each target: its group's scores above it plus half of the equal ones, and their count."""
    # One sorted array holds each group's scores in a range of its own.
    span = int(max(scores.max(initial=0), targets.max())) + 1
    ordered, wanted = np.sort(groups * span + scores), target_groups * span + targets
    sizes = np.bincount(groups, minlength=target_groups.max() + 1)
    below, not_above = np.searchsorted(ordered, wanted), np.searchsorted(ordered, wanted, "right")
    return sizes.cumsum()[target_groups] - (below + not_above) / 2, sizes[target_groups]
