"""The kernel that compares the `Bounds` of every pair with each query's target score.

It counts the candidates that are surely above the target, and lists those that are undecided. No
score is stored. A thread takes all its queries through a chunk of candidates that fits its cache.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from rootward.kernels.cpu import bounds, integers
from rootward.kernels.cpu.bounds import CANDIDATE, HIGHEST_BIAS, LOWEST_BIAS, QUERY, TARGET, Bounds
from rootward.kernels.cpu.formulas import evaluate
from rootward.kernels.cpu.lanes import WIDE, WIDTH
from rootward.kernels.cpu.native import Kernel, Thread
from rootward.kernels.cpu.program import Program
from rootward.kernels.cpu.values import (
    Index,
    Matrix,
    Pointer,
    Span,
    Variable,
    Vector,
    loop,
    loop_while,
    spread,
    when,
    zeros,
)
from rootward.kernels.interface import Known
from rootward.kernels.recorded.symbols import Op, Store, Symbol, constant, in_order, load

_ROWS = 6  # the queries of a tile, which is a multiple of every term's rows
_CHUNK = 128  # the most candidates in a chunk
_CHUNK_INTEGERS = 1 << 17  # 256 kB stay in the second-level cache
_ROUND = 1.5 * 2**23  # adding it leaves round(x) in a float's lowest bits


class PackedQueries(NamedTuple):
    """Integers are stored two to a float32."""

    integers: Tensor  # (distinct queries, ·), padded to whole tiles
    rows: Tensor  # for each query, its row there
    versions: Tensor  # (tiles, sums): rises where a sum's integers differ from the last tile's
    numbers: Tensor  # (·, queries), padded


class PackedCandidates(NamedTuple):
    panels: Tensor  # (candidates / WIDTH, ·, WIDTH), padded to whole chunks
    order: Tensor  # the row of the encoded matrix that each one came from
    numbers: Tensor  # (·, candidates), padded; the first is the bias


class Undecided(NamedTuple):
    """Query i's candidates are rows[i, :widths[i]], unless there were too many to list."""

    rows: Tensor
    widths: Tensor


def _append(listed: Matrix, widths: Matrix, query: Index, candidate: Index) -> None:
    width = widths.integer(query)
    listed.row(query).set_integer(width.at_most(listed.width - 1), candidate)
    widths.set_integer(query, width + 1)


def list_known(known: Known, first: int, stop: int, undecided: Undecided) -> None:
    """Adds the known answers below `stop`, counted from `first`, and moves `known.start` on."""
    _list_known(*known, first, stop, *undecided, threads=1)


@Kernel
def _list_known(
    thread: Thread,
    answers: Matrix,
    starts: Matrix,
    stops: Matrix,
    first: Index,
    stop: Index,
    listed: Matrix,
    widths: Matrix,
) -> None:
    for i in loop(0, widths.rows):
        start, end = Variable(starts.integer(i)), Variable(stops.integer(i))
        for place in loop_while(start, lambda place, end=end: place < end.value):  # type: ignore[misc]
            is_inside = answers.integer(place) < stop
            with when(is_inside):
                _append(listed, widths, i, answers.integer(place) - first)
                start.value = place + 1
            with when(is_inside, False):
                end.value = place
        starts.set_integer(i, start.value)


class _Formula:
    """Symbols that the kernel computes in one place. `is_input` picks those that it is given."""

    def __init__(self, outputs: Sequence[Symbol], is_input: Callable[[Symbol], bool]) -> None:
        self.outputs, self.inputs, self._steps = outputs, list[Symbol](), list[Symbol]()
        needed = set(outputs)
        for symbol in (x for x in reversed(in_order(outputs)) if x in needed):
            if symbol.width and (symbol.op is Op.LOAD or is_input(symbol)):
                self.inputs.append(symbol)
            else:
                self._steps.insert(0, symbol)
                needed.update(symbol.inputs)

    def __call__(self, read: Callable[[Symbol], Vector], lanes: int) -> list[Vector]:
        values = evaluate(self._steps, {x: spread(read(x), lanes) for x in self.inputs}, lanes)
        return [values[x] for x in self.outputs]


def _reads_only(symbol: Symbol, source: int, besides: Symbol | None = None) -> bool:
    loads = (x for x in in_order([symbol]) if x.op is Op.LOAD and x is not besides)
    return all(x.detail[0] == source for x in loads)


