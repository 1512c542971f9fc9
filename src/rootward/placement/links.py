"""The facts that terms are placed among, and the relations that a term is asked about."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from rootward.evidence.arrays import NONE, Array
from rootward.evidence.matrices import answer_counts, first_columns, scaled_rows
from rootward.graph import mirrors
from rootward.graph.directed import HEADS, TAILS, direct, relation_of, side_of
from rootward.graph.entailment import Entailment
from rootward.graph.facts import Integers, Triples, both_directions, directed_as, distinct_facts
from rootward.graph.graph import Graph
from rootward.graph.hierarchy import Hierarchy, hierarchy_relations
from rootward.graph.roles import roles_of

_MOST_LEVELS = 20  # that are counted above or below an entity
_MOST_MEAN_ANCESTORS = 16


class Questions(NamedTuple):
    """The directed relations that a term can be asked about. None leads to its children."""

    parent: int  # NONE in a graph without a hierarchy
    others: Integers

    @classmethod
    def of(cls, graph: Graph, facts: Triples) -> Self:
        roles, upward = roles_of(graph), {}
        for relation in hierarchy_relations(graph, facts):
            own = Hierarchy(facts[facts[:, 1] == relation], len(graph.entities), roles[relation])
            upward[relation] = own.upward
        # Of a pair such as broader and narrower, the one that leads up speaks for both.
        ids = graph.relations.ids.to_pylist()
        inverses = {roles[relation].inverse for relation, is_up in upward.items() if is_up}
        relations = [
            direct(relation, TAILS if upward.get(relation, True) else HEADS)
            for relation in dict.fromkeys([*upward, *np.unique(facts[:, 1]).tolist()])
            if upward.get(relation, True) or ids[relation] not in inverses
        ]
        parent = relations.pop(0) if upward else NONE
        return cls(parent, np.array(sorted(relations), np.int64))


class Links:
    """One set of facts, with the shape of its hierarchy."""

    def __init__(self, graph: Graph, facts: Triples, questions: Questions) -> None:
        self.graph, self.facts, self.questions = graph, facts, questions
        self.size, self.index = len(graph.entities), graph.index(facts)
        self.has_facts = np.diff(self.index.entity_starts) > 0
        own = facts[facts[:, 1] == relation_of(questions.parent)]
        children, _, parents = directed_as(own, side_of(questions.parent)).T
        # Entry (child, parent) is 1.
        self.up = sparse.csr_array((np.ones(len(own)), (children, parents)), (self.size,) * 2)

    @classmethod
    def reduced(cls, graph: Graph, facts: Triples) -> Self:
        """The transitive reduction of the facts, with their certain mirrors."""
        entailment, questions = Entailment(graph, facts), Questions.of(graph, facts)
        facts = facts[facts[:, 0] != facts[:, 2]]
        facts = facts[~entailment.implied_by_chain(facts)]
        facts = np.concatenate((facts, mirrors.implied(facts, entailment.rules)))
        sizes = len(graph.entities), len(graph.relations)
        return cls(graph, distinct_facts(facts, *sizes), questions)

    def without(self, is_hidden: Array) -> "Links":
        """Without these entities' facts. Every descendant of one must be hidden too."""
        rest = Links(self.graph, self.facts[~is_hidden[self.facts[:, ::2]].any(1)], self.questions)
        rest.ancestors = scaled_rows(self.ancestors, ~is_hidden)
        return rest

    @cached_property
    def has_parent(self) -> Array:
        return np.diff(self.up.indptr) > 0

    @cached_property
    def is_taxonomy(self) -> bool:
        """Whether most entities have a parent, so that a new term is taken to have one too."""
        return bool(2 * self.has_parent.sum() >= self.has_facts.sum())

    @cached_property
    def answer_counts(self) -> sparse.csr_array:
        return answer_counts(self.graph, self.index.adjacency)

    @cached_property
    def first_parents(self) -> Array:
        """One parent of each entity, or NONE. A last entry, also NONE, serves an empty place."""
        return np.append(first_columns(self.up), NONE).astype(np.int32)

    @cached_property
    def ancestors(self) -> sparse.csr_array:
        """Entry (entity, ancestor) is 1, for as many levels as keep the matrix small."""
        found = reached = up = self.up.astype(bool)
        for _ in range(_MOST_LEVELS):
            next_size = np.diff(self.up.indptr)[reached.indices].sum()
            if not next_size or found.nnz + next_size > _MOST_MEAN_ANCESTORS * self.size:
                break
            reached = reached @ up
            found = found + reached
        return found.astype(np.float64)

    def below(self, rows: sparse.csr_array) -> sparse.csr_array:
        """For rows that mark entities, the same rows with every descendant marked too."""
        rows = rows.astype(bool)
        while (grown := rows + rows @ self._down).nnz > rows.nnz:
            rows = grown
        return sparse.csr_array(rows)

    @cached_property
    def _down(self) -> sparse.csr_array:
        down: sparse.csr_array = self.up.T.tocsr().astype(bool)
        return down

    def of(self, entities: Array) -> Triples:
        """The entities' facts, as rows of (place in `entities`, directed relation, neighbour)."""
        places = np.full(self.size, NONE, np.int32)
        places[entities] = np.arange(len(entities))
        directed = both_directions(self.graph.facts_about(entities, self.facts))
        directed[:, 0] = places[directed[:, 0]]
        return np.asarray(directed[directed[:, 0] != NONE])
