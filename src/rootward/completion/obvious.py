"""New facts that a curator would throw away without a look."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from rootward.graph.directed import directed_count
from rootward.graph.entailment import Entailment
from rootward.graph.entity_types import type_matrix
from rootward.graph.facts import Triples, both_directions
from rootward.graph.graph import Graph
from rootward.graph.hierarchy import Hierarchy, link_matrix
from rootward.graph.mirrors import find_rules, implied

Mask = NDArray[np.bool_]

# A relation shows its usual types, or that a query has one answer, from this many queries on.
_FEWEST_QUERIES = 20
_MOST_EXCEPTIONS = 0.01  # the share of queries with several answers, where one is usual


class Obvious:
    """Says which facts are obvious, given the `known` ones."""

    def __init__(self, graph: Graph, known: Triples) -> None:
        self._graph, self._known = graph, known
        self.entailment = Entailment(graph, known)
        self._rules = find_rules(known, len(graph.relations))
        roles = self.entailment.roles
        self._is_a = [r for r, role in enumerate(roles) if role.hierarchy == "is_a"]
        self._is_transitive = np.array([bool(role.transitive) for role in roles])
        # For a hierarchy, one of its kind that points the other way; or −1.
        ways = [(role.hierarchy, role.upward) for role in roles]
        by_way = {way: relation for relation, way in enumerate(ways) if way[0]}
        self._opposites = np.array([by_way.get((kind, not upward), -1) for kind, upward in ways])

        self._index, size = graph.index(known), directed_count(len(roles))
        links = self._index.adjacency
        queries = np.bincount(links.relations, minlength=size)
        with_several = np.bincount(links.relations, np.diff(links.offsets) > 1, size)
        # These two are by directed relation.
        self._has_one_answer = (queries >= _FEWEST_QUERIES) & (
            with_several <= _MOST_EXCEPTIONS * queries
        )
        self._shows_types = queries.reshape(-1, 2).max(1).repeat(2) >= _FEWEST_QUERIES
        # An entity's traits say what kind of thing it is: the common relations that it has, and
        # its declared types. Beside each matrix stand the traits of each relation's anchors.
        shape, is_common = (len(graph.entities), size), self._shows_types[links.relations]
        has = sparse.csr_array((is_common, links.relations, links.first_group), shape, copy=True)
        has.eliminate_zeros()
        kinds: list[Any] = [has] if (types := type_matrix(graph)) is None else [has, types]
        self._traits = [(traits, (has.T @ traits).tocsr()) for traits in kinds]

    def __call__(self, facts: Triples) -> Mask:
        """Which follow from the known facts, conflict with them, or break types or cardinality."""
        entailment, names = self.entailment, self._graph.entities.names
        obvious: Mask = facts[:, 0] == facts[:, 2]
        if self._is_a and names is not None and names.null_count < len(names) / 10:
            # A term without a name is imported from another ontology, which describes it.
            obvious |= np.asarray(names.is_null())[facts[:, 0]]
        usual = self.mirrors_known, self.exceeds_cardinality, self.has_unusual_type
        logical = entailment.implied, entailment.in_hierarchy, entailment.contradicted
        for test in (*usual, *logical, self._repeats_an_order):
            obvious[~obvious] = test(facts[~obvious])
        return obvious

    def mirrors_known(self, facts: Triples) -> Mask:
        """Whether each is a known fact's mirror, by a rule that holds for half of its premise."""
        about = self._graph.facts_about(facts[:, 0], self._known)
        return self._graph.holds(facts, implied(about, self._rules))

    def exceeds_cardinality(self, facts: Triples) -> Mask:
        """Whether each gives a second answer to a query, in a relation where those have one."""
        directed = both_directions(facts)
        is_answered = np.less(*self._index.spans(directed[:, 0], directed[:, 1]))
        return _at_either_end(is_answered & self._has_one_answer[directed[:, 1]])

    def has_unusual_type(self, facts: Triples) -> Mask:
        """Whether an end has types, or relations, none of which the relation has at that end."""
        anchors, relations, _ = both_directions(facts).T
        is_unusual = np.zeros(len(anchors), bool)
        for traits, usual in self._traits:
            own = traits[anchors]
            is_unusual |= (own.sum(1) > 0) & (own.multiply(usual[relations]).sum(1) == 0)
        return _at_either_end(is_unusual & self._shows_types[relations])

    def _repeats_an_order(self, facts: Triples) -> Mask:
        """Whether a transitive relation's fact is between two entities that are ordered already.

        They are if the reverse fact is known or implied, also by the relation that points the other
        way, as has-part does beside part-of; or if one is a subclass of the other.
        """
        found, places = np.zeros(len(facts), bool), self._is_transitive[facts[:, 1]]
        pairs = facts[places]
        ordered = self.entailment.implied(pairs[:, ::-1])
        ordered |= self._graph.holds(pairs[:, ::-1], self._known)
        own = np.flatnonzero(self._opposites[pairs[:, 1]] >= 0)
        opposite = pairs[own]
        opposite[:, 1] = self._opposites[opposite[:, 1]]
        ordered[own] |= self.entailment.implied(opposite)
        if self._is_a:
            pairs[:, 1] = self._is_a[0]
            ordered |= self.entailment.in_hierarchy(pairs)
            ordered |= self.entailment.in_hierarchy(pairs[:, ::-1])
        found[places] = ordered
        return found

    def compatible(self, facts: Triples) -> Mask:
        """Of new facts, best first, those that neither repeat nor conflict with a better one."""
        kept = np.ones(len(facts), bool)
        for test in (self._unrepeated, self._acyclic, self._apart_from_ancestors):
            kept[kept] = test(facts[kept])
        return kept

    def _unrepeated(self, facts: Triples) -> Mask:
        """Only the first of facts that mirror each other, or answer a query that has one answer."""
        fresh, taken = np.ones(len(facts), bool), set[tuple[int, ...]]()
        partners: dict[int, list[tuple[int, bool]]] = {}
        for premise, conclusion, flipped, *_ in self._rules + self.entailment.rules:
            partners.setdefault(premise, []).append((conclusion, flipped))
            partners.setdefault(conclusion, []).append((premise, flipped))
        is_single = self._has_one_answer.copy()
        is_single[::2] |= [bool(role.functional) for role in self.entailment.roles]
        queries = np.stack(np.split(both_directions(facts)[:, :2], 2), axis=1).tolist()
        for place, (head, relation, tail) in enumerate(facts.tolist()):
            single = [tuple(query) for query in queries[place] if is_single[query[1]]]
            fresh[place] = taken.isdisjoint([(head, relation, tail), *single])
            if fresh[place]:
                taken.update([(head, relation, tail), *single])
                for other, flipped in partners.get(relation, ()):
                    taken.add((tail, other, head) if flipped else (head, other, tail))
        return fresh

    def _acyclic(self, facts: Triples) -> Mask:
        """Which close no cycle with the known facts and those kept before them."""
        kept, size = np.ones(len(facts), bool), len(self._graph.entities)
        is_upward = np.array([role.upward for role in self.entailment.roles])

        def on_cycle(triples: Triples) -> Mask:
            ends = np.where(is_upward[triples[:, 1:2]], triples[:, ::2], triples[:, ::-2]).T
            groups = connected_components(link_matrix(ends[0], ends[1], size), True, "strong")[1]
            return np.asarray(groups[ends[0]] == groups[ends[1]])

        for relations in self._orders(np.unique(facts[:, 1]).tolist()):
            known = self._known[np.isin(self._known[:, 1], relations)]
            places = np.flatnonzero(np.isin(facts[:, 1], relations))
            triples = np.concatenate((known, facts[places]))
            # Only the links that are on a cycle when all are taken can be on one at all.
            is_suspect = on_cycle(triples)
            links = known[is_suspect[: len(known)]]
            for place in places[is_suspect[len(known) :]]:
                tried = np.concatenate((links, facts[place : place + 1]))
                kept[place] = not on_cycle(tried)[-1]
                links = tried if kept[place] else links
        return kept

    def _orders(self, relations: list[int]) -> set[tuple[int, ...]]:
        """The groups of relations that must have no cycle, of those that hold one of these.

        They are the hierarchies of one kind, a transitive relation, or one that forms only chains.
        """
        roles, orders = self.entailment.roles, set[tuple[int, ...]]()
        for relation in relations:
            role, own = roles[relation], self._known[self._known[:, 1] == relation]
            if role.hierarchy:
                orders.add(tuple(r for r, o in enumerate(roles) if o.hierarchy == role.hierarchy))
            elif role.symmetric or not len(own):
                continue
            elif role.transitive or Hierarchy(own, len(self._graph.entities)).is_ordered:
                orders.add((relation,))
        return orders

    def _apart_from_ancestors(self, facts: Triples) -> Mask:
        """SKOS: no `related` between concepts that the other new facts make ancestors."""
        relates = np.array([bool(role.associative) for role in self.entailment.roles])[facts[:, 1]]
        if relates.any():
            together = Entailment(self._graph, np.concatenate((self._known, facts[~relates])))
            relates[relates] = together.conflicts(facts[relates])["related"]
        return np.asarray(~relates)


def _at_either_end(directed: Mask) -> Mask:
    return np.asarray(directed.reshape(2, -1).any(0))
