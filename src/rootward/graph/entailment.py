"""What a set of facts implies, and what it contradicts, given the relations' roles."""

from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rootward.graph import mirrors
from rootward.graph.directed import HEADS, TAILS, direct, directed_count, relation_of, reverse
from rootward.graph.facts import FactIndex, Triples, as_facts, directed_as
from rootward.graph.graph import Graph
from rootward.graph.mirrors import Rule
from rootward.graph.roles import HierarchyKind, Role, roles_of
from rootward.graph.walks import BY_LONGER_PATH, BY_OTHER_LINK, BY_OWN_LINK, Pattern, Walks

ContradictionKind = Literal["negative", "cycle", "related", "functional"]
_HIERARCHY_KINDS: tuple[HierarchyKind, ...] = get_args(HierarchyKind)


class Contradiction(NamedTuple):
    """Why a fact cannot hold. By `kind`, its `facts` are:

    - negative: the stated negative, which is the fact itself or its mirror;
    - cycle: the links from the would-be parent up to the child, or none for a loop;
    - related: the links that make one concept the other's ancestor, or the fact that relates them;
    - functional: the facts that give the head another tail.
    """

    kind: ContradictionKind
    facts: Triples


def stated_mirrors(graph: Graph) -> list[Rule]:
    """A rule for each relation whose role is symmetric, or names an inverse in the graph."""
    number_of = {id_: number for number, id_ in enumerate(graph.relations.ids.to_pylist())}
    rules = []
    for relation, role in enumerate(roles_of(graph)):
        if role.symmetric:
            rules.append(Rule(relation, relation, True))
        if role.inverse in number_of:
            rules.append(Rule(relation, number_of[role.inverse], True))
    return rules


def certain_mirrors(graph: Graph) -> list[Rule]:
    """The rules that imply facts: the stated ones, and those near-certain in `graph.train`.

    Between classes, a declared inverse implies nothing: every nucleus is part of some cell, but not
    every cell has a nucleus.
    """
    roles = roles_of(graph)
    stated = [
        rule
        for rule in stated_mirrors(graph)
        if not (roles[rule.premise].inherited or roles[rule.conclusion].inherited)
    ]
    shown = [
        rule
        for rule in mirrors.near_certain(mirrors.rules_of(graph))
        if rule.premise != rule.conclusion or roles[rule.premise].symmetric
    ]
    return list({rule[:3]: rule for rule in shown + stated}.values())


