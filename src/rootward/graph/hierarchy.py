"""A relation as links from child to parent."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components, dijkstra

from rootward.errors import InputError
from rootward.graph.facts import Integers, Triples, by_relation
from rootward.graph.graph import Graph
from rootward.graph.roles import Role, roles_of


def link_matrix(sources: NDArray[Any], targets: NDArray[Any], size: int) -> Any:
    return sparse.csr_array((np.ones(len(sources), bool), (sources, targets)), shape=(size, size))


def depths_below(roots: NDArray[Any], down: Any) -> NDArray[np.float64]:
    """For each node of a matrix of links from parent to child, the fewest from a root; or NaN."""
    if not len(roots):
        return np.full(down.shape[0], np.nan)
    depths = dijkstra(down, indices=roots, unweighted=True, min_only=True)
    return np.where(np.isfinite(depths), depths, np.nan)


class Hierarchy:
    """One relation's facts, directed by its role.

    Where that gives no direction, the parents are on the side with fewer distinct entities.
    """

    def __init__(self, facts: Triples, entities: int, role: Role | None = None) -> None:
        self.size = entities
        self.nodes, places = np.unique(facts[:, 0::2], return_inverse=True)
        heads, tails = places.reshape(-1, 2).T
        if role and (role.hierarchy or role.inherited):
            self.upward = role.upward  # whether the head is the child
        else:
            self.upward = bool(len(np.unique(tails)) <= len(np.unique(heads)))
        self.children, self.parents = (heads, tails) if self.upward else (tails, heads)
        self.links = link_matrix(self.children, self.parents, len(self.nodes))  # among `nodes`

    @cached_property
    def krackhardt(self) -> float:
        """The share of links that have no link back."""
        return float(1 - self.links.multiply(self.links.T).nnz / self.links.nnz)

    @cached_property
    def cycle_sizes(self) -> Integers:
        """The size of each strongly connected component that has a cycle or a loop."""
        group_of = connected_components(self.links, connection="strong")[1]
        sizes = np.bincount(group_of)
        looped = np.bincount(group_of, self.links.diagonal()) > 0
        return sizes[(sizes > 1) | looped]

    @cached_property
    def roots(self) -> Integers:
        others = self.children[self.children != self.parents]
        return np.flatnonzero(np.bincount(others, minlength=len(self.nodes)) == 0)

    @cached_property
    def depths(self) -> NDArray[np.float64]:
        """For each entity of the graph, the links to its nearest root; or NaN."""
        depths = np.full(self.size, np.nan)
        depths[self.nodes] = depths_below(self.roots, self.links.T)
        return depths

    @property
    def depth(self) -> int:
        return int(np.nanmax(self.depths, initial=0))

    @cached_property
    def is_ordered(self) -> bool:
        """Whether it forms chains, and has almost no cycles."""
        chains = np.isin(self.parents, self.children).mean() >= 0.05
        return bool(chains and self.cycle_sizes.sum() <= 0.05 * len(self.nodes))

    @cached_property
    def up(self) -> Any:
        """The links among all the graph's entities."""
        return link_matrix(self.nodes[self.children], self.nodes[self.parents], self.size)


def hierarchy_of(graph: Graph, relation: int) -> Hierarchy:
    """Of all the relation's known facts."""
    facts = graph.triples
    return Hierarchy(facts[facts[:, 1] == relation], len(graph.entities), roles_of(graph)[relation])


def hierarchy_relations(graph: Graph, facts: Triples | None = None) -> list[int]:
    """The relations that place an entity under another: is-a first, and then the largest.

    They are those whose role is a hierarchy. In a graph with none, they are those that form chains
    without cycles, unless they are stated not to be hierarchies. The `facts` are by default all.
    """
    facts, roles = graph.triples if facts is None else facts, roles_of(graph)
    sizes = np.bincount(facts[:, 1], minlength=len(roles))
    # Between classes, "every cell has some membrane" does not make every membrane part of a cell.
    found = [
        relation
        for relation, role in enumerate(roles)
        if role.hierarchy and sizes[relation] and (role.upward or not role.inherited)
    ]
    found = found or [
        relation
        for relation, own in enumerate(by_relation(facts, len(roles)))
        if len(own) > 1
        and roles[relation].hierarchy is None
        and Hierarchy(own, len(graph.entities)).is_ordered
    ]
    return sorted(found, key=lambda r: (roles[r].hierarchy != "is_a", -sizes[r]))


def main_hierarchy(graph: Graph, relation: str | None = None) -> tuple[int, Hierarchy]:
    """The named relation, or else the first of `hierarchy_relations`."""
    numbers = hierarchy_relations(graph) if relation is None else [graph.relations.find(relation)]
    if not numbers:
        raise InputError("No relation of this graph forms a hierarchy. Name one with --relation.")
    return numbers[0], hierarchy_of(graph, numbers[0])


def subtree(graph: Graph, root: int, along: Sequence[int] | None = None) -> Integers:
    """The root and all that lies under it, along these relations or `hierarchy_relations`."""
    relations = hierarchy_relations(graph) if along is None else along
    up = link_matrix(np.array([root]), np.array([root]), len(graph.entities))
    for relation in relations:
        up += hierarchy_of(graph, relation).up
    return np.sort(breadth_first_order(up.T, root)[0]).astype(np.int64)
