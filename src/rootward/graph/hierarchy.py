"""A relation as links from child to parent."""

import re
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components, dijkstra

from rootward.errors import InputError
from rootward.graph.facts import Integers, Triples, by_relation
from rootward.graph.graph import Graph

# In an ontology, what holds of a class holds of the classes under it by these relations.
_SUBSUMPTION = re.compile(r"(.*[#/:])?(is[_ ]?a|sub[_ ]?class[_ ]?of)", re.IGNORECASE)


def link_matrix(sources: NDArray[Any], targets: NDArray[Any], size: int) -> Any:
    return sparse.csr_array((np.ones(len(sources), bool), (sources, targets)), shape=(size, size))


def reaches(links: Any, sources: NDArray[Any], targets: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether a path of one link or more leads from each source to its target."""
    return holds(closure(links, sources), sources, targets)


def closure(links: Any, sources: NDArray[Any]) -> Any:
    """The links of all paths that start at these sources."""
    distinct = np.unique(sources)
    reached = frontier = link_matrix(distinct, distinct, links.shape[0]) @ links
    while frontier.nnz:
        frontier = (frontier @ links) > reached
        reached = reached + frontier
    return reached


def holds(links: Any, sources: NDArray[Any], targets: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(links[sources, targets], bool) if len(sources) else np.zeros(0, bool)


class Hierarchy:
    """Its parents are on whichever side of the facts has fewer distinct entities."""

    def __init__(self, facts: Triples, entities: int) -> None:
        self.size = entities
        self.nodes, places = np.unique(facts[:, 0::2], return_inverse=True)
        heads, tails = places.reshape(-1, 2).T
        self.upward = bool(len(np.unique(tails)) <= len(np.unique(heads)))  # head is child
        self.children, self.parents = (heads, tails) if self.upward else (tails, heads)
        self.links = link_matrix(self.children, self.parents, len(self.nodes))  # among `nodes`

    @cached_property
    def krackhardt(self) -> float:
        """The share of links that have no link back."""
        return float(1 - self.links.multiply(self.links.T).nnz / self.links.nnz)

    @cached_property
    def cycle_sizes(self) -> Integers:
        """Of each group of entities that all lead to each other, and of each loop."""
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
        if len(self.roots):
            found = dijkstra(self.links.T, indices=self.roots, unweighted=True, min_only=True)
            depths[self.nodes] = np.where(np.isfinite(found), found, np.nan)
        return depths

    @property
    def depth(self) -> int:
        return int(np.nanmax(self.depths, initial=0))

    @cached_property
    def is_ordered(self) -> bool:
        """Whether it forms chains, and next to no cycles."""
        chains = np.isin(self.parents, self.children).mean() >= 0.05
        return bool(chains and self.cycle_sizes.sum() <= 0.05 * len(self.nodes))

    @cached_property
    def up(self) -> Any:
        """The links among all the graph's entities."""
        return link_matrix(self.nodes[self.children], self.nodes[self.parents], self.size)


def hierarchies(facts: Triples, graph: Graph) -> dict[int, Hierarchy]:
    """The ordered relations, largest first."""
    groups = sorted(enumerate(by_relation(facts, len(graph.relations))), key=lambda g: -len(g[1]))
    found = {relation: Hierarchy(own, len(graph.entities)) for relation, own in groups if len(own)}
    return {relation: hierarchy for relation, hierarchy in found.items() if hierarchy.is_ordered}


def subsumptions(graph: Graph) -> list[int]:
    ids = graph.relations.ids.to_pylist()
    return [relation for relation, id_ in enumerate(ids) if _SUBSUMPTION.fullmatch(id_)]


def main_hierarchy(graph: Graph, relation: str | None = None) -> tuple[int, Hierarchy]:
    """The named relation; or else the ontology's is-a, or the largest that is ordered."""
    facts = graph.triples
    numbers = subsumptions(graph) if relation is None else [graph.relations.find(relation)]
    if numbers:
        return numbers[0], Hierarchy(facts[facts[:, 1] == numbers[0]], len(graph.entities))
    for pair in hierarchies(facts, graph).items():
        return pair
    raise InputError("No relation of this graph forms a hierarchy. Name one with --relation.")


def subtree(graph: Graph, root: int) -> Integers:
    """The root and all that lies under it, by any relation that is ordered or an is-a."""
    facts, size = graph.triples, len(graph.entities)
    is_a = facts[np.isin(facts[:, 1], subsumptions(graph))]
    up = sum(
        (h.up for h in hierarchies(facts, graph).values()),
        link_matrix(is_a[:, 0], is_a[:, 2], size),
    )
    return np.sort(breadth_first_order(up.T, root)[0]).astype(np.int64)
