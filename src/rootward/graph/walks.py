"""Breadth-first searches along the paths that imply a fact.

A pattern describes the paths. Each has at least one *link*, and just one unless the pattern is
transitive. *Climbs* along is-a may come before, between and after the links.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rootward.compiling import kernel
from rootward.graph.facts import Adjacency, Integers, Triples, distinct_queries, run_starts

# How a search reached an entity. Where several hold, the highest counts.
UNREACHED, BY_OWN_LINK, BY_OTHER_LINK, BY_LONGER_PATH = range(4)
# The columns of a search's queue.
_ENTITY, _LINKED, _ORIGIN, _PREVIOUS, _RELATION, _HOW = range(6)


class Pattern(NamedTuple):
    """Its links and climbs are directed relations. The last link is the pattern's own."""

    links: Sequence[int] = ()
    climbs: Sequence[int] = ()
    transitive: bool = False


class Walks:
    """Searches in one set of facts. A query is a row of (anchor, number of a pattern)."""

    def __init__(self, adjacency: Adjacency, patterns: list[Pattern]) -> None:
        self._entities = len(adjacency.first_group) - 1
        steps = [
            (relation, is_link)
            for pattern in patterns
            for is_link, relations in enumerate((pattern.climbs, pattern.links))
            for relation in relations
        ]
        self._arrays = (
            *adjacency,
            np.cumsum([0] + [len(p.links) + len(p.climbs) for p in patterns], dtype=np.int64),
            np.array(steps, np.int64).reshape(-1, 2),
            np.array([pattern.transitive for pattern in patterns]),
        )

    def how_reached(self, directed: Triples) -> NDArray[np.int8]:
        """For rows of (anchor, pattern, target), how the search reaches the target."""
        how = np.zeros(len(directed), np.int8)
        if len(directed):
            keys = directed[:, 1].astype(np.int64) * self._entities + directed[:, 0]
            order = np.argsort(keys)
            bounds = np.flatnonzero(np.append(run_starts(keys[order]), True))
            rows = np.ascontiguousarray(directed[order], np.int32)
            how[order] = _look_up(self._arrays, *self._scratch(), rows, bounds)
        return how

    def reached(self, queries: Triples, least: int) -> Triples:
        """Rows of (anchor, pattern, entity) for all that is reached as `least` or higher."""
        queries = distinct_queries(queries)
        scratch, parts = self._scratch(), [np.empty((0, 3), np.int32)]
        while len(queries):
            # A search adds at most two rows for an entity.
            rows = np.empty((2 * self._entities + 2**16, 3), np.int32)
            done, count = _list(self._arrays, *scratch, queries, least, rows)
            parts.append(rows[:count].copy())
            queries = queries[done:]
        return np.concatenate(parts)

    def path(self, anchor: int, pattern: int, target: int, least: int) -> Triples | None:
        """The directed facts of a shortest path that reaches the target in that way or higher."""
        queue, origins = self._scratch()
        queue = queue[: _search(self._arrays, queue, origins, anchor, pattern, -1)]
        ends = np.flatnonzero((queue[:, _ENTITY] == target) & (queue[:, _HOW] >= least))
        if not len(ends):
            return None
        steps, row = [], ends[0]
        while row:
            previous = queue[row, _PREVIOUS]
            steps.append((queue[previous, _ENTITY], queue[row, _RELATION], queue[row, _ENTITY]))
            row = previous
        return np.array(steps[::-1], np.int32)

    def _scratch(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """A queue, and the origins of each entity's visits. Only the pages in use cost memory."""
        queue = np.empty((3 * self._entities + 1, 6), np.int32)
        return queue, np.zeros((self._entities, 2, 2), np.int32)


@kernel
def _search(
    arrays: Any, queue: NDArray[Any], origins: NDArray[Any], anchor: int, pattern: int, only: int
) -> int:
    """Fills the queue, and returns its length. `only` is the one target of interest, or −1.

    A visit's origin is 1 + the entity that its path's first link leads to, or −1 if the path began
    with a climb. An entity is visited from up to two origins, so that a longer path to it is found
    even where its direct link lies on a cycle.
    """
    first_group, relations, offsets, neighbours, step_starts, steps, transitive = arrays
    last_step = step_starts[pattern + 1] - 1
    for column in range(6):
        queue[0, column] = 0
    queue[0, _ENTITY], origins[anchor, 0, 0] = anchor, -1
    row, size = 0, 1
    while row < size:
        entity, linked = queue[row, _ENTITY], queue[row, _LINKED]
        if size == 2 and row == 1 and entity == only and linked:
            break  # every longer path would start with the target's own link
        for step in range(step_starts[pattern], last_step + 1):
            relation, is_link = steps[step, 0], steps[step, 1]
            if is_link and linked and (entity == anchor or not transitive[pattern]):
                continue
            group, high = first_group[entity], first_group[entity + 1]
            while group < high:  # bisect, so that a hub's other relations cost nothing
                middle = (group + high) // 2
                if relations[middle] < relation:
                    group = middle + 1
                else:
                    high = middle
            if group == first_group[entity + 1] or relations[group] != relation:
                continue
            for place in range(offsets[group], offsets[group + 1]):
                other, now_linked = neighbours[place], linked | is_link
                origin = queue[row, _ORIGIN] if row else (other + 1 if is_link else -1)
                first = origins[other, now_linked, 0]
                if first == origin or first < 0 or origins[other, now_linked, 1]:
                    continue
                origins[other, now_linked, 1 if first else 0] = origin
                how = BY_LONGER_PATH
                if not now_linked or other == anchor:
                    how = UNREACHED
                elif not row:
                    how = BY_OWN_LINK if step == last_step else BY_OTHER_LINK
                queue[size, _ENTITY], queue[size, _LINKED] = other, now_linked
                queue[size, _ORIGIN], queue[size, _PREVIOUS] = origin, row
                queue[size, _RELATION], queue[size, _HOW] = relation, how
                size += 1
        row += 1
    for row in range(size):
        entity, linked = queue[row, _ENTITY], queue[row, _LINKED]
        origins[entity, linked, 0] = origins[entity, linked, 1] = 0
    return size


@kernel
def _look_up(
    arrays: Any, queue: NDArray[Any], origins: NDArray[Any], rows: Triples, bounds: Integers
) -> NDArray[np.int8]:
    """Rows bounds[i]:bounds[i + 1] share an anchor and a pattern."""
    found, how = np.zeros(len(rows), np.int8), np.zeros(len(origins), np.int8)
    for group in range(len(bounds) - 1):
        first, stop = bounds[group], bounds[group + 1]
        anchor, pattern = np.int64(rows[first, 0]), np.int64(rows[first, 1])
        only = np.int64(rows[first, 2] if stop == first + 1 else -1)
        size = _search(arrays, queue, origins, anchor, pattern, only)  # type: ignore[arg-type]
        for row in range(size):
            if queue[row, _HOW] > how[queue[row, _ENTITY]]:
                how[queue[row, _ENTITY]] = queue[row, _HOW]
        for place in range(first, stop):
            found[place] = how[rows[place, 2]]
        for row in range(size):
            how[queue[row, _ENTITY]] = UNREACHED
    return found


@kernel
def _list(
    arrays: Any,
    queue: NDArray[Any],
    origins: NDArray[Any],
    queries: Triples,
    least: int,
    rows: Triples,
) -> tuple[int, int]:
    """Fills `rows` until they may run out. Returns the numbers of queries done and of rows."""
    done, count = 0, 0
    while done < len(queries) and count + 2 * len(origins) <= len(rows):
        anchor, pattern = np.int64(queries[done, 0]), np.int64(queries[done, 1])
        size = _search(arrays, queue, origins, anchor, pattern, np.int64(-1))  # type: ignore[arg-type]
        for row in range(size):
            if queue[row, _HOW] >= least:
                rows[count, 0], rows[count, 1] = anchor, pattern
                rows[count, 2] = queue[row, _ENTITY]
                count += 1
        done += 1
    return done, count
