"""A traced row-wise formula as one kernel: gather the rows, compute, and store.

Each thread takes a tile of a few rows through all the loops of the `schedule`, so the values that
one loop keeps for another stay in the first-level cache.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor

from rootward.kernels.cpu.formulas import evaluate
from rootward.kernels.cpu.lanes import WIDTH
from rootward.kernels.cpu.native import Kernel, Thread
from rootward.kernels.cpu.schedule import ACROSS_ROWS, schedule
from rootward.kernels.cpu.values import (
    CACHE_LINE,
    Index,
    Integer,
    Matrix,
    Pointer,
    Span,
    Vector,
    fma,
    lanes_within,
    loop,
    spans,
    spread,
    zeros,
)
from rootward.kernels.interface import Lookup
from rootward.kernels.recorded.symbols import Op, Store, Symbol, in_order

_TILE_FLOATS = 512  # of the widest value
_LANES = CACHE_LINE  # of a loop over columns: two registers of AVX2, which hides some latency


class _Row(NamedTuple):
    """Where one row is in each source and target."""

    sources: dict[int, Pointer]
    targets: list[Pointer]
    is_added: list[bool]  # for each target


class Program:
    def __init__(self, stores: Sequence[Store]) -> None:
        self._loops, self._writers = schedule(stores)
        widest = max(step.width for step in self._loops)
        self._tile = min(16, max(2, _TILE_FLOATS >> (widest - 1).bit_length()))
        self._places, self._scratch = self._allocate()
        self._first_readers = {
            x: number
            for number, step in reversed(list(enumerate(self._loops)))
            for x in step.reads
            if x.op is Op.LOAD
        }
        self._sources = sorted({x.detail[0] for x in self._first_readers})
        self._kernel = Kernel(self._write)

    def __call__(
        self,
        sources: Sequence[tuple[Tensor, Tensor | None]],
        targets: Sequence[Tensor | Lookup],
        count: Tensor | None = None,
    ) -> None:
        """Compute all the rows of the first target, or only count[0] of them.

        A later target may be a lookup, to whose rows the results are added, on one thread.
        """
        pairs = [x if isinstance(x, Lookup) else (x, None) for x in targets]
        threads = min(torch.get_num_threads(), pairs[0][0].shape[0] // self._tile)
        if any(ids is not None for _, ids in pairs):
            threads = 1
        matrices = chain(*(sources[source] for source in self._sources), *pairs)
        self._kernel(count, *matrices, threads=threads, scratch=self._scratch)

    def _allocate(self) -> tuple[dict[Symbol, int], int]:
        """Each kept value's place in the scratch memory, and the size of that memory."""
        last_use = {
            x: number
            for number, step in enumerate(self._loops)
            for symbol in step.reads
            for x in ([symbol] if self._is_written(symbol, number) else symbol.inputs)
        }
        places, size, free = {}, 0, defaultdict[int, list[int]](list)
        for number in range(len(self._loops)):
            for symbol in (x for x, writer in self._writers.items() if writer == number):
                if not free[symbol.width]:
                    free[symbol.width].append(size)
                    size += -(-self._tile * _stride(symbol) // CACHE_LINE) * CACHE_LINE
                places[symbol] = free[symbol.width].pop()
            for symbol in (x for x in places if last_use[x] == number):
                free[symbol.width].append(places[symbol])
        return places, size

    def _is_written(self, symbol: Symbol, number: int) -> bool:
        """Whether the value is in the scratch memory when that loop starts."""
        return self._writers.get(symbol, number) < number

    def _write(self, thread: Thread, count: Matrix | None, *matrices: Matrix) -> None:
        pairs = list(zip(matrices[::2], matrices[1::2], strict=True))
        targets = pairs[len(self._sources) :]
        first, stop = thread.share(targets[0][0].rows if count is None else count.integer(0))

        def locate(row: Index) -> _Row:
            rows = [matrix.row(row if ids is None else ids.integer(row)) for matrix, ids in pairs]
            sources = dict(zip(self._sources, rows, strict=False))
            return _Row(sources, rows[len(sources) :], [ids is not None for _, ids in targets])

        def kept_at(row: Integer) -> dict[Symbol, Pointer]:
            return {x: thread.scratch + (row * _stride(x) + at) for x, at in self._places.items()}

        for top in loop(first, stop, self._tile):
            for number, step in enumerate(self._loops):
                if step.width == ACROSS_ROWS:
                    self._write_span(number, Span(0, self._tile), kept_at(0), {})
                    continue
                for row in loop(top, (top + self._tile).at_most(stop)):
                    ahead = locate((row + self._tile).at_most(stop - 1))
                    self._write_row(number, kept_at(row - top), locate(row), ahead)

    def _write_row(self, number: int, kept: dict[Symbol, Pointer], row: _Row, ahead: _Row) -> None:
        """One row of a loop. The same columns of the next tile are fetched in the meantime."""
        step = self._loops[number]
        totals = {symbol: zeros(_LANES) for symbol in step.sums}
        for span in spans(step.width, _LANES):
            for source, column in (x.detail for x, n in self._first_readers.items() if n == number):
                ahead.sources[source].prefetch(span.start + column)
            values = self._write_span(number, span, kept, row.sources)
            for symbol, total in totals.items():
                x, y = (values[x].summed_to(_LANES) for x in symbol.inputs)
                total.value = fma(x, y, total.value)
            for value, target, column, _ in step.stores:
                to = row.targets[target] + column
                if row.is_added[target]:
                    to[span] += values[value]
                    continue
                to[span] = values[value]
                if step.width > 1:
                    ahead.targets[target].prefetch(span.start + column)
        for symbol, total in totals.items():
            kept[symbol][Span(0, 1)] = total.value.summed_to(1)

    def _write_span(
        self, number: int, span: Span, kept: dict[Symbol, Pointer], sources: dict[int, Pointer]
    ) -> dict[Symbol, Vector]:
        step = self._loops[number]
        read = {
            x: kept[x][span] if self._is_written(x, number) else _read(x, span, kept, sources)
            for x in step.reads
        }
        values = evaluate(step.computes, read, span.lanes)
        for symbol, value in values.items():
            if self._writers.get(symbol) == number:
                kept[symbol][span] = value
        return values


def _stride(symbol: Symbol) -> int:
    """The floats from one row of a kept value to the next."""
    return 1 if symbol.width == 1 else -(-symbol.width // WIDTH) * WIDTH


def _read(
    symbol: Symbol, span: Span, kept: dict[Symbol, Pointer], sources: dict[int, Pointer]
) -> Vector:
    """Some columns of a load, or of a broadcast or a shuffle of kept values."""
    start, lanes, _ = span

    def of_input(number: int, where: Span) -> Vector:
        x = symbol.inputs[number]
        return kept[x][where] if x.width else evaluate(in_order([x]), {}, where.lanes)[x]

    match symbol.op:
        case Op.LOAD:
            source, column = symbol.detail
            return sources[source][Span(start + column, lanes)]
        case Op.EXPAND:
            return spread(of_input(0, Span(0, 1)), lanes)
        case Op.EVENS | Op.ODDS:
            both = of_input(0, Span(2 * start, 2 * lanes))
            return both.shuffled(range(symbol.op is Op.ODDS, 2 * lanes, 2))
        case Op.ZIP:
            evens, odds = (of_input(side, Span(start // 2, lanes // 2)) for side in (0, 1))
            return evens.shuffled((i // 2 + i % 2 * evens.lanes for i in range(lanes)), odds)
        case Op.SHIFT:
            start += symbol.detail
            return of_input(
                0, Span(start, lanes, lanes_within(start, lanes, symbol.inputs[0].width))
            )
    raise NotImplementedError(symbol.op)
