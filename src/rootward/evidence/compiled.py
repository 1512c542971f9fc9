"""What the sources' Numba kernels share: threads, searches, and a tally of the entities reached.

A kernel takes (first, last, …) and works on that range of queries. It allocates nothing: the
caller gives it scratch arrays. That, and plain threads in place of `prange`, keep compiling short.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, cast

import numba
import numpy as np
import torch
from numpy.typing import NDArray

from rootward import compiling
from rootward.compiling import Function
from rootward.evidence.arrays import NONE, Array, Candidates, Features, Queries
from rootward.graph import directed
from rootward.graph.facts import Adjacency, FactIndex

_DIGEST = compiling.source_digest(
    "evidence/compiled.py", "evidence/walk.py", "graph/directed.py", "kernels/cpu/lanes.py"
)
_FEWEST_FOR_A_THREAD = 16


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    return compiling.kernel(function, digest=_DIGEST, _nrt=False)


def subroutine(function: Function, **options: Any) -> Function:
    """Compile a function that only kernels call."""
    flags = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True} | options
    return cast(Function, numba.njit(error_model="numpy", **flags)(function))


# Numba compiles a subroutine anew for each type of argument, so every number is passed as this one.
int64: Callable[[Any], int] = cast(Any, np.int64)
reverse = subroutine(directed.reverse)


def in_threads(work: Callable[[int, int], Any], count: int) -> list[Any]:
    """The results of work(first, last) on ranges that cover range(count), in their order."""
    threads = min(torch.get_num_threads(), count // _FEWEST_FOR_A_THREAD)
    if threads < 2:
        return [work(0, count)]
    # Queries differ in cost, so there are more ranges than threads.
    bounds = np.linspace(0, count, 3 * threads + 1, dtype=int).tolist()
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, bounds, bounds[1:]))


@subroutine
def bisect(ordered: Array, low: int, high: int, value: int) -> int:
    """The first place from `low` to `high` that is not below the value."""
    while low < high:
        middle = (low + high) >> 1
        if ordered[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@subroutine
def find_group(links: Adjacency, entity: int, relation: int) -> int:
    """The group of the entity's links by a directed relation, or NONE."""
    stop = links.first_group[entity + 1]
    group = bisect(links.relations, links.first_group[entity], stop, int64(relation))
    return group if group < stop and links.relations[group] == relation else NONE


@subroutine
def stride(count: int, most: int) -> int:
    """The step that takes at most `most` of `count` items, evenly spread."""
    return max(1, (count + most - 1) // most)


def logarithms(values: Features, scales: Array) -> Features:
    """log(1 + scale · value) of the first columns, which spreads out small shares and counts."""
    scaled: Features = values[..., : len(scales)] * scales
    return np.log1p(scaled, out=scaled)


class Tally(NamedTuple):
    """A sparse accumulator: a row of numbers for each entity that a query reaches.

    It lets one kernel both propose and measure. To propose, it takes in every entity, and returns
    those with the highest first number. To measure, it takes in only the query's candidates, and
    returns their rows.
    """

    proposes: bool
    queries: Queries
    candidates: Candidates
    results: Features  # to propose, one number for each candidate
    excluded: tuple[Array, Array, Array]  # query q never proposes answers[start[q]:stop[q]]
    # Scratch, one for each thread:
    rows: Array  # for each entity of the graph, 1 + its row of `values`; or 0
    entities: Array  # the entity of each row
    values: Array
    size: Array  # (1,): the rows in use


@subroutine
def open_tally(tally: Tally, query: int) -> None:
    tally.size[0] = 0 if tally.proposes else tally.candidates.shape[1]
    for row in range(tally.size[0]):
        tally.entities[row] = entity = tally.candidates[query, row]
        if entity != NONE:
            tally.rows[entity] = row + 1


def _row_of(tally: Tally, entity: int) -> int:
    """The entity's row of `values`, or NONE where the tally does not admit it."""
    row: int = tally.rows[entity] - 1
    if row == NONE and tally.proposes and tally.size[0] < len(tally.entities):
        row = tally.size[0]
        tally.size[0] = tally.rows[entity] = row + 1
        tally.entities[row] = entity
    return row


row_of = subroutine(_row_of, forceinline=True)


@subroutine
def close_tally(tally: Tally, query: int) -> None:
    """Write the query's results, and clear the scratch."""
    best, results, values = tally.candidates, tally.results, tally.values
    answers, starts, stops = tally.excluded
    last, stop = best.shape[1] - 1, stops[query]
    for row in range(tally.size[0]):
        entity, value = tally.entities[row], values[row, 0]
        if entity == NONE:
            continue
        if tally.proposes and value > results[query, last, 0]:
            found = bisect(answers, starts[query], stop, int64(entity))
            if found == stop or answers[found] != entity:
                at = last
                while at > 0 and results[query, at - 1, 0] < value:
                    best[query, at] = best[query, at - 1]
                    results[query, at, 0] = results[query, at - 1, 0]
                    at -= 1
                best[query, at], results[query, at, 0] = entity, value
        tally.rows[entity] = 0
        for column in range(values.shape[1]):
            if not tally.proposes:
                results[query, row, column] = values[row, column]
            values[row, column] = 0


def _spans(excluded: FactIndex | None, queries: Queries) -> tuple[Array, Array, Array]:
    if excluded is None:
        return np.zeros(1, np.int32), (empty := np.zeros(len(queries), np.int64)), empty
    return excluded.among(queries, None)


class Tallied(NamedTuple):
    """Runs `work(first, last, tally)`, which fills `columns` numbers for each entity reached."""

    work: Callable[[int, int, Tally], None]
    entities: int
    columns: int

    def propose(
        self, queries: Queries, excluded: FactIndex | None, count: int, most_reached: int
    ) -> tuple[Candidates, NDArray[np.float32]]:
        """Up to `count` entities whose first number is highest and positive, and those numbers."""
        best = np.full((len(queries), count), NONE, np.int32)
        results = np.zeros((*best.shape, 1), np.float32)
        self._run(True, queries, best, results, _spans(excluded, queries), rows=most_reached)
        return best, results[..., 0]

    def measure(self, queries: Queries, candidates: Candidates) -> Features:
        results = np.zeros((*candidates.shape, self.columns), np.float32)
        excluded = _spans(None, queries)
        self._run(False, queries, candidates, results, excluded, rows=candidates.shape[1])
        return results

    def _run(self, *request: Any, rows: int) -> None:
        def work(first: int, last: int) -> None:
            scratch = (
                np.zeros(self.entities, np.int32),
                np.empty(rows, np.int32),
                np.zeros((rows, self.columns), np.float32),
                np.zeros(1, np.int64),
            )
            self.work(first, last, Tally._make((*request, *scratch)))

        in_threads(work, len(request[1]))
