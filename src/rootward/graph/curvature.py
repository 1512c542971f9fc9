"""How tree-like a relation is: the curvature estimate ξ of Gu et al., as Chami et al. use it.

For a, b, c drawn from one component, and m the midpoint of a shortest path from b to c:

    ξ = (d(a,m)² + d(b,c)²/4 − (d(a,b)² + d(a,c)²)/2) / (2·d(a,m))

It is negative in a tree, 0 on a line and positive in a cycle.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from rootward.compiling import kernel

_DRAWS = 1000
# Each draw walks its component twice. A relation with more links than this gets fewer draws.
_LINKS_FOR_ALL_DRAWS = 200_000


class Curvature(NamedTuple):
    value: float | None  # None where no draw counted
    weight: float  # Σ size³ of the components


def curvature(links: Any, seed: int = 0) -> Curvature:
    """Of a square sparse matrix, read as an undirected graph."""
    links = sparse.csr_array(links + links.T)
    component_of = connected_components(links, directed=False)[1]
    sizes, random = np.bincount(component_of), np.random.default_rng(seed)
    members, cubes = np.argsort(component_of, kind="stable"), sizes.astype(float) ** 3
    count = int(np.clip(_DRAWS * _LINKS_FOR_ALL_DRAWS // links.nnz, 30, _DRAWS))
    drawn = random.choice(len(sizes), (count, 1), p=cubes / cubes.sum())
    corners = members[
        (np.cumsum(sizes) - sizes)[drawn] + random.integers(sizes[drawn], size=(count, 3))
    ]
    values = _triangles(links.indptr.astype(np.int64), links.indices.astype(np.int32), corners)
    values = values[~np.isnan(values)]
    return Curvature(float(values.mean()) if len(values) else None, float(cubes.sum()))


@kernel
def _triangles(starts: NDArray[Any], ends: NDArray[Any], corners: NDArray[Any]) -> NDArray[Any]:
    size = len(starts) - 1
    values, queue = np.empty(len(corners)), np.empty(size, np.int32)
    distance, parent = np.empty(size, np.int32), np.empty(size, np.int32)
    visit = np.zeros(size, np.int32)  # the last search that reached each node
    for draw in range(len(corners)):
        a, b, c = corners[draw, 0], corners[draw, 1], corners[draw, 2]
        m, bc = c, 0
        for leg in range(2):  # from b until c is reached; then from a until b, c and m are
            mark, source = 2 * draw + leg + 1, a if leg else b
            queue[0], distance[source], visit[source] = source, 0, mark
            first, last = 0, 1
            while visit[b] != mark or visit[c] != mark or visit[m] != mark:
                node, first = queue[first], first + 1
                for link in range(starts[node], starts[node + 1]):
                    other = ends[link]
                    if visit[other] != mark:
                        visit[other], parent[other] = mark, node
                        distance[other] = distance[node] + 1
                        queue[last], last = other, last + 1
            if not leg:
                bc = distance[c]
                for _ in range(bc // 2):
                    m = parent[m]
        am, ab, ac = float(distance[m]), float(distance[b]), float(distance[c])
        values[draw] = (
            (am * am + bc * bc / 4 - (ab * ab + ac * ac) / 2) / (2 * am) if am else np.nan
        )
    return values
