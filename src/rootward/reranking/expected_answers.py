"""How many answers a query is expected to lack, from the counts of known answers alone.

Take away any one known fact, and its query is left with one answer fewer. So if a small share m of
the facts is missing, a query with k known answers lacks about m·λ of them, by Robbins' formula:

    λ = (k + 1) · (queries with k + 1 answers) / (queries with k)

This captures a relation's cardinality: where no country has two capitals, λ is near 0 for k = 1.
For k = 0 the queries are counted among entities like the anchor, which captures the usual types.
"""

from typing import Any

import numpy as np
from scipy import sparse

from rootward.evidence.arrays import Array, Queries
from rootward.evidence.matrices import answer_counts, cells
from rootward.graph.directed import HEADS, TAILS, direct, relation_of, side_of
from rootward.graph.entity_types import type_matrix
from rootward.graph.facts import Adjacency, Integers, Triples
from rootward.graph.graph import Graph

_LEAST, _MOST_FOR_NO_ANSWER = 1e-4, 20
_BANDS = 32  # counts are pooled in bands: 1, 2 to 3, 4 to 7, …
_MOST_TRAITS = 128  # an entity with more is left out when relations are compared
_CELLS_AT_ONCE = 1 << 21


class ExpectedAnswers:
    def __init__(self, graph: Graph, links: Adjacency) -> None:
        self._counts: Any = answer_counts(graph, links)
        sizes, relations = self._counts.data, links.relations
        self.has_facts: Array = np.diff(links.first_group) > 0

        # By relation and band: the queries, and the facts whose removal puts their query there.
        self._queries, self._facts = np.zeros((2, self._counts.shape[1], _BANDS))
        np.add.at(self._queries, (relations, _band(sizes)), 1)
        np.add.at(self._facts, (relations, _band(sizes - 1)), sizes)

        # An entity's traits are its directed relations and its declared types.
        has = self._counts.sign().astype(np.float32)
        types = type_matrix(graph)
        traits = has if types is None else sparse.hstack([has, types], format="csr")
        self._profiles: Any = sparse.diags_array(1 / np.maximum(traits.sum(1), 1)) @ traits
        counted = np.flatnonzero(self.has_facts & (np.diff(traits.indptr) <= _MOST_TRAITS))
        by_trait = traits[counted].T.tocsr()
        counts: Any = self._counts[counted]
        # λ for k = 0, by trait and relation: (entities with one answer) / (entities with none + 1).
        once = (by_trait @ (counts == 1).astype(np.float32)).tocoo()
        having = cells((by_trait @ has[counted]).tocsr().sorted_indices(), once.row, once.col)
        rates = once.data / (by_trait.sum(1)[once.row] - having + 1)
        roots = np.sqrt(np.minimum(rates, _MOST_FOR_NO_ANSWER))
        # An anchor's traits are combined by the mean of these square roots.
        self._roots = sparse.csr_array((roots, (once.col, once.row)), once.shape[::-1])

        asking = self._queries.sum(1)
        # For each relation, the side with fewer answers to a query: a child asks for its parent.
        self._sides = np.where(asking[TAILS::2] >= asking[HEADS::2], TAILS, HEADS)

    def __call__(self, queries: Queries) -> Array:
        """λ for each row of (anchor, directed relation). It is 1 for an anchor with no facts."""
        anchors, relations = queries[:, 0], queries[:, 1]
        roots = self._profiles[anchors].multiply(self._roots[relations]).sum(1)
        rates = self._rates(relations, cells(self._counts, anchors, relations), roots)
        return np.where(self.has_facts[anchors], rates, 1)

    def likeliest(self, anchors: Integers, relations: Integers, most: int) -> tuple[Queries, Array]:
        """Of these anchors' queries by these directed relations, the `most` with the highest λ.

        They come with their λ, sorted by relation. Where not all fit, those are left out whose
        anchor has no trait of an entity that has the relation.
        """
        if len(anchors) * len(relations) <= most:
            grid = np.tile(anchors, len(relations)), relations.repeat(len(anchors))
            queries = np.column_stack(grid).astype(np.int32)
            return queries, self(queries)
        queries, rates, floor = np.empty((0, 2), np.int32), np.empty(0), 0.0
        roots, step = self._roots[relations].T.tocsr(), max(1, _CELLS_AT_ONCE // len(relations))
        for start in range(0, len(anchors), step):
            some = anchors[start : start + step]
            counts = self._counts[some][:, relations].toarray()
            fits = (self._profiles[some] @ roots).toarray()
            # Most queries have no answer, and a λ below those that are kept already.
            rows, columns = np.nonzero((counts > 0) | (fits > floor))
            own = self._rates(relations[columns], counts[rows, columns], fits[rows, columns])
            rates = np.append(rates, own)
            found = np.column_stack((some[rows], relations[columns])).astype(np.int32)
            queries = np.concatenate((queries, found))
            if len(rates) > most:
                # Ties are broken at random, so that they favour no part of the ids.
                chance = np.random.default_rng(start).random(len(rates))
                best = np.argpartition(-rates * (1 + 1e-6 * chance), most)[:most]
                queries, rates = queries[best], rates[best]
                floor = np.sqrt(max(0, rates.min() * (1 - 1e-6) - _LEAST))
        order = np.lexsort(queries.T)
        return queries[order], rates[order]

    def directed(self, relations: Array) -> Integers:
        """Each relation, asked from the end that has fewer answers."""
        return np.asarray(direct(relations, self._sides[relations]), np.int64)

    def has_fewer_answers(self, relations: Array) -> Array:
        """Whether each directed relation asks from that end."""
        return np.asarray(self._sides[relation_of(relations)] == side_of(relations))

    def from_fewer_answers(self, facts: Triples) -> Triples:
        """The facts, directed from that end."""
        directed = np.where(self._sides[facts[:, 1:2]] == HEADS, facts[:, ::-1], facts)
        directed[:, 1] = self.directed(facts[:, 1])
        return directed

    def _rates(self, relations: Array, counts: Array, roots: Array) -> Array:
        bands = relations, _band(counts)
        with_answers = (self._facts[bands] + counts / 2) / (self._queries[bands] + 1)
        return np.asarray(np.where(counts > 0, with_answers, roots**2) + _LEAST)


def _band(counts: Array) -> Array:
    return np.asarray(np.frexp(counts)[1])
