"""Why the pipeline puts an answer where it does, in a few words."""

import numpy as np

from rootward.evidence.arrays import NONE, Array
from rootward.evidence.paths import PathRules, describe_path
from rootward.evidence.similarity import SIMILAR_FACT
from rootward.graph.directed import HEADS, TAILS, direct
from rootward.graph.facts import Triples, as_facts, directed_as
from rootward.graph.graph import Graph
from rootward.reranking.pipeline import LIMIT, MIRRORED, Answers, Packed, Pipeline, Scored

BY_EMBEDDING, WEAK = "the embedding alone", "weak evidence only"
# The embedding's reason is the least informative, so its contribution counts for less.
_EMBEDDING_SHARE = 0.25
_LONGEST_PATH = 3


def reasons(pipeline: Pipeline, answers: Answers) -> list[str]:
    """For each answer, the rule that gives it, or else the evidence that raised its score most."""
    retriever, found = pipeline.retriever, [BY_EMBEDDING] * len(answers.rows)
    implied = np.flatnonzero(answers.scores > LIMIT)
    for place, fact in zip(implied, as_facts(answers.directed[implied]), strict=True):
        assert retriever.entailment
        chain = retriever.entailment.chain(fact)
        assert chain is not None
        found[place] = f"implied by {describe_chain(retriever.graph, fact[0], chain)}"

    mirrored = np.flatnonzero((answers.scores > MIRRORED) & (answers.scores < LIMIT))
    directed = answers.directed[mirrored]
    for place, fact, premise, share in zip(
        mirrored, directed, *retriever.mirrors.best_rules(directed), strict=True
    ):
        link = describe_path(retriever.graph, fact[::2], [premise])
        found[place] = f"{link} (this rule held for {share:.0%} of such facts)"

    places = np.flatnonzero((answers.scores > -LIMIT) & (answers.scores <= MIRRORED))
    if len(places):
        rows, entities = answers.rows[places], answers.entities[places]
        texts = _by_sources(pipeline, answers.scored, rows, entities)
        for place, text in zip(places, texts, strict=True):
            found[place] = text or WEAK
    return found


def _by_sources(pipeline: Pipeline, scored: Scored, rows: Array, entities: Array) -> Array:
    """The words of the source that counted most, among those that have any; or None."""
    found, weights = np.full(len(rows), None), _contributions(pipeline, scored, rows, entities)
    # Each round asks, for the answers still without a reason, their next source.
    for choices in np.argsort(-weights, axis=1, kind="stable").T:
        is_open = ~found.astype(bool)
        for number in np.unique(choices[is_open]):
            asked = np.flatnonzero(is_open & (choices == number))
            packed = Packed.of(rows[asked], entities[asked])
            source, queries = pipeline.retriever.sources[number], scored.lists.queries[packed.rows]
            texts = np.array(source.explain(queries, packed.candidates), object)
            found[asked] = texts[packed.places]
    return found


def strongest_reasons(pipeline: Pipeline, directed: Triples) -> list[str]:
    """As `reasons`, for any directed facts, whether or not they are on their shortlists."""
    found = [BY_EMBEDDING] * len(directed)
    for batch, scored in pipeline.batches(directed):
        own = directed[batch.facts]
        # With a score of 0, an answer that is off the shortlist is explained like one on it.
        scores = np.maximum(pipeline.scores_of(scored, batch.rows, own[:, 2]), 0)
        texts = reasons(pipeline, Answers(scored, batch.rows, own[:, 2], scores))
        for place, text in zip(batch.facts, texts, strict=True):
            found[place] = text
    return found


def all_reasons(pipeline: Pipeline, directed: Triples) -> list[str]:
    """Every source's evidence for one directed fact, that which counted most first."""
    query, answer = (np.ascontiguousarray(part) for part in np.hsplit(directed, [2]))
    (weights,) = _contributions(pipeline, pipeline.scored(query), np.zeros(1, int), answer[0])
    sources = [pipeline.retriever.sources[n] for n in np.argsort(-weights, kind="stable")]
    texts = (text for source in sources for text in source.explain_fully(query, answer))
    found = list(dict.fromkeys(filter(None, texts)))
    # Several sources find a similar fact, and one is enough.
    similar = [text for text in found if text.startswith(SIMILAR_FACT)]
    return [text for text in found if text not in similar[1:]]


def shortest_paths(pipeline: Pipeline, facts: Triples) -> list[str | None]:
    """For each fact, another way from its head to its tail, of up to three known facts."""
    (source,) = (s for s in pipeline.retriever.sources if isinstance(s, PathRules))
    return source.shortest(directed_as(facts, TAILS), _LONGEST_PATH)


def _contributions(pipeline: Pipeline, scored: Scored, rows: Array, entities: Array) -> Array:
    """(answers, sources): how far the logit falls when a source sees an average candidate."""
    inputs, is_listed = pipeline.inputs_of(scored, rows, entities), scored.lists.candidates != NONE
    sizes = is_listed.sum(1, keepdims=True, dtype=np.float32)
    averages = scored.inputs.sum(1) / np.maximum(sizes, 1)
    sources = pipeline.retriever.source_of_feature
    sources = np.append(sources, sources[pipeline.scaling.ranked])
    # Variant s has source s averaged out, and the last variant has none.
    is_averaged = sources == np.arange(sources.max() + 2)[:, None]
    variants = np.where(is_averaged, averages[rows, None], inputs[:, None])
    logits = pipeline.logits_of(scored, rows, variants).mean(2)
    falls = logits[:, -1:] - logits[:, :-1]
    falls[:, 0] *= _EMBEDDING_SHARE
    return np.asarray(falls)


def describe_chain(graph: Graph, start: int, facts: Triples) -> str:
    """Facts that lead on from `start`, each in either direction, as a path."""
    entities, relations = [start], []
    for head, relation, tail in facts.tolist():
        is_forward = head == entities[-1]
        entities.append(tail if is_forward else head)
        relations.append(direct(relation, TAILS if is_forward else HEADS))
    return describe_path(graph, np.array(entities), relations)
