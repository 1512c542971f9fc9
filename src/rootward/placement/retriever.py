"""From terms to shortlists of answers with their features.

Every shortlist ends with the candidate *no answer*, which is right when the term lacks the
relation, or when its answer is not on the list.
"""

import numpy as np

from rootward.evidence.arrays import NONE, Array, Queries
from rootward.evidence.matrices import busiest_anchors, cells
from rootward.evidence.similarity import answers_of_similar
from rootward.evidence.source import Evidence
from rootward.graph.directed import relation_of, reverse
from rootward.placement.features import TermFeatures, feature_names
from rootward.placement.head_nouns import HeadNouns
from rootward.placement.links import Links
from rootward.placement.search import Search, TermIndex
from rootward.reranking.retriever import Shortlists, distinct_candidates

# For each kind of voter: how many of the voters are candidates, and how many of their answers.
_PROPOSALS = {
    "words": (10, 16),
    "characters": (8, 10),
    "mentions": (16, 4),
    "properties": (0, 4),
    "neighbours": (0, 4),
    "encoder": (10, 12),
}
_FREQUENT = 4  # candidates that are the relation's most frequent answers
_MOST_RELATIONS = 4  # that a term is asked about, beside its parent
_USUAL_SHARE = 0.15  # of the voters must have a relation for the term to be asked about it


class TermRetriever:
    """Over one set of facts. An entity that has none is an answer only if it `may_answer`."""

    def __init__(self, links: Links, evidence: Evidence, may_answer: Array) -> None:
        self.links, self.no_answer = links, links.size
        self.index = TermIndex(links, evidence, may_answer)
        self._features = TermFeatures(self.index, feature_names(evidence))
        self._head_nouns = HeadNouns(self.index)
        self._busiest = busiest_anchors(links.answer_counts, _FREQUENT)

    def queries(self, search: Search, *, always_parent: bool) -> Queries:
        """Each term's parent, and then the relations that its voters or its definition suggest.

        A relation that the term has a given fact of is left out.
        """
        (parent, others), given = self.links.questions, search.terms.given
        relations = np.append(parent, others)
        is_named = search.relations_named[:, relation_of(relations)] > 0.99
        weights = search.relation_shares[:, relations] + _USUAL_SHARE * is_named
        # No other weight reaches 2, so the parent comes first.
        weights[:, 0] = 2 * (parent != NONE) * (always_parent | (weights[:, 0] >= _USUAL_SHARE))
        rows, columns = np.nonzero(given[:, 1:2] == relations)
        weights[given[rows, 0], columns] = 0
        best = np.argsort(-weights, axis=1, kind="stable")[:, : 1 + _MOST_RELATIONS]
        rows, columns = np.nonzero(np.take_along_axis(weights, best, 1) >= _USUAL_SHARE)
        return np.column_stack((rows, relations[best[rows, columns]])).astype(np.int32)

    def shortlists(self, search: Search, queries: Queries) -> Shortlists:
        """For rows of (term, directed relation)."""
        rows, adjacency = queries[:, 0], self.links.index.adjacency
        voters = {kind: found.of_terms(rows) for kind, found in search.voters.items()}
        proposed = [self._busiest[reverse(queries[:, 1])]]
        for kind, found in voters.items():
            themselves, answers = _PROPOSALS[kind]
            proposed.append(found.entities[:, :themselves])
            proposed.append(answers_of_similar(adjacency, queries, found, None, answers))
        candidates = np.hstack(proposed)
        if search.barred.nnz:
            candidates[cells(search.barred, rows[:, None], candidates) > 0] = NONE
        with_no_answer = np.column_stack((candidates, np.full(len(rows), self.no_answer)))
        candidates = distinct_candidates(with_no_answer, self.no_answer + 1)
        is_real = candidates != self.no_answer
        entities = np.where(is_real, candidates, NONE)
        features = self._features.measure(search, queries, voters, entities)
        features[..., -1] = ~is_real
        nothing = self.links.graph.index(self.links.facts[:0])
        return Shortlists(queries, candidates, features, nothing, nothing)

    def penalties(self, search: Search, lists: Shortlists) -> Array:
        """(Q, K): what is taken from each candidate's logit."""
        entities = np.where(lists.candidates == self.no_answer, NONE, lists.candidates)
        return self._head_nouns.penalties(search, lists.queries, entities)
