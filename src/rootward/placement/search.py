"""Finds the entities that are most like a term, by each of several kinds of similarity.

These nearest neighbours are the term's *voters*: each votes for its own answers.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from scipy import sparse

from rootward.evidence.arrays import NONE, Array, Candidates, Queries, places_in_runs
from rootward.evidence.matrices import cells, scaled_rows, unit_rows
from rootward.evidence.similarity import InvertedIndex, Vectors
from rootward.evidence.source import Evidence
from rootward.evidence.text import Matrices
from rootward.evidence.words import named_labels
from rootward.graph.directed import reverse
from rootward.graph.vocabulary import Vocabulary
from rootward.placement.links import Links
from rootward.placement.terms import Terms

# The number of voters of each kind.
VOTERS = {
    "words": 32,
    "characters": 24,
    "mentions": 16,  # the term's text names them
    "properties": 16,  # they have the same facts as were given for the term
    "neighbours": 8,  # the given facts link the term to them
    "encoder": 32,
}
_ENTITIES_AT_ONCE = 1 << 15


class Voters(NamedTuple):
    entities: Candidates  # (T, V), the most similar first
    similarities: Array

    @property
    def shares(self) -> Array:
        """Each voter's share of a term's votes: its similarity to the sixth power, normalised."""
        weights = self.similarities.astype(float) ** 6
        return np.asarray(weights / np.maximum(weights.sum(1, keepdims=True), 1e-30))

    def of_terms(self, rows: Array) -> "Voters":
        return Voters(self.entities[rows], self.similarities[rows])


class Search(NamedTuple):
    """What was found for T terms, whatever the relation."""

    terms: Terms
    vectors: dict[str, Vectors]
    voters: dict[str, Voters]
    barred: sparse.csr_array  # (T, entities): each term's own entity, and its descendants
    relation_shares: Array  # (T, directed relations): the share of the voters that have each
    relations_named: Array  # (T, relations): the share of each one's name in the definition


class TermIndex:
    """Searches the entities that have facts. One that has none is found only by its name."""

    def __init__(self, links: Links, evidence: Evidence, may_answer: Array) -> None:
        """`may_answer` marks the entities without facts that can be found."""
        assert evidence.words
        self.links, self.text, self._encoded = links, evidence.words, evidence.encoded
        matrices, entities = self.text.matrices, links.graph.entities
        self._type_names = pc.unique(pc.list_flatten(entities.types)) if entities.types else None
        self.vectors = self._vectors_of(matrices, self._encoded, entities.types)

        def index_of(matrix: str, is_indexed: Array = links.has_facts) -> InvertedIndex:
            return InvertedIndex(scaled_rows(matrices[matrix], is_indexed))

        # For each kind of voter, the index and the terms' vectors that it is searched with.
        self._indexes = {
            "words": (index_of("words"), "words"),
            "characters": (index_of("characters"), "characters"),
            "mentions": (index_of("called", links.has_facts | may_answer), "named"),
        }
        relations = links.graph.relations
        names_alone = Vocabulary("relation", relations.id_column, relations.names)
        self._relation_names = self.text.encode(names_alone)["name"].T.tocsr()  # (words, relations)
        self._has_relation = links.answer_counts.sign()

    def search(self, terms: Terms) -> Search:
        matrices, count = terms.matrices, len(terms.entities)
        vectors = self._vectors_of(matrices, terms.encoded, terms.types)
        own_labels = matrices["called"] + matrices["ends with"]
        vectors["named"] = Vectors.of(named_labels(matrices) + 0.5 * own_labels)
        rows = np.arange(count, dtype=np.int32).repeat(2).reshape(-1, 2)  # as queries
        voters = {
            kind: Voters(*index.nearest(vectors[own], rows, None, VOTERS[kind]))
            for kind, (index, own) in self._indexes.items()
        }
        voters |= self._voters_by_facts(terms, rows)
        if terms.encoded is not None:
            voters["encoder"] = self._closest_in_meaning(terms.encoded)
        barred = self._barred(terms)
        for entities, similarities in voters.values() if barred.nnz else ():
            is_barred = cells(barred, rows[:, :1], entities) > 0
            entities[is_barred], similarities[is_barred] = NONE, 0
        shares = self._relation_shares(voters["words"])
        if not self.links.is_taxonomy:  # here a name often says nothing, as that of a country
            overall = self._has_relation.sum(0) / max(1, self.links.has_facts.sum())
            by_facts = self._relation_shares(voters["properties"])
            shares = np.where(by_facts.any(1, keepdims=True), by_facts, np.maximum(shares, overall))
        named = matrices["definition"] @ self._relation_names
        return Search(terms, vectors, voters, barred, shares, named.toarray())

    def _relation_shares(self, voters: Voters) -> Array:
        terms, width = voters.entities.shape
        entities = np.maximum(voters.entities, 0).ravel()  # an empty place has no share
        parts = voters.shares.ravel(), entities, np.arange(terms + 1) * width
        shares = sparse.csr_array(parts, (terms, self.links.size))
        return np.asarray((shares @ self._has_relation).toarray())

    def _vectors_of(
        self, matrices: Matrices, encoded: Array | None, types: pa.Array | None
    ) -> dict[str, Vectors]:
        count, names = matrices["words"].shape[0], self._type_names
        typed: Any = sparse.csr_array((count, 1 + len(names or ())), dtype=np.float32)
        if types is not None and names:
            columns = np.asarray(pc.index_in(pc.list_flatten(types), names).fill_null(NONE))
            rows = np.asarray(pc.list_parent_indices(types))[columns != NONE]
            weights = np.bincount(rows)[rows] ** -0.5
            typed = sparse.csr_array((weights, (rows, columns[columns != NONE])), typed.shape)
        vectors = {name: Vectors.of(m) for name, m in (matrices | {"types": typed}).items()}
        return vectors if encoded is None else vectors | {"encoder": Vectors.of(encoded)}

    def _voters_by_facts(self, terms: Terms, rows: Queries) -> dict[str, Voters]:
        """The entities that share the term's given facts, and those that the facts link it to."""
        given = terms.given[np.argsort(terms.given[:, 0], kind="stable")]
        neighbours = np.full((len(rows), VOTERS["neighbours"]), NONE, np.int32)
        columns = places_in_runs(given[:, 0])
        fits = columns < neighbours.shape[1]
        neighbours[given[fits, 0], columns[fits]] = given[fits, 2]
        linked = Voters(neighbours, (neighbours != NONE).astype(np.float32))
        if not len(given):
            return {"properties": linked, "neighbours": linked}
        # A property is a relation with a neighbour. Its column is the neighbour's group of links.
        index, (rarities, sharers) = self.links.index, self._properties
        start, stop = index.spans(given[:, 2], reverse(given[:, 1]))
        groups = np.searchsorted(index.offsets, start[start < stop])
        places = given[start < stop, 0], groups
        own = sparse.csr_array((rarities[groups], places), (len(rows), len(rarities)))
        found = sharers.nearest(Vectors.of(unit_rows(own)), rows, None, VOTERS["properties"])
        return {"properties": Voters(*found), "neighbours": linked}

    @cached_property
    def _properties(self) -> tuple[Array, InvertedIndex]:
        """Each property's inverse frequency, and an index of the entities by their properties."""
        index, size = self.links.index, self.links.size
        counts = np.diff(index.offsets)
        rarities = np.log1p(size / counts)
        parts = rarities.repeat(counts), index.answers, index.offsets
        return rarities, InvertedIndex(
            unit_rows(sparse.csr_array(parts, (len(counts), size)).T.tocsr())
        )

    def _closest_in_meaning(self, encoded: Array) -> Voters:
        assert self._encoded is not None
        count, terms = VOTERS["encoder"], torch.from_numpy(encoded)
        scores = torch.zeros(len(terms), count)
        entities = torch.full(scores.shape, NONE)
        for start in range(0, self.links.size, _ENTITIES_AT_ONCE):
            part = slice(start, start + _ENTITIES_AT_ONCE)
            tile = terms @ torch.from_numpy(self._encoded[part]).T
            tile *= torch.from_numpy(self.links.has_facts[part])
            scores, places = torch.cat((scores, tile), 1).topk(count)
            earlier = entities.gather(1, places.clamp_max(count - 1))
            entities = torch.where(places < count, earlier, places - count + start)
        return Voters(entities.where(scores > 0, NONE).int().numpy(), scores.numpy())

    def _barred(self, terms: Terms) -> sparse.csr_array:
        """A term cannot lie under itself, under a child that was given, or under theirs."""
        given, existing = terms.given, np.flatnonzero(terms.entities != NONE)
        children = given[given[:, 1] == reverse(self.links.questions.parent)]
        rows = np.append(existing, children[:, 0])
        tops = np.append(terms.entities[existing], children[:, 2])
        shape = len(terms.entities), self.links.size
        marked = sparse.csr_array((np.ones(len(rows)), (rows, tops)), shape)
        return self.links.below(marked) if len(rows) else marked