class ScreeningKernel:
    """Each part of the bounds is computed as seldom as what it depends on allows."""

    def __init__(self, of: Bounds, bias_column: int) -> None:
        self._sums, self._shared = of.sums, of.shared

        def is_of_query(symbol: Symbol) -> bool:
            return _reads_only(symbol, QUERY)

        def is_of_chunk(symbol: Symbol) -> bool:
            return _reads_only(symbol, CANDIDATE, of.shared) and not is_of_query(symbol)

        self._of_pair = _Formula((of.low, of.high), lambda x: is_of_query(x) or is_of_chunk(x))
        self._limits = _Formula((of.floor, of.ceiling), is_of_query)
        self._of_chunk = _Formula(
            list(filter(is_of_chunk, self._of_pair.inputs)),
            lambda x: _reads_only(x, CANDIDATE),
        )
        inputs = [x for f in (self._of_pair, self._limits, self._of_chunk) for x in f.inputs]
        self._of_query = list(dict.fromkeys([of.shared, *filter(is_of_query, inputs)]))
        self._of_candidate = [load(CANDIDATE, 1, bias_column)]
        self._of_candidate += [x for x in self._of_chunk.inputs if not is_of_query(x)]
        self._sorts_by_bias = LOWEST_BIAS in self._limits.inputs
        widths = (integers.padded_width(s.term, s.query.width) for s in of.sums)
        self._starts = list(accumulate(widths, initial=0))  # of each sum's integers
        self._chunk = min(_CHUNK, max(1, _CHUNK_INTEGERS // self._starts[-1] // WIDE) * WIDE)
        self._round_queries = self._program([s.query for s in of.sums], self._of_query)
        self._round_candidates = self._program([s.candidate for s in of.sums], self._of_candidate)
        self._kernel = Kernel(self._write)

    def _program(self, vectors: list[Symbol], numbers: list[Symbol]) -> Program:
        stores = [Store(number, 1, column, 1) for column, number in enumerate(numbers)]
        for vector, start, stop in zip(vectors, self._starts, self._starts[1:], strict=False):
            stores.append(Store(vector + _ROUND, 0, start, vector.width))
            stores.append(Store(constant(0), 0, start + vector.width, stop - start - vector.width))
        return Program([store for store in stores if store.width])

    def _rounded(
        self, program: Program, encoded: Tensor, rows: Tensor, numbers: int
    ) -> tuple[Tensor, Tensor]:
        """For these rows, their integers (rows, ·) in pairs, and their numbers (·, rows)."""
        targets = torch.empty(len(rows), self._starts[-1]), torch.empty(len(rows), numbers)
        program([(encoded, rows)] * 2, targets)  # as the source QUERY or CANDIDATE
        shorts = targets[0].view(torch.int32).to(torch.int16)
        return shorts.view(torch.int32), targets[1].T.contiguous()

    def pack_queries(self, encoded: Tensor) -> PackedQueries:
        """Neighbours with the same integers share their sums."""
        every = torch.arange(len(encoded))
        pairs, numbers = self._rounded(self._round_queries, encoded, every, len(self._of_query))
        all_pairs = pairs.numpy()
        is_new = np.append(True, (all_pairs[1:] != all_pairs[:-1]).any(1))
        firsts = np.flatnonzero(is_new)
        distinct = all_pairs[np.pad(firsts, (0, -len(firsts) % _ROWS), "edge")]
        tiles = distinct.reshape(-1, _ROWS, distinct.shape[1])
        differs = (tiles != np.roll(tiles, 1, 0)).any(1)
        changes = np.logical_or.reduceat(differs, np.array(self._starts[:-1]) // 2, 1)
        parts = distinct.view(np.float32), is_new.cumsum() - 1, changes.cumsum(0)
        integer_pairs, rows, versions = map(torch.from_numpy, parts)
        return PackedQueries(integer_pairs, rows, versions, pad(numbers, (0, WIDTH)))

    def pack_candidates(self, encoded: Tensor) -> PackedCandidates:
        biases = encoded[:, self._of_candidate[0].detail[1]].numpy()
        order = np.argsort(biases) if self._sorts_by_bias else np.arange(len(biases))
        rows = torch.from_numpy(np.pad(order, (0, -len(order) % self._chunk), "edge"))
        count = len(self._of_candidate)
        pairs, numbers = self._rounded(self._round_candidates, encoded, rows, count)
        panels = pairs.view(-1, WIDTH, pairs.shape[1]).transpose(1, 2).contiguous()
        return PackedCandidates(panels.view(torch.float32), rows[: len(order)], numbers)

    def __call__(
        self,
        queries: PackedQueries,
        targets: Tensor,
        candidates: PackedCandidates,
        above: Tensor | None,
        undecided: Undecided,
    ) -> None:
        """Adds to the counts `above`, and to the lists. Without counts, it lists those too."""
        rows = len(self._sums) * _ROWS + len(self._of_chunk.outputs)
        self._kernel(
            *(*queries, pad(targets, (0, WIDTH)), *candidates, above, *undecided),
            threads=min(torch.get_num_threads(), len(targets) // _ROWS),
            scratch=rows * self._chunk + 2 * queries.numbers.shape[1],
        )

    def _write(
        self,
        thread: Thread,
        query_integers: Matrix,
        query_rows: Matrix,
        versions: Matrix,
        of_queries: Matrix,
        targets: Matrix,
        panels: Matrix,
        order: Matrix,
        of_candidates: Matrix,
        above: Matrix | None,
        listed: Matrix,
        widths: Matrix,
    ) -> None:
        chunk, (first, stop) = self._chunk, thread.share(query_rows.rows)
        sums = [thread.scratch + s * _ROWS * chunk for s in range(len(self._sums))]
        after_sums = sums[-1] + _ROWS * chunk
        kept = {x: after_sums + row * chunk for row, x in enumerate(self._of_chunk.outputs)}
        floors = after_sums + len(kept) * chunk
        ceilings = floors + of_queries.width
        by_query = {x: of_queries.row(row) for row, x in enumerate(self._of_query)}
        by_query[TARGET] = targets

        def find_limits(biases: Pointer) -> None:
            ends = {LOWEST_BIAS: biases.number(0), HIGHEST_BIAS: biases.number(chunk - 1)}
            for i in loop(first, stop, WIDTH):
                span = Span(i, WIDTH)
                given = ends | {x: row[span] for x, row in by_query.items()}
                floors[span], ceilings[span] = self._limits(given.__getitem__, WIDTH)

        def keep_for_chunk(left: Index, shared: Vector) -> None:
            for j in loop(0, chunk, WIDE):
                rows = enumerate(self._of_candidate)
                given = {x: of_candidates.row(row)[Span(left + j, WIDE)] for row, x in rows}
                values = self._of_chunk((given | {self._shared: shared}).__getitem__, WIDE)
                for row, value in zip(kept.values(), values, strict=True):
                    row[Span(j, WIDE)] = value

        def decide(i: Index, row_in_tile: Index, left: Index, count: Index) -> None:
            numbers = {x: spread(row.number(i), WIDE) for x, row in by_query.items()}
            floor, ceiling = (spread(row.number(i), WIDE) for row in (floors, ceilings))
            rows = {load(bounds.SUMS, 1, s): x + row_in_tile * chunk for s, x in enumerate(sums)}
            for j in loop(0, count, WIDE):
                given = numbers | {x: row[Span(j, WIDE)] for x, row in (rows | kept).items()}
                low, high = self._of_pair(given.__getitem__, WIDE)
                below = high.lanes_below(floor)
                with when(below < (1 << WIDE) - 1):
                    open_lanes = (below ^ -1) & (Index("1") << (count - j).at_most(WIDE)) - 1
                    if above is not None:
                        higher = ceiling.lanes_below(low) & open_lanes
                        above.set_integer(i, above.integer(i) + higher.count_ones())
                        open_lanes ^= higher
                    for lanes in loop_while(rest := Variable(open_lanes), lambda x: x > 0):
                        _append(listed, widths, i, order.integer(left + j + lanes.lowest_one()))
                        rest.value = lanes & (lanes - 1)

        for left in loop(0, order.rows, chunk):
            count = (order.rows - left).at_most(chunk)
            find_limits(of_candidates + left)
            summed = [Variable(Index("-1")) for _ in sums]  # the versions that are in `sums`
            kept_for = Variable(spread(float("nan"), 1))
            for i in loop(first, stop):
                row = query_rows.integer(i)
                for s, version in enumerate(summed):
                    wanted = versions.row(row // _ROWS).integer(s)
                    with when(wanted > version.value):
                        version.value, tile = wanted, query_integers.row(row // _ROWS * _ROWS)
                        self._sum(s, tile, panels + left * (self._starts[-1] // 2), count, sums[s])
                shared = by_query[self._shared].number(i)
                with when(shared.differs_from(kept_for.value)):
                    kept_for.value = shared
                    keep_for_chunk(left, shared)
                decide(i, row % _ROWS, left, count)

    def _sum(self, number: int, tile: Pointer, panels: Pointer, count: Index, out: Pointer) -> None:
        """One integer sum of a tile of queries with a chunk, as floats (_ROWS, chunk)."""
        term, depth = self._sums[number].term, self._starts[-1] // 2
        start, stop = self._starts[number] // 2, self._starts[number + 1] // 2

        def candidates(j: Index, k: Index, lanes: int) -> Vector:
            """Column k of that many candidates from j on, which may span several panels."""
            if lanes == WIDTH:
                return panels[Span(j * depth + k * WIDTH, WIDTH)]
            left, right = (candidates(j + half, k, lanes // 2) for half in (0, lanes // 2))
            return left.shuffled(range(lanes), right)

        for j in loop(0, count, term.lanes):
            for top in loop(0, _ROWS, term.rows):
                totals = [zeros(term.lanes) for _ in range(term.rows)]
                for k in loop(start, stop, term.steps):
                    steps = [k + step for step in range(term.steps)]
                    t = [candidates(j, step, term.lanes) for step in steps]
                    for row, total in enumerate(totals):
                        query = tile + (top + row) * depth
                        q = [spread(query.number(step), term.lanes) for step in steps]
                        total.value = term.add(total.value, q, t)
                for row, total in enumerate(totals):
                    span = Span((top + row) * self._chunk + j, term.lanes)
                    out[span] = integers.to_float(total.value)
