"""What a model saves of its second stage."""

from dataclasses import dataclass

from rootward.evidence.source import Evidence
from rootward.graph.facts import FactIndex, Triples
from rootward.graph.graph import Graph
from rootward.models.embedding import Embedding
from rootward.reranking.network import Ranker, Scaling
from rootward.reranking.pipeline import Pipeline
from rootward.reranking.pointwise import Pointwise
from rootward.reranking.retriever import Retriever


@dataclass(frozen=True)
class Reranker:
    features: list[str]  # their names, in the order that the ranker takes them
    scaling: Scaling
    ranker: Ranker
    pointwise: Pointwise
    evidence: Evidence  # from the facts that answers rest on
    evaluation_evidence: Evidence  # from `graph.train` alone; it may be the same object

    def pipeline(
        self,
        graph: Graph,
        facts: Triples,
        embedding: Embedding,
        evidence: Evidence,
        index: FactIndex | None = None,
    ) -> Pipeline:
        """`embedding` and `evidence` come from `facts`, which count as known. So does `index`."""
        retriever = Retriever(graph, facts, embedding, evidence, index, self.features)
        return Pipeline(retriever, self.scaling, self.ranker)
