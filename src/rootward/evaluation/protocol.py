"""Evaluating on a graph's held-out facts."""

from collections.abc import Callable

import numpy as np

from rootward.errors import InputError
from rootward.evaluation import metrics
from rootward.evaluation.baselines import baseline_ranks
from rootward.evaluation.metrics import Metrics
from rootward.evaluation.ranking import rank
from rootward.graph.facts import Triples, both_directions
from rootward.graph.graph import Graph, extent
from rootward.models.embedding import Embedding
from rootward.progress import SILENT, Reporter


def evaluate(
    embedding: Embedding, graph: Graph, triples: Triples, reporter: Reporter = SILENT
) -> Metrics:
    """Filtered metrics of both sides pooled, with `by_side`, `by_relation` and `baselines`."""
    directed = both_directions(triples)
    known = graph.answers_to(directed, graph.train, graph.valid, graph.test, triples)
    with reporter.task("Ranking") as advance:
        ranks = rank(embedding, directed, known, advance)
    by_relation = metrics.by_relation(ranks, triples[:, 1])
    baselines = baseline_ranks(graph, directed, known)
    return metrics.summarise(ranks) | {
        "by_side": metrics.by_side(ranks),
        "by_relation": dict(
            zip(graph.relations.ids_of(list(by_relation)), by_relation.values(), strict=True)
        ),
        "baselines": {name: metrics.summarise(of_one) for name, of_one in baselines.items()},
    }


def untrained(embedding: Embedding, graph: Graph, triples: Triples) -> tuple[Triples, int]:
    """The distinct triples that training never saw, and the number of the others."""
    triples = np.unique(triples, axis=0)
    fresh = triples[~graph.holds(triples, graph.train)]
    if not embedding.knows(fresh).all():
        raise InputError("The weights that are measured do not know the ids that extend added.")
    if not len(fresh):
        raise InputError("None of these facts would be a test: the model was trained on them.")
    return fresh, len(triples) - len(fresh)


def sample(triples: Triples, size: int) -> Triples:
    """All of them, or that many, always the same ones."""
    if len(triples) <= size:
        return triples
    return triples[np.sort(np.random.default_rng(0).choice(len(triples), size, replace=False))]


def validator(graph: Graph, size: int) -> Callable[[Embedding], float]:
    """The MRR that steers training. The test split gives it neither filters nor candidates."""
    directed = both_directions(sample(graph.valid, size))
    known = graph.answers_to(directed, graph.train, graph.valid)
    entities, relations = map(max, zip(extent(graph.train), extent(graph.valid), strict=True))

    def validate(embedding: Embedding) -> float:
        return float(np.mean(1 / rank(embedding.resized(entities, relations), directed, known)))

    return validate
