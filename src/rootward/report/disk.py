"""Where entities go on a disk. The radius is learned; the angle only spreads the hierarchy out."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse.csgraph import breadth_first_order

from rootward.errors import InputError
from rootward.graph.facts import Integers
from rootward.graph.graph import Graph
from rootward.graph.hierarchy import Hierarchy
from rootward.models.embedding import Embedding
from rootward.models.hyperbolic import HyperbolicModel


class Tree(NamedTuple):
    entities: Integers  # breadth first
    parents: Integers  # places among those; −1 for the root
    size: int  # before it was cut


def on_disk(embedding: Embedding, distances: NDArray[np.floating]) -> NDArray[np.float64]:
    """The radius for a distance from the centre: on the Poincaré disk, tanh(√c·d/2)/√c."""
    if not isinstance(embedding.model, HyperbolicModel):
        return np.asarray(distances, float)
    rows = {name: embedding.weights[name].mean(0) for name in embedding.columns["direction"]}
    root_c = float(embedding.model.root_c(rows))
    return np.asarray(np.tanh(root_c * distances / 2) / root_c, float)


def spread_angles(parents: Integers) -> NDArray[np.float64]:
    """Each entity takes the middle of a sector, which its children share by their leaves."""
    children: list[list[int]] = [[] for _ in range(len(parents) + 1)]  # the last has the roots
    for child, parent in enumerate(parents.tolist()):
        children[parent].append(child)
    order = [-1]
    for entity in order:
        order += children[entity]
    leaves, start = np.zeros(len(children)), np.zeros(len(children))
    for entity in reversed(order):
        leaves[entity] = leaves[children[entity]].sum() or 1
    for entity in order:
        widths = leaves[children[entity]]
        start[children[entity]] = start[entity] + np.cumsum(widths) - widths
    return np.asarray(math.tau * (start + leaves / 2)[:-1] / leaves[-1])


def projected_angles(embedding: Embedding, entities: Integers) -> NDArray[np.float64]:
    """Without a hierarchy: from the two main directions of the vectors."""
    vectors = embedding.model.candidates(embedding.weights).vectors[0][embedding.ids(entities)]
    directions = torch.nn.functional.normalize(vectors).cpu()
    directions = torch.nn.functional.pad(directions - directions.mean(0), (0, 1))
    x, y = (directions @ torch.linalg.eigh(directions.T @ directions)[1][:, -2:]).T
    return np.asarray(torch.atan2(x, y), float)


def tree_under(graph: Graph, hierarchy: Hierarchy, root: str | None, most: int) -> Tree:
    """The top of a subtree. Without a root, of one that about fills `most`."""
    down = hierarchy.up.T.tocsr()
    start = _showy_root(hierarchy, most) if root is None else graph.entities.find(root)
    order, parents = breadth_first_order(down, start)
    if len(order) == 1:
        raise InputError(
            f"Nothing lies under {root!r} by this relation. Name another with --relation."
        )
    place = np.full(len(graph.entities), -1)
    place[order] = np.arange(len(order))
    return Tree(
        order[:most].astype(np.int64), np.append(-1, place[parents[order[1:most]]]), len(order)
    )


def parents_of(hierarchy: Hierarchy) -> Integers:
    """For each entity, a parent that is nearest to a root; or −1."""
    children, parents = hierarchy.nodes[hierarchy.children], hierarchy.nodes[hierarchy.parents]
    nearest = hierarchy.depths[parents] + 1 == hierarchy.depths[children]
    chosen = np.full(hierarchy.size, -1)
    chosen[children[nearest]] = parents[nearest]
    return chosen


def _showy_root(hierarchy: Hierarchy, most: int) -> int:
    parents, sizes = parents_of(hierarchy), np.ones(hierarchy.size)
    for depth in range(hierarchy.depth, 0, -1):
        level = np.flatnonzero(hierarchy.depths == depth)
        np.add.at(sizes, parents[level], sizes[level])
    has_children = np.unique(hierarchy.nodes[hierarchy.parents])
    return int(has_children[np.abs(np.log(sizes[has_children] / (0.8 * most))).argmin()])