class Entailment:
    """Reasons over some of a graph's facts. It builds its index on first use.

    A fact is implied when *other* facts give it, in one of these ways:

    - a mirror: `B s A`, by one of `rules`, gives `A r B`;
    - transitivity: `A r B` and `B r C` give `A r C`;
    - inheritance: `A is_a B`, `B r C` and `C is_a D` give `A r D`, if r's role is `inherited`.

    So a fact that is among `facts` counts only if it is redundant there. A loop or a stated
    negative is never implied.
    """

    def __init__(self, graph: Graph, facts: Triples) -> None:
        self._graph, self._facts = graph, facts
        self.roles, self.rules = roles_of(graph), certain_mirrors(graph)
        self._patterns = _relation_patterns(self.roles, self.rules)
        # For each relation, whether any of its facts can be implied, and whether by a chain.
        forward = self._patterns[TAILS::2]
        self.chains = np.array([p.transitive or bool(p.climbs) for p in forward], bool)
        self.implies = self.chains | np.array([len(p.links) > 1 for p in forward], bool)
        self._upward = np.array([role.upward for role in self.roles], bool)
        # The last patterns lead to an entity's ancestors, one for each kind of hierarchy.
        self._patterns += [Pattern(_upward(self.roles, k), (), True) for k in _HIERARCHY_KINDS]

    def implied(self, triples: Triples) -> NDArray[np.bool_]:
        """Whether each (head, relation, tail) is implied."""
        return self._follows(triples, self.implies, BY_OTHER_LINK)

    def implied_by_chain(self, triples: Triples) -> NDArray[np.bool_]:
        """Whether each is implied by two facts or more, and so not by its mirror alone."""
        return self._follows(triples, self.chains, BY_LONGER_PATH)

    def answers_to(self, queries: NDArray[np.integer]) -> FactIndex:
        """All implied answers to these rows of (anchor, directed relation)."""
        return self._graph.directed_index(self.directed_answers(queries))

    def directed_answers(self, queries: NDArray[np.integer]) -> Triples:
        """As `answers_to`, in rows of (anchor, directed relation, answer), which may repeat."""
        asked = queries[self.implies.repeat(2)[queries[:, 1]]].astype(np.int32)
        if not len(asked):
            return np.empty((0, 3), np.int32)
        found = self._walks.reached(asked, BY_OTHER_LINK)
        return found[~self._negatives.contains(found)] if len(self._graph.negatives) else found

    def chain(self, fact: ArrayLike) -> Triples | None:
        """The fewest known facts that imply this one, from its head to its tail; or None."""
        triples = np.asarray(fact, np.int32).reshape(1, 3)
        if not self.implied(triples)[0]:
            return None
        directed = self._cheaper_way(triples)[0]
        path = self._path(directed, BY_OTHER_LINK)
        return path if directed[0] == triples[0, 0] else path[::-1]

    def in_hierarchy(self, triples: Triples) -> NDArray[np.bool_]:
        """Whether each is a hierarchy's fact whose parent is already an ancestor of its child."""
        places = np.flatnonzero(self._hierarchy_patterns[triples[:, 1]] >= 0)
        return _mask(len(triples), places[self._reaches(self._child_to_parent(triples[places]))])

    def contradicted(self, triples: Triples) -> NDArray[np.bool_]:
        """Whether each (head, relation, tail) conflicts with the facts or the stated negatives."""
        return np.asarray(np.any(list(self.conflicts(triples).values()), axis=0))

    def conflicts(self, triples: Triples) -> dict[ContradictionKind, NDArray[np.bool_]]:
        """For each kind of contradiction, which of the triples have it."""
        directed = directed_as(triples, TAILS)
        return {
            "negative": self._denied.contains(directed),
            "cycle": self.in_hierarchy(triples[:, ::-1]) | self._is_hierarchy_loop(triples),
            "related": self._relates_ancestors(triples),
            "functional": self._has_other_tail(triples),
        }

    def contradiction(self, fact: ArrayLike) -> Contradiction | None:
        """Why this (head, relation, tail) is contradicted; or None."""
        triples = np.asarray(fact, np.int32).reshape(1, 3)
        kind = next((kind for kind, has in self.conflicts(triples).items() if has[0]), None)
        if kind is None:
            return None
        head, relation, tail = triples[0]
        both_ways = np.concatenate((triples, triples[:, ::-1]))
        if kind == "negative":
            same = np.concatenate((triples, mirrors.implied(triples, self.rules)))
            facts = same[self._negatives.contains(directed_as(same, TAILS))][:1]
        elif kind == "cycle":
            facts = self._path(self._child_to_parent(triples[:, ::-1])[0], BY_OWN_LINK)
        elif kind == "functional":
            own = self._facts[(self._facts[:, 0] == head) & (self._facts[:, 1] == relation)]
            facts = own[own[:, 2] != tail]
        elif self.roles[relation].associative:
            both_ways[:, 1] = self._pattern_of("broader")
            facts = self._path(both_ways[self._reaches(both_ways)][0], BY_OWN_LINK)
        else:
            related = np.concatenate([_with(both_ways, r) for r in self._having("associative")])
            facts = related[self._index.contains(directed_as(related, TAILS))][:1]
        return Contradiction(kind, facts)

    @cached_property
    def _index(self) -> FactIndex:
        """Of the relations that take part in some rule."""
        used = self.implies | (self._hierarchy_patterns >= 0)
        used[[rule.premise for rule in self.rules]] = True
        used[self._having("functional") + self._having("associative")] = True
        return self._graph.index(self._facts[used[self._facts[:, 1]]])

    @cached_property
    def _walks(self) -> Walks:
        return Walks(self._index.adjacency, self._patterns)

    @cached_property
    def _negatives(self) -> FactIndex:
        return self._graph.index(self._graph.negatives)

    @cached_property
    def _denied(self) -> FactIndex:
        """The stated negatives, and the facts that would imply one by a mirror."""
        negatives = self._graph.negatives
        backwards = [Rule(rule.conclusion, rule.premise, rule.flipped) for rule in self.rules]
        return self._graph.index(np.concatenate((negatives, mirrors.implied(negatives, backwards))))

    @cached_property
    def _hierarchy_patterns(self) -> NDArray[np.int32]:
        """For each relation, the pattern that leads up its hierarchy; or −1."""
        kinds = [role.hierarchy for role in self.roles]
        return np.array([self._pattern_of(kind) if kind else -1 for kind in kinds], np.int32)

    @cached_property
    def _cheaper_sides(self) -> NDArray[np.int32]:
        """Ancestors are fewer than descendants, so a search goes upwards where it can."""
        sides = [TAILS if role.upward or role.inherited else HEADS for role in self.roles]
        return np.array(sides, np.int32)

    def _pattern_of(self, kind: HierarchyKind) -> int:
        return directed_count(len(self.roles)) + _HIERARCHY_KINDS.index(kind)

    def _having(self, property_: str) -> list[int]:
        return [relation for relation, role in enumerate(self.roles) if getattr(role, property_)]

    def _cheaper_way(self, triples: Triples) -> Triples:
        sides = self._cheaper_sides[triples[:, 1]]
        directed = np.where(sides[:, None] == HEADS, triples[:, ::-1], triples)
        directed[:, 1] = direct(triples[:, 1], sides)
        return directed

    def _child_to_parent(self, triples: Triples) -> Triples:
        directed = np.where(self._upward[triples[:, 1:2]], triples, triples[:, ::-1])
        directed[:, 1] = self._hierarchy_patterns[triples[:, 1]]
        return directed

    def _reaches(self, directed: Triples, least: int = BY_OWN_LINK) -> NDArray[np.bool_]:
        return self._walks.how_reached(directed) >= least if len(directed) else np.zeros(0, bool)

    def _path(self, directed: Triples, least: int) -> Triples:
        anchor, pattern, target = directed.tolist()
        path = self._walks.path(anchor, pattern, target, least)
        return np.empty((0, 3), np.int32) if path is None else as_facts(path)

    def _follows(
        self, triples: Triples, relations: NDArray[np.bool_], least: int
    ) -> NDArray[np.bool_]:
        places = np.flatnonzero(relations[triples[:, 1]])
        directed = self._cheaper_way(triples[places])
        found = self._reaches(directed, least) & ~self._negatives.contains(directed)
        return _mask(len(triples), places[found])

    def _is_hierarchy_loop(self, triples: Triples) -> NDArray[np.bool_]:
        is_loop: NDArray[np.bool_] = triples[:, 0] == triples[:, 2]
        return is_loop & (self._hierarchy_patterns[triples[:, 1]] >= 0)

    def _relates_ancestors(self, triples: Triples) -> NDArray[np.bool_]:
        """SKOS's rule S27: `related` and the transitive closure of `broader` are disjoint."""
        found, broader = np.zeros(len(triples), bool), self._pattern_of("broader")
        for relation in self._having("associative"):
            relating = np.flatnonzero(triples[:, 1] == relation)
            placing = np.flatnonzero(self._hierarchy_patterns[triples[:, 1]] == broader)
            for pairs in (triples, triples[:, ::-1]):
                found[relating] |= self._reaches(_with(pairs[relating], broader))
                related = _with(pairs[placing], direct(relation, TAILS))
                found[placing] |= self._index.contains(related)
        return found

    def _has_other_tail(self, triples: Triples) -> NDArray[np.bool_]:
        places = np.flatnonzero(np.isin(triples[:, 1], self._having("functional")))
        if len(places):
            directed = directed_as(triples[places], TAILS)
            start, stop = self._index.spans(directed[:, 0], directed[:, 1])
            others = stop - start - self._index.contains(directed)
            places = places[(others > 0) & ~self.implied_by_chain(triples[places])]
        return _mask(len(triples), places)


