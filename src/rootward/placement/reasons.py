"""Why an answer is proposed for a term, in a few words."""

import numpy as np

from rootward.evidence.arrays import NONE, Array
from rootward.evidence.mentions import describe_mentions, strongest_mentions
from rootward.evidence.similarity import SIMILAR_FACT
from rootward.evidence.words import shared_words
from rootward.graph.directed import reverse
from rootward.graph.facts import Triples, as_facts
from rootward.graph.graph import Graph
from rootward.graph.vocabulary import Vocabulary
from rootward.placement.search import Search, TermIndex
from rootward.progress import count

# A voter that is less similar than this is not worth showing.
_LEAST_SIMILARITY = {"words": 0.1, "characters": 0.25, "encoder": 0.4, "properties": 0.1}


def reasons(index: TermIndex, search: Search, directed: Triples, terms: Vocabulary) -> list[str]:
    """For rows of (term, directed relation, answer): how the texts agree, and a similar fact."""
    graph, rows, answers = index.links.graph, directed[:, 0], directed[:, 2]
    left = search.vectors
    kinds = strongest_mentions(left, index.vectors, rows, answers[:, None].copy())[:, 0]
    mentions = describe_mentions(kinds, terms, graph.entities, rows, answers)
    peers = _closest_peers(index, search, directed)
    like = _spelled(graph, np.column_stack((np.maximum(peers, 0), directed[:, 1:])))
    start, stop = index.links.index.spans(answers, reverse(directed[:, 1]))
    found = []
    for place, (row, answer) in enumerate(zip(rows, answers, strict=True)):
        parts = [mentions[place]]
        if peers[place] != NONE:
            parts.append(f"{SIMILAR_FACT} “{like[place]}”")
        if not any(parts):
            parts.append(shared_words(index.text, left["words"], row, answer))
        others = int(stop[place] - start[place])
        last = f"true of {count(others, 'other term')}" if others else "loosely similar text"
        found.append("; ".join(filter(None, parts)) or last)
    return found


def _closest_peers(index: TermIndex, search: Search, directed: Triples) -> Array:
    """The voter most like each term among those that have the same answer; or NONE."""
    entities, weights = [], []
    for kind in filter(search.voters.__contains__, _LEAST_SIMILARITY):
        voters, similarities = (part[directed[:, 0]] for part in search.voters[kind])
        entities.append(voters)
        weights.append(similarities - _LEAST_SIMILARITY[kind])
    voters = np.hstack(entities)
    backwards = np.column_stack((directed[:, 2], reverse(directed[:, 1])))
    margins = np.hstack(weights) * index.links.index.contains_each(backwards, voters)
    return np.where(margins.max(1) > 0, voters[np.arange(len(voters)), margins.argmax(1)], NONE)


def _spelled(graph: Graph, directed: Triples) -> list[str]:
    vocabularies = graph.entities, graph.relations, graph.entities
    columns = (v.labels_of(c) for v, c in zip(vocabularies, as_facts(directed).T, strict=True))
    return list(map(" ".join, zip(*columns, strict=True)))
