"""A model's best answers and its scores, as tables."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from rootward.graph.directed import TAILS, relation_of
from rootward.graph.facts import (
    FactIndex,
    Integers,
    Triples,
    as_facts,
    both_directions,
    directed_as,
)
from rootward.graph.graph import Graph
from rootward.graph.source_form import TABLE_ATTRIBUTE, SourceForm
from rootward.models.retrieval import best_answers
from rootward.progress import Advance, unwatched
from rootward.trained import Trained

if TYPE_CHECKING:
    import pandas as pd


def predict(
    trained: Trained,
    queries: Triples,
    top: int,
    among: Integers | None,
    *,
    include_known: bool,
    skip_implied: bool = False,
    advance: Advance = unwatched,
) -> "pd.DataFrame":
    """The best `top` answers to each row of (anchor, directed relation), in the queries' order."""
    graph, pipeline = trained.graph, trained.pipeline
    queries = np.ascontiguousarray(queries, np.int32)
    if pipeline is None:
        known = both_directions(graph.facts_about(queries[:, 0]))
        skip = _skipped(graph, queries, known, include_known)
        answers = best_answers(trained.embedding, queries, top, skip, among, advance)
        directed, scores = answers.as_directed(queries)
        is_known = graph.directed_index(known).contains(directed)
        return fact_table(graph, as_facts(directed), score=scores, known=is_known)

    from rootward.reranking.pipeline import LIMIT
    from rootward.reranking.reasons import reasons
    from rootward.reranking.retriever import QUERIES_AT_ONCE

    parts, texts = [(np.empty((0, 3), np.int32), np.empty(0), np.empty(0, bool))], []
    for start in range(0, len(queries), QUERIES_AT_ONCE):
        some = queries[start : start + QUERIES_AT_ONCE]
        # The retriever knows every fact, apart from the held-out ones of given splits.
        rows, entities = pipeline.retriever.known.answers_of(some)
        held_out = both_directions(graph.facts_about(some[:, 0], graph.valid, graph.test))
        unwanted = known = np.concatenate((np.column_stack((some[rows], entities)), held_out))
        if skip_implied:
            unwanted = np.concatenate((known, pipeline.retriever.implied(some)))
        best = pipeline.best(some, top, _skipped(graph, some, unwanted, include_known), among)
        parts.append(
            (best.directed, best.scores, graph.directed_index(known).contains(best.directed))
        )
        texts += reasons(pipeline, best)
        advance((start + len(some)) / len(queries), "")
    directed, scores, is_known = map(np.concatenate, zip(*parts, strict=True))
    return fact_table(
        graph,
        as_facts(directed),
        score=scores,
        embedding_score=trained.embedding.score(directed).cpu().numpy(),
        known=is_known,
        implied=scores > LIMIT,
        reason=texts,
    )


def _skipped(graph: Graph, queries: Triples, known: Triples, include_known: bool) -> FactIndex:
    """Known facts, stated negatives, and a query's own entity where the relation has no loops."""
    if include_known:
        return graph.directed_index(known[:0])
    loopless = queries[~graph.has_loops[relation_of(queries[:, 1])]]
    negatives = both_directions(graph.facts_about(queries[:, 0], graph.negatives))
    return graph.directed_index(np.concatenate((known, negatives, loopless[:, (0, 1, 0)])))


def score_columns(trained: Trained, facts: Triples) -> dict[str, Any]:
    """Each fact's `score` as an answer to (head, relation, ?), and what stands beside it."""
    directed = directed_as(facts, TAILS)
    plain = trained.embedding.score(directed).cpu().numpy()
    if trained.pipeline is None:
        return {"score": plain, "known": trained.graph.holds(facts)}
    from rootward.reranking.pipeline import LIMIT

    scores = trained.pipeline.score(directed)
    is_known = trained.graph.holds(facts)
    return {"score": scores, "embedding_score": plain, "known": is_known, "implied": scores > LIMIT}


def spelled(spell: Callable[[np.ndarray], list[str]], entities: np.ndarray) -> list[str | None]:
    """The entities' ids or names, and None for a negative number, which marks no entity."""
    texts = spell(np.maximum(entities, 0))
    return [text if entity >= 0 else None for entity, text in zip(entities, texts, strict=True)]


def fact_table(graph: Graph, facts: Triples, **columns: Any) -> "pd.DataFrame":
    """Ids, then the given columns, then names where the graph has them."""
    import pandas as pd

    parts = {"head": graph.entities, "relation": graph.relations, "tail": graph.entities}
    ids, names = {}, {}
    for (part, vocabulary), numbers in zip(parts.items(), facts.T, strict=True):
        ids[part] = vocabulary.ids_of(numbers)
        if vocabulary.names is not None:
            names[f"{part}_name"] = vocabulary.labels_of(numbers)
    table = pd.DataFrame(ids | columns | names)
    if table.empty:  # pandas takes an empty list for numbers
        table = table.astype(dict.fromkeys(ids | names, str))
    if graph.source_language:
        table.attrs[TABLE_ATTRIBUTE] = SourceForm.of(graph, facts[:, 0::2]).to_json()
    return table
