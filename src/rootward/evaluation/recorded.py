"""The held-out facts whose metrics `train` records. On a very large graph they are a sample."""

from rootward.evaluation.metrics import Metrics
from rootward.evaluation.protocol import evaluate, sample
from rootward.graph.facts import Triples
from rootward.graph.graph import Graph
from rootward.models.embedding import Embedding
from rootward.progress import Reporter

_MOST_PAIRS = 2 * 10**10  # of a query and a candidate, for each split
_FEWEST_FACTS = 200


def most_recorded(graph: Graph) -> int:
    """The most facts of one split that `train` ranks."""
    return max(_FEWEST_FACTS, _MOST_PAIRS // (2 * len(graph.entities)))


def recorded_facts(graph: Graph) -> dict[str, Triples]:
    """The facts to rank for `valid` and for `test`. An empty split is left out."""
    splits = {name: graph.split(name) for name in ("valid", "test")}
    return {name: sample(own, most_recorded(graph)) for name, own in splits.items() if len(own)}


def embedding_metrics(embedding: Embedding, graph: Graph, reporter: Reporter) -> dict[str, Metrics]:
    facts = recorded_facts(graph)
    return {name: evaluate(embedding, graph, own, reporter) for name, own in facts.items()}
