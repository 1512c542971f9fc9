"""What the ranker asks of a source of evidence."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from rootward.evidence.arrays import Array, Candidates, Features, Queries
from rootward.evidence.rules import NO_RULES, Rules
from rootward.evidence.text import Text
from rootward.graph.facts import Adjacency, FactIndex
from rootward.graph.graph import Graph
from rootward.models.embedding import Embedding


class Evidence(NamedTuple):
    """What the sources need beside the graph and the embedding. It is saved with the model."""

    rules: Rules = NO_RULES
    words: Text | None = None
    encoded: Array | None = None  # a sentence encoder's vectors

    @property
    def breadth(self) -> int:
        """A factor on the number of each source's proposals: 2 for `--recipe best`, else 1."""
        return int(self.rules.limits[2])


class Context(NamedTuple):
    graph: Graph  # for its names and types; its facts may include held-out ones
    links: Adjacency  # the facts that count as known
    embedding: Embedding  # trained on those
    evidence: Evidence


class Source(ABC):
    """A source's results for one query and candidate never depend on the others in the call.

    Where the candidate is a known answer, the source must hide that fact from itself.
    """

    name: ClassVar[str]
    features: ClassVar[tuple[str, ...]]  # their names; the first should be the most telling

    def __init__(self, context: Context) -> None:
        self.graph, self.links = context.graph, context.links
        self.breadth = context.evidence.breadth

    @classmethod
    def is_available(cls, evidence: Evidence) -> bool:
        return True

    def propose(self, queries: Queries, excluded: FactIndex) -> Candidates:
        """A few dozen likely answers to each query, other than `excluded`. By default none."""
        return np.empty((len(queries), 0), np.int32)

    @abstractmethod
    def measure(self, queries: Queries, candidates: Candidates) -> Features:
        """Each candidate's features. Those of an empty place are ignored."""

    @abstractmethod
    def explain(self, queries: Queries, candidates: Candidates) -> list[list[str | None]]:
        """The strongest evidence for each candidate in a few words, or None where there is none."""

    def explain_fully(self, query: Queries, candidate: Candidates) -> list[str | None]:
        """Each kind of evidence that it has for one query's one candidate, the strongest first."""
        return self.explain(query, candidate)[0]
