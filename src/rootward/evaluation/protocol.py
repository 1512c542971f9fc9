"""Evaluating on a graph's held-out facts."""

from collections.abc import Callable, Sequence

import numpy as np

from rootward.errors import InputError
from rootward.evaluation import metrics
from rootward.evaluation.baselines import baseline_ranks
from rootward.evaluation.metrics import Metrics, Ranks
from rootward.evaluation.ranking import rank
from rootward.graph import mirrors
from rootward.graph.entailment import Entailment
from rootward.graph.facts import FactIndex, Triples, both_directions
from rootward.graph.graph import SPLITS, Graph, extent
from rootward.models.embedding import Embedding
from rootward.progress import SILENT, Reporter


def filtered_answers(graph: Graph, directed: Triples, splits: Sequence[str] = SPLITS) -> FactIndex:
    """The answers that never count against these directed facts when they are ranked.

    They are the facts themselves and those of `splits`, as in the papers. In our own hold-outs they
    are also all that those splits imply, and the likely mirrors of training facts, which can never
    be among the held-out ones.
    """
    sources = [graph.split(name) for name in splits]
    parts = [directed, both_directions(graph.facts_about(directed[:, 0], *sources))]
    if graph.own_hold_out and not graph.format_1_hold_out:
        parts.append(Entailment(graph, np.concatenate(sources)).directed_answers(directed))
        about = graph.facts_about(directed[:, 0], graph.train)
        parts.append(both_directions(mirrors.implied(about, mirrors.likely(graph))))
    return FactIndex(np.concatenate(parts), len(graph.entities), len(graph.relations))


def metrics_from_ranks(
    graph: Graph, triples: Triples, ranks: Ranks, known: FactIndex | None = None
) -> Metrics:
    """Both sides pooled, with `by_side` and `by_relation`, from any predictor's filtered ranks.

    `ranks` are in the order of `both_directions(triples)`. Given `known`, the answers that were
    filtered from them, the result also has `baselines`.
    """
    by_relation = metrics.by_relation(ranks, triples)
    ids = graph.relations.ids_of(list(by_relation))
    found = metrics.summarise(ranks, triples) | {
        "by_side": metrics.by_side(ranks, triples),
        "by_relation": dict(zip(ids, by_relation.values(), strict=True)),
    }
    if known is not None:
        baselines = baseline_ranks(graph, both_directions(triples), known)
        found["baselines"] = {k: metrics.summarise(own, triples) for k, own in baselines.items()}
    return found


def evaluate(
    embedding: Embedding, graph: Graph, triples: Triples, reporter: Reporter = SILENT
) -> Metrics:
    """An embedding's filtered metrics on these facts, with the baselines'."""
    directed = both_directions(triples)
    known = filtered_answers(graph, directed)
    with reporter.task("Ranking") as advance:
        ranks = rank(embedding, directed, known, advance)
    return metrics_from_ranks(graph, triples, ranks, known)


def untrained(embedding: Embedding, graph: Graph, triples: Triples) -> tuple[Triples, int]:
    """The distinct triples that training never saw, and the number of the others."""
    triples = np.unique(triples, axis=0)
    fresh = triples[~graph.holds(triples, graph.train)]
    refuse_added_ids(embedding, fresh)
    if not len(fresh):
        raise InputError("None of these facts would be a test: the model was trained on them.")
    return fresh, len(triples) - len(fresh)


def refuse_added_ids(embedding: Embedding, triples: Triples) -> None:
    if not embedding.knows(triples).all():
        raise InputError("The weights that are measured do not know the ids that extend added.")


def sample(triples: Triples, size: int) -> Triples:
    """All of them, or that many, always the same ones."""
    if len(triples) <= size:
        return triples
    return triples[np.sort(np.random.default_rng(0).choice(len(triples), size, replace=False))]


def validator(graph: Graph, size: int) -> Callable[[Embedding], float]:
    """The MRR for early stopping. The test split gives it neither filters nor candidates."""
    directed = both_directions(sample(graph.valid, size))
    known = filtered_answers(graph, directed, ("train", "valid"))
    entities, relations = map(max, zip(extent(graph.train), extent(graph.valid), strict=True))

    def validate(embedding: Embedding) -> float:
        resized = embedding.resized(entities, relations)
        resized.scorer = embedding.scorer  # so that no check traces the formula again
        return float(np.mean(1 / rank(resized, directed, known)))

    return validate