def _relation_patterns(roles: list[Role], rules: list[Rule]) -> list[Pattern]:
    """For each directed relation, the paths that imply its facts."""
    premises: list[list[int]] = [[] for _ in roles]
    for rule in rules:
        premises[rule.conclusion].append(direct(rule.premise, HEADS if rule.flipped else TAILS))
    is_a = [up for up in _upward(roles, "is_a") if roles[relation_of(up)].transitive]
    patterns = []
    for relation, role in enumerate(roles):
        links, transitive = [*premises[relation], direct(relation, TAILS)], bool(role.transitive)
        climbs = is_a if role.inherited and role.hierarchy != "is_a" else []
        patterns.append(Pattern(links, climbs, transitive))
        patterns.append(Pattern([*map(reverse, links)], [*map(reverse, climbs)], transitive))
    return patterns


def _upward(roles: list[Role], kind: HierarchyKind) -> list[int]:
    """The directed relations that lead from a child to its parent in this kind of hierarchy."""
    return [
        direct(relation, TAILS if role.upward else HEADS)
        for relation, role in enumerate(roles)
        if role.hierarchy == kind
    ]


def _with(triples: Triples, relation: int) -> Triples:
    changed = triples.copy()
    changed[:, 1] = relation
    return changed


def _mask(size: int, places: NDArray[np.integer]) -> NDArray[np.bool_]:
    mask = np.zeros(size, bool)
    mask[places] = True
    return mask
