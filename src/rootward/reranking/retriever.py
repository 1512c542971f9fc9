"""From queries to shortlists of candidates with their features."""

from typing import NamedTuple

import numpy as np

from rootward.evidence.arrays import NONE, Array, Candidates, Features, Queries
from rootward.evidence.encoder import Meanings
from rootward.evidence.neighbours import SharedNeighbours
from rootward.evidence.paths import PathRules
from rootward.evidence.scores import EmbeddingScores
from rootward.evidence.source import Context, Evidence, Source
from rootward.evidence.types import Types
from rootward.evidence.words import Words
from rootward.graph import mirrors
from rootward.graph.entailment import Entailment
from rootward.graph.facts import FactIndex, Triples
from rootward.graph.graph import Graph
from rootward.models.embedding import Embedding
from rootward.reranking.mirrors import LikelyMirrors

QUERIES_AT_ONCE = 512
SOURCES: list[type[Source]] = [EmbeddingScores, PathRules, SharedNeighbours, Types, Words, Meanings]


class Shortlists(NamedTuple):
    queries: Queries
    candidates: Candidates  # in rising order, and then the empty places
    features: Features
    implied: FactIndex  # the answers that follow from known facts
    excluded: FactIndex  # those, the known and their likely mirrors: none is shortlisted

    def rows(self, chosen: Array | slice) -> "Shortlists":
        parts: list[Array] = [np.ascontiguousarray(part[chosen]) for part in self[:3]]
        queries, candidates, features = parts
        return Shortlists(queries, candidates, features, self.implied, self.excluded)


def source_classes(evidence: Evidence, saved: list[str] | None = None) -> list[type[Source]]:
    """The embedding comes first, and its score is the first feature.

    A ranker keeps the sources of its `saved` feature names, so a new source breaks no saved model.
    """
    names = {feature.partition(": ")[0] for feature in saved or ()}
    for name in sorted(names - {kind.name for kind in SOURCES}):
        raise ValueError(
            f"its ranker needs the source of evidence {name!r}, which is not installed"
        )
    return [k for k in SOURCES if k.is_available(evidence) and (not names or k.name in names)]


def feature_names(kinds: list[type[Source]]) -> list[str]:
    return [f"{kind.name}: {name}" for kind in kinds for name in kind.features]


def distinct_candidates(proposed: Array, nobody: int) -> Candidates:
    """Each row's entities once, in rising order. `nobody` is a number above them all."""
    # Sorting finds the repeats, and then moves the places that they leave to the end.
    candidates = np.where(proposed == NONE, nobody, proposed)
    candidates.sort(axis=1)
    candidates[:, 1:][candidates[:, 1:] == candidates[:, :-1]] = nobody
    candidates.sort(axis=1)
    candidates = candidates[:, : max(1, (candidates < nobody).sum(1).max())]
    return np.where(candidates == nobody, NONE, candidates).astype(np.int32)


class Retriever:
    """The sources of evidence, over one set of facts and an embedding trained on them."""

    def __init__(
        self,
        graph: Graph,
        facts: Triples,
        embedding: Embedding,
        evidence: Evidence,
        index: FactIndex | None = None,
        saved_features: list[str] | None = None,
    ) -> None:
        self.graph, self.embedding, self.evidence = graph, embedding, evidence
        self.known = index or graph.index(facts)
        # On given splits the data decides what follows from what.
        is_given = graph.has_given_splits
        self.entailment = None if is_given else Entailment(graph, facts)
        rules = [] if is_given else mirrors.likely(graph)
        self.mirrors = LikelyMirrors(rules, self.known, len(graph.relations))
        context = Context(graph, self.known.adjacency, embedding, evidence)
        kinds = source_classes(evidence, saved_features)
        self.sources = [kind(context) for kind in kinds]
        self.feature_names = feature_names(kinds)
        sizes = [len(source.features) for source in self.sources]
        self.source_of_feature = np.repeat(np.arange(len(sizes)), sizes)
        # The ranker also gets a candidate's rank by the embedding's two scores, and by each other
        # source's first feature.
        self.ranked_features = np.append((0, 1), np.cumsum(sizes)[:-1])

    def implied(self, queries: Queries) -> Triples:
        """The directed facts that answer these queries and follow from the known ones."""
        if self.entailment is None:
            return np.empty((0, 3), np.int32)
        return self.entailment.directed_answers(queries)

    def shortlists(self, queries: Queries) -> Shortlists:
        """For at most `QUERIES_AT_ONCE` queries."""
        implied, excluded, nobody = self.implied(queries), self.known, len(self.graph.entities)
        if len(settled := np.concatenate((implied, self.mirrors.answers_to(queries)))):
            rows, answers = self.known.answers_of(queries)
            known = np.column_stack((queries[rows], answers))
            excluded = self.graph.directed_index(np.concatenate((known, settled)))
        candidates = np.hstack([source.propose(queries, excluded) for source in self.sources])
        candidates[excluded.contains_each(queries, candidates)] = NONE
        candidates = distinct_candidates(candidates, nobody)
        features = self.measure(queries, candidates)
        return Shortlists(
            queries, candidates, features, self.graph.directed_index(implied), excluded
        )

    def measure(self, queries: Queries, candidates: Candidates) -> Features:
        parts = [source.measure(queries, candidates) for source in self.sources]
        return np.concatenate(parts, axis=2)
