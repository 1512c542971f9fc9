"""The features of a term's candidates."""

import numpy as np
from scipy import sparse

from rootward.evidence.arrays import NONE, Array, Candidates, Features, Queries
from rootward.evidence.matrices import cells, first_columns, scaled_rows
from rootward.evidence.similarity import PEER_ANALOGIES, peer_analogies, products
from rootward.evidence.source import Evidence
from rootward.evidence.words import OVERLAPS, overlaps
from rootward.graph.directed import relation_of, reverse
from rootward.placement.links import Links
from rootward.placement.search import VOTERS, Search, TermIndex, Voters

# Whether a candidate's text names the term is left out: no existing text can name a new term.
# A *genus* is the head noun of a definition's first phrase, as "leaf" is in "A small leaf that …".
_OVERLAPS = {
    name: (own, theirs)
    for name, (own, theirs) in OVERLAPS.items()
    if own != "called" or theirs == "called"
} | {
    "anchor's genus is candidate's last word": ("genus", "last"),
    "same genus": ("genus", "genus"),
    "a phrase of anchor's definition ends with candidate": ("head mentions", "called"),
    "anchor's definition mentions candidate after of": ("mentions after of", "called"),
}
_MOST_VOTES = 8  # of one voter
_COMPARED = {  # for each matrix, the analogies that are features
    "words": PEER_ANALOGIES,
    "characters": PEER_ANALOGIES,
    "encoder": PEER_ANALOGIES,
    "last": PEER_ANALOGIES[2:3],
    "first": PEER_ANALOGIES[2:3],
    "genus": PEER_ANALOGIES[2:3],
    "types": PEER_ANALOGIES[0:3:2],
}
_VOTES = "share of the votes", "best voter", "votes from below", "votes for its parent"
# Of the entities that share one of these words with the term, the share that lie under a candidate.
_KEY_WORDS, _BELOW = ("last", "first", "genus"), ("children", "descendants")
_OF_CANDIDATE = (
    *("count as an answer", "degree", "ancestors", "descendants", "name length"),
    *("definition length", "is linked by a given fact", "its parent's similarity"),
    *("its parent's name within the term's", "mention of its parent"),
    *(f"{what} with the same {word} word" for word in _KEY_WORDS for what in _BELOW),
)
_OF_QUERY = (
    *("voters' share with the relation", "definition names the relation", "known share of name"),
    *("name length", "definition length", "given facts", "has a type", "most similar entity"),
)
# Weights for the first feature, which orders the answers where no ranker was fitted.
_BLENDED = {
    "words: share of the votes": 1.0,
    "characters: share of the votes": 0.5,
    "words: similarity": 0.5,
    "anchor's definition mentions candidate in full": 1.0,
    "anchor's name ends with candidate's": 1.5,
    "candidate's name within anchor's labels": 0.5,
}


def feature_names(evidence: Evidence) -> list[str]:
    unused = {"encoder"} if evidence.encoded is None else set()
    return [
        "blend",
        *(f"{kind}: {name}" for name in _VOTES for kind in VOTERS if kind not in unused),
        *(f"{kind}: {n}" for kind, names in _COMPARED.items() if kind not in unused for n in names),
        *_OVERLAPS,
        *(f"candidate: {name}" for name in _OF_CANDIDATE),
        *(f"query: {name}" for name in _OF_QUERY),
        "no answer",
    ]


