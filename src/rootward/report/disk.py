"""Entities on a disk: the learned radius, and an angle from the two main directions."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse.csgraph import breadth_first_order

from rootward.completion.entities import learned_levels
from rootward.errors import InputError
from rootward.graph.facts import Integers
from rootward.graph.graph import Graph
from rootward.graph.hierarchy import Hierarchy
from rootward.models.hyperbolic import HyperbolicModel
from rootward.models.polar import HAKE
from rootward.storage.trained import Trained


class Tree(NamedTuple):
    entities: Integers  # breadth first
    parents: Integers  # places among those; −1 for the root
    size: int  # before it was cut


def radii(trained: Trained, relation: int | None) -> tuple[NDArray[np.float64], str]:
    """Each entity's distance from the centre, and what it means."""
    embedding, levels = trained.embedding, learned_levels(trained.embedding).astype(float)
    if not isinstance(embedding.model, HyperbolicModel):
        return np.tanh(levels / np.median(levels)), "tanh of the learned level over its median"
    weights = {
        name: rows
        for name, rows in embedding.weights.items()
        if name in embedding.columns["direction"]
    }
    root_c = embedding.model.root_c(weights)[:, 0].cpu().numpy()
    chosen = float(np.median(root_c) if relation is None else root_c[2 * relation])
    return np.tanh(chosen * levels), f"the radius on the Poincaré ball, at c = {chosen**2:.2f}"


def angles(trained: Trained, entities: Integers) -> NDArray[np.float64]:
    embedding = trained.embedding
    rows = {
        name: embedding.weights[name][embedding.ids(entities)]
        for name in embedding.columns["entity"]
    }
    vectors = embedding.model.candidates(rows).vectors[-1]
    if isinstance(embedding.model, HAKE) and "phase" in embedding.model.parts:
        vectors = torch.cat((vectors.cos(), vectors.sin()), 1)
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
