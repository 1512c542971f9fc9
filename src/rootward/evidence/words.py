"""Evidence from names, synonyms and definitions. It needs no download."""

from functools import cached_property

import numpy as np
from scipy import sparse

from rootward.evidence.arrays import NONE, Array, Candidates, Features, Queries
from rootward.evidence.mentions import describe_mentions, strongest_mentions
from rootward.evidence.similarity import (
    ANALOGIES,
    InvertedIndex,
    Vectors,
    analogies,
    answers_of_similar,
    describe_peers,
    products,
)
from rootward.evidence.source import Context, Evidence, Source
from rootward.evidence.text import Matrices, Text
from rootward.graph.facts import FactIndex

# Each feature is the product of one entity's row of a matrix with the other's row of another.
_ONE_WAY = {
    "{0}'s name within {1}'s labels": ("name", "labels"),
    "{0}'s name within {1}'s definition": ("name", "definition"),
    "{0}'s name within the opening of {1}'s definition": ("name", "opening"),
    "{0}'s prefixes within {1}'s labels": ("name prefixes", "label prefixes"),
    "{0}'s prefixes within {1}'s definition": ("name prefixes", "definition prefixes"),
    "{0}'s last word within {1}'s labels": ("last", "labels"),
    "{0}'s last word within the opening of {1}'s definition": ("last", "opening"),
    "{0}'s definition mentions {1}": ("mentions", "called"),
    "{0}'s definition mentions {1} in full": ("full mentions", "called"),
    "{0}'s name contains {1}'s": ("contains", "called"),
    "{0}'s name ends with {1}'s": ("ends with", "called"),
}
OVERLAPS = {
    "same label": ("called", "called"),
    "same first word": ("first", "first"),
    "same last word": ("last", "last"),
    **{name.format("anchor", "candidate"): pair for name, pair in _ONE_WAY.items()},
    **{name.format("candidate", "anchor"): pair[::-1] for name, pair in _ONE_WAY.items()},
}
_LENGTHS = tuple(
    f"length of the {who}'s {what}"
    for who in ("anchor", "candidate")
    for what in ("name", "definition")
)
_SIMILARITIES = "words", "characters"
_BY_WORDS, _BY_CHARACTERS, _BY_MENTIONS, _BY_VOTES = 24, 16, 24, 16  # proposals
_VOTERS = 32


def overlaps(
    left: dict[str, Vectors],
    right: dict[str, Vectors],
    rows: Array,
    candidates: Candidates,
    chosen: dict[str, tuple[str, str]] = OVERLAPS,
) -> Features:
    """The features that `OVERLAPS` names, between rows of `left` and candidates of `right`."""
    columns = [products(left[a], right[b], rows, candidates) for a, b in chosen.values()]
    return np.asarray(np.sqrt(np.stack(columns, axis=2)))


def named_labels(matrices: Matrices) -> sparse.csr_array:
    """(entities, phrases): the names and synonyms of others that each entity's text holds."""
    return matrices["full mentions"] + 0.3 * matrices["mentions"] + matrices["contains"]


def mention_rows(matrices: Matrices, *, as_anchors: bool) -> sparse.csr_array:
    """An anchor's row times a candidate's is high where the text of either names the other."""
    names, texts = matrices["called"], named_labels(matrices)
    parts = [texts + names / 2, names] if as_anchors else [names, texts]
    return sparse.csr_array(sparse.hstack(parts, format="csr"))


class Words(Source):
    name = "words"
    features = (
        *(f"{kind}: {feature}" for kind in _SIMILARITIES for feature in ANALOGIES),
        *OVERLAPS,
        *_LENGTHS,
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        assert context.evidence.words
        self._text = text = context.evidence.words
        self._vectors = {name: Vectors.of(matrix) for name, matrix in text.matrices.items()}

    @classmethod
    def is_available(cls, evidence: Evidence) -> bool:
        return evidence.words is not None

    @cached_property
    def _searches(self) -> list[tuple[Vectors, InvertedIndex, int]]:
        matrices = self._text.matrices
        anchors, candidates = (mention_rows(matrices, as_anchors=side) for side in (True, False))
        return [
            (self._vectors["words"], InvertedIndex(matrices["words"]), _BY_WORDS),
            (self._vectors["characters"], InvertedIndex(matrices["characters"]), _BY_CHARACTERS),
            (Vectors.of(anchors), InvertedIndex(candidates), _BY_MENTIONS),
        ]

    def propose(self, queries: Queries, excluded: FactIndex) -> Candidates:
        found = [
            index.nearest(left, queries, excluded, self.breadth * n)[0]
            for left, index, n in self._searches
        ]
        left, index, _ = self._searches[0]
        similar = index.nearest(left, queries, None, _VOTERS)
        return np.hstack(
            [*found, answers_of_similar(self.links, queries, similar, excluded, _BY_VOTES)]
        )

    def measure(self, queries: Queries, candidates: Candidates) -> Features:
        vectors, anchors, sizes = self._vectors, queries[:, 0], self._text.sizes
        parts = [
            analogies(vectors[kind], self.links, queries, candidates) for kind in _SIMILARITIES
        ]
        parts.append(overlaps(vectors, vectors, anchors, candidates))
        parts += np.broadcast_arrays(sizes[anchors, None], sizes[candidates])
        return np.concatenate(parts, axis=2)

    def explain(self, queries: Queries, candidates: Candidates) -> list[list[str | None]]:
        """A mention if there is one; else a similar entity's fact, or the words that are shared."""
        graph, vectors, anchors = self.graph, self._vectors, queries[:, 0]
        similarities = analogies(vectors["words"], self.links, queries, candidates)
        own, peer = similarities[..., 0], similarities[..., 1]
        reasons = describe_peers(graph, vectors["words"], self.links, queries, candidates)
        mentions = strongest_mentions(vectors, vectors, anchors, candidates)
        rows, columns = np.nonzero((candidates != NONE) & ((mentions != NONE) | (own > peer)))
        pairs = anchors[rows], candidates[rows, columns]
        texts = describe_mentions(mentions[rows, columns], graph.entities, graph.entities, *pairs)
        for row, column, text, *pair in zip(rows, columns, texts, *pairs, strict=True):
            reasons[row][column] = text or shared_words(self._text, vectors["words"], *pair)
        return reasons

    def explain_fully(self, query: Queries, candidate: Candidates) -> list[str | None]:
        words = self._vectors["words"]
        return [
            *self.explain(query, candidate)[0],
            *describe_peers(self.graph, words, self.links, query, candidate)[0],
            shared_words(self._text, words, query[0, 0], candidate[0, 0]),
        ]


def shared_words(text: Text, left: Vectors, row: int, entity: int) -> str | None:
    """The rarest words that a row of a `words` matrix shares with an entity's text."""
    matrix, own = text.matrices["words"], slice(*left.starts[row : row + 2])
    theirs = slice(*matrix.indptr[entity : entity + 2])
    words, here, there = np.intersect1d(left.tokens[own], matrix.indices[theirs], True, True)
    weights = left.weights[own][here] * matrix.data[theirs][there]
    strong = [i for i in np.argsort(-weights)[:8] if weights[i] > max(0.01, weights.max() / 5)]
    spellings = [text.spelling(words[i]) for i in strong]
    # A single character tells a reader little, unless the script has nothing longer.
    best = ([word for word in spellings if len(word) > 1] or spellings)[:3]
    listed = ", ".join(f"“{word}”" for word in best)
    return f"shared word{'s' * (len(best) > 1)}: {listed}" if best else None