class TermFeatures:
    """Measures candidates against the facts and the text of one index."""

    def __init__(self, index: TermIndex, names: list[str]) -> None:
        self.links, self.vectors, self.names = index.links, index.vectors, names
        links, matrices = index.links, index.text.matrices
        # A word that only hidden terms have stands for one that the graph has never seen.
        self._is_known_word = (links.has_facts @ matrices["words"] > 0).astype(np.float32)
        counts = links.answer_counts.sum(1), links.ancestors.sum(1), links.ancestors.sum(0)
        self._sizes = np.column_stack((np.log1p(counts).T, index.text.sizes)).astype(np.float32)
        if links.has_facts.any():  # so that having no facts does not count against a candidate
            self._sizes[~links.has_facts, :2] = np.median(self._sizes[links.has_facts, :2], axis=0)
        self._shares_below = {word: _shares_below(links, matrices[word]) for word in _KEY_WORDS}

    def measure(
        self, search: Search, queries: Queries, voters: dict[str, Voters], candidates: Candidates
    ) -> Features:
        """In the order of `feature_names`. `voters` has a row for each query."""
        links, rows, left, right = self.links, queries[:, 0], search.vectors, self.vectors
        parents = links.first_parents[candidates]
        parts = [np.zeros((*candidates.shape, 1)), self._votes(queries, voters, candidates)]
        asked = np.column_stack((search.terms.entities[rows], queries[:, 1], rows)).astype(np.int32)
        for kind in filter(right.__contains__, _COMPARED):
            found = peer_analogies(
                left[kind], right[kind], links.index.adjacency, asked, candidates
            )
            parts.append(found[..., [PEER_ANALOGIES.index(name) for name in _COMPARED[kind]]])
        parts.append(overlaps(left, right, rows, candidates, _OVERLAPS))
        neighbours = voters["neighbours"].entities
        parts += [
            np.log1p(cells(links.answer_counts, candidates, reverse(queries[:, 1:]))),
            self._sizes[candidates],
            (candidates[..., None] == neighbours[:, None]).any(2),
            products(left["words"], right["words"], rows, parents),
            products(left["labels"], right["name"], rows, parents),
            products(left["named"], right["called"], rows, parents),
        ]
        for word, shares in self._shares_below.items():
            words = first_columns(search.terms.matrices[word])[rows, None]
            parts += [np.sqrt(cells(matrix, words, candidates)) for matrix in shares]
        features = np.zeros((*candidates.shape, len(self.names)), np.float32)
        column = 0
        for part in map(np.atleast_3d, parts):
            features[..., column : (column := column + part.shape[2])] = part
        blended = [self.names.index(name) for name in _BLENDED]
        features[..., 0] = features[..., blended] @ np.array(list(_BLENDED.values()), np.float32)
        features[candidates == NONE] = 0
        features[..., column:-1] = self._of_queries(search, queries)[:, None]
        return features

    def _votes(self, queries: Queries, voters: dict[str, Voters], candidates: Candidates) -> Array:
        """The features that `_VOTES` names, for each kind of voter."""
        index, count, parts = self.links.index, len(queries), []
        for number, found in enumerate(voters.values()):
            rows, columns = np.nonzero(found.entities != NONE)
            start, stop = index.spans(found.entities[rows, columns], queries[rows, 1])
            cast, answers = index.listed(start, np.minimum(stop, start + _MOST_VOTES))
            places = rows[cast], columns[cast]
            weights = found.shares[places], found.similarities[places].astype(float) ** 16
            parts.append((number * count + places[0], answers, *weights))
        rows, answers, shares, powers = map(np.concatenate, zip(*parts, strict=True))
        # The matrices have a row for each kind of voter and each query.
        shape = len(voters) * count, self.links.size
        votes, best = (sparse.csr_array((w, (rows, answers)), shape) for w in (shares, powers))
        rows, repeated = np.arange(shape[0])[:, None], np.tile(candidates, (len(voters), 1))
        features = (
            np.sqrt(cells(votes, rows, repeated)),
            cells(best, rows, repeated) ** (1 / 16),  # a smooth maximum
            np.sqrt(cells(votes @ self.links.ancestors, rows, repeated)),
            np.sqrt(cells(votes, rows, self.links.first_parents[repeated])),
        )
        stacked = np.concatenate(features, dtype=np.float32).reshape(-1, *candidates.shape)
        return stacked.transpose(1, 2, 0)

    def _of_queries(self, search: Search, queries: Queries) -> Array:
        (rows, relations), terms = queries.T, search.terms
        name, definition = terms.matrices["name"], terms.matrices["definition"]
        of_terms = (
            name @ self._is_known_word,
            np.log1p(name.sign() @ self._is_known_word),
            np.log1p(definition @ self._is_known_word),
            np.log1p(np.bincount(terms.given[:, 0], minlength=len(terms.entities))),
            np.diff(search.vectors["types"].starts) > 0,
            search.voters["words"].similarities.max(1),
        )
        shares = np.sqrt(search.relation_shares[rows, relations])
        named = search.relations_named[rows, relation_of(relations)]
        return np.column_stack((shares, named, np.column_stack(of_terms)[rows]))


def _shares_below(links: Links, words: sparse.csr_array) -> list[sparse.csr_array]:
    """(words, entities): of those with a word, the share that are children, and descendants."""
    having = scaled_rows(words, links.has_facts).T.tocsr()
    having = scaled_rows(having, 1 / (having.sum(1) + 1))
    return [(having @ above).sorted_indices() for above in (links.up, links.ancestors)]
