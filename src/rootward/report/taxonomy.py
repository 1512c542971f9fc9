"""A graph's hierarchical relations, merged into links from child to parent."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from rootward.errors import InputError
from rootward.graph.facts import Integers
from rootward.graph.graph import Graph
from rootward.graph.hierarchy import depths_below, link_matrix, main_hierarchy
from rootward.graph.roles import Role, stated_roles

Links = NDArray[np.int32]  # (n, 2): child, parent


class MergedHierarchy(NamedTuple):
    """The links of the relations of one kind, such as `broader` together with `narrower`."""

    up: str  # what the browser calls a term's links upwards
    down: str
    label: str  # the relations' names
    links: Links


class Taxonomy:
    """Is-a and broader relations give parents and children. Part-of gives wholes and parts.

    Depths and paths follow the first of `hierarchies`, which holds the graph's main hierarchy.
    """

    def __init__(self, graph: Graph) -> None:
        facts, self._size = graph.triples, len(graph.entities)
        roles = stated_roles(graph)
        upward = {relation: role.upward for relation, role in enumerate(roles) if role.hierarchy}
        self.is_inferred = False  # whether only its facts show the first hierarchy to be one
        with suppress(InputError):
            relation, main = main_hierarchy(graph)
            if roles[relation].hierarchy is not False:
                self.is_inferred = relation not in upward
                upward = {relation: main.upward} | upward

        groups: dict[tuple[str, str], dict[int, Links]] = {}
        for relation, head_is_child in upward.items():
            if len(own := facts[facts[:, 1] == relation]):
                group = groups.setdefault(_link_kinds(roles[relation], head_is_child), {})
                group[relation] = own[:, [0, 2] if head_is_child else [2, 0]]
        self.hierarchies = [
            MergedHierarchy(
                *kinds,
                ", ".join(graph.relations.labels_of(sorted(group))),
                np.unique(np.concatenate(list(group.values())), axis=0),
            )
            for kinds, group in groups.items()
        ]
        self.other_facts = facts[~np.isin(facts[:, 1], list(upward))]

    @cached_property
    def depths(self) -> NDArray[np.float64]:
        """The fewest links from each entity up to a root. NaN where no root lies above it."""
        children, parents = self._links.T
        down = link_matrix(parents, children, self._size)
        return depths_below(np.setdiff1d(parents, children), down)

    @cached_property
    def upward(self) -> Links:
        """The links that lead on to a root, sorted by child and then by the parent's depth.

        Within a cycle only links to a smaller depth are kept, so that every walk upwards ends.
        """
        children, parents = self._links.T
        up, depths = link_matrix(children, parents, self._size), self.depths
        component = connected_components(up, connection="strong")[1]
        rises = (component[children] != component[parents]) | (depths[parents] < depths[children])
        links: Links = self._links[rises & ~np.isnan(depths[parents])]
        return links[np.lexsort((depths[links[:, 1]], links[:, 0]))]

    @cached_property
    def greatest_depths(self) -> NDArray[np.float64]:
        """The most links from each entity up to a root, which is more than for any parent."""
        children, parents = self.upward.T
        down = link_matrix(parents, children, self._size)
        parents_to_come = np.bincount(children, minlength=self._size)
        greatest = np.full(self._size, np.nan)
        layer, depth = np.flatnonzero(self.depths == 0), 0
        while len(layer):
            greatest[layer], depth = depth, depth + 1
            reached, times = np.unique(down[layer].indices, return_counts=True)
            parents_to_come[reached] -= times
            layer = reached[parents_to_come[reached] == 0]
        return greatest

    @cached_property
    def deepest_parents(self) -> Integers:
        """A spanning tree: for each entity a parent on its longest path to a root, or −1."""
        children, parents = self.upward.T
        deepest = self.greatest_depths[parents] + 1 == self.greatest_depths[children]
        chosen = np.full(self._size, -1)
        chosen[children[deepest]] = parents[deepest]
        return chosen

    @cached_property
    def sizes(self) -> Integers:
        """The number of entities at or under each one in the spanning tree."""
        return subtree_sizes(self.deepest_parents, self.greatest_depths)

    def parents_of(self, entity: int) -> NDArray[np.int32]:
        """The parents among `upward`."""
        start, stop = np.searchsorted(self._upward_children, (entity, entity + 1))
        return self.upward[start:stop, 1]

    @cached_property
    def _upward_children(self) -> Integers:
        return self.upward[:, 0].astype(np.int64)

    @cached_property
    def _links(self) -> Links:
        """Those of the first hierarchy, without loops."""
        links = self.hierarchies[0].links if self.hierarchies else np.empty((0, 2), np.int32)
        return np.asarray(links[links[:, 0] != links[:, 1]])


def subtree_sizes(parents: Integers, depths: NDArray[np.float64]) -> Integers:
    """The number of nodes at or under each node of a forest, where a root's parent is −1."""
    sizes, children = [1] * len(parents), np.flatnonzero(parents >= 0)
    deepest_first = children[np.argsort(-depths[children])]
    for child, parent in zip(deepest_first.tolist(), parents[deepest_first].tolist(), strict=True):
        sizes[parent] += sizes[child]
    return np.array(sizes)


def _link_kinds(role: Role, head_is_child: bool) -> tuple[str, str]:
    """What the browser calls a relation's links upwards, and downwards."""
    if not role.hierarchy:  # its meaning is not known, so its facts are shown as they are
        return ("outgoing", "incoming") if head_is_child else ("incoming", "outgoing")
    if role.hierarchy != "part_of":
        return "parents", "children"
    # That every flower has a petal as a part does not make every petal part of a flower.
    return "incoming" if role.inherited and not head_is_child else "wholes", "parts"
