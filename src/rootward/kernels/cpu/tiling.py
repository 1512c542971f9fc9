"""The forward pass of every comparison: Σ over coordinates of a term, and then its link.

Each lane holds one pair, and adds up its coordinates from first to last. A pair's score therefore
has the same bits in any lane, tile and thread, and in the kernels of `pairs`. `blocks` has the
shapes.
"""

from functools import cache, partial

import torch
from torch import Tensor

from rootward.kernels.cpu.blocks import Columns, columns_of, groups_of
from rootward.kernels.cpu.formulas import apply
from rootward.kernels.cpu.lanes import WIDE, WIDTH
from rootward.kernels.cpu.linking import CandidateNumbers
from rootward.kernels.cpu.native import Kernel, Thread
from rootward.kernels.cpu.pairs import columns_in_lanes, score_pairs
from rootward.kernels.cpu.values import (
    Index,
    Matrix,
    Pointer,
    Span,
    loop,
    when,
    zeros,
)
from rootward.kernels.recorded.links import Link
from rootward.kernels.recorded.plans import Plan
from rootward.kernels.recorded.terms import Term, scaled

_PANEL = 2 * WIDTH  # the candidates of a register tile
_CHUNK = 256  # the most candidates that a thread packs at a time
_CHUNK_FLOATS = 1 << 15  # 128 kB stay in the second-level cache
_MOST_ROWS = 6  # of a register tile
_FEWEST_ROWS = 16  # for a thread; with fewer, the threads split the candidates instead


def forward(
    plan: Plan,
    queries: Tensor,
    candidates: Tensor,
    block: Tensor,
    sums: Tensor | None,
    scores: Tensor,
    adds: bool,
) -> None:
    """Write the plan's scores, or add them to what is there. `sums` are kept if they are given."""
    size, (groups, width), threads = queries.shape[0], block.shape, torch.get_num_threads()
    if not (size and width):
        return
    if width == 1 and groups == size and sums is None:
        score_pairs(plan, queries, candidates, block, scores, adds)
        return
    depth = plan.term.candidate_planes * plan.dim
    chunk = min(_CHUNK, max(1, _CHUNK_FLOATS // depth // WIDE) * WIDE)
    by_rows = size >= _FEWEST_ROWS * threads or groups >= threads
    _tile_kernel(plan.term, plan.link, adds)(
        *(queries, candidates, block, scores if sums is None else sums, scores),
        *(sums is not None, by_rows, chunk, *columns_of(plan)),
        threads=threads if by_rows else min(threads, width // _CHUNK),
        scratch=(CandidateNumbers.ROWS + 2 * _MOST_ROWS) * _CHUNK + chunk * depth,
    )


@cache
def _tile_kernel(term: Term, link: Link, adds: bool) -> Kernel:
    return Kernel(partial(_write_tiles, term, link, adds))


def _write_tiles(
    term: Term,
    link: Link,
    adds: bool,
    thread: Thread,
    queries: Matrix,
    candidates: Matrix,
    block: Matrix,
    kept_sums: Matrix,
    scores: Matrix,
    keeps_sums: Index,
    by_rows: Index,
    chunk: Index,
    *columns: Index,
) -> None:
    """A thread packs a chunk of candidates, and takes its queries through it, a few at a time."""
    at, numbers = Columns(*columns), CandidateNumbers(link, thread.scratch, _CHUNK)
    sums = thread.scratch + CandidateNumbers.ROWS * _CHUNK  # (2, _MOST_ROWS, _CHUNK)
    packed, depth = sums + 2 * _MOST_ROWS * _CHUNK, term.candidate_planes * at.dim
    # Twelve sums, or eight beside a second plane, fit AVX2's 16 registers with their operands.
    height = _MOST_ROWS if term.query_planes == 1 else 4
    first, stop = thread.share(queries.rows, by_rows > 0)
    leftmost, right = thread.share(block.width, by_rows < 1)
    for top, bottom, places in groups_of(first, stop, queries, block):
        for left in loop(leftmost, right, chunk):
            count = (right - left).at_most(chunk)
            _pack(candidates, at.candidate_planes, depth, places + left, count, packed)
            numbers.gather(candidates, at.candidate_numbers, places + left, count)
            for row in loop(top, bottom, height):
                for plane in loop(0, link.sums):
                    column = at.query_planes + plane * term.query_planes * at.dim
                    # A ragged tile repeats its last row.
                    rows = [
                        queries.row((row + i).at_most(bottom - 1)) + column for i in range(height)
                    ]
                    out, is_alone = sums + plane * _MOST_ROWS * _CHUNK, bottom - row < 2
                    with when(is_alone):
                        _sum_tiles(term, rows[:1], packed, at.dim, count, out)
                    with when(is_alone, False):
                        _sum_tiles(term, rows, packed, at.dim, count, out)
                for i in loop(row, (row + height).at_most(bottom)):
                    own = [sums + (i - row + s * _MOST_ROWS) * _CHUNK for s in range(link.sums)]
                    to = scores.row(i + 1) + (left - block.width)
                    planes = range(link.sums + link.saved)
                    saved = [kept_sums.row(s * queries.rows + i) + left for s in planes]
                    of_query = queries.row(i) + at.query_numbers
                    numbers.forward(of_query, own, to, adds, keeps_sums > 0, saved)


def _pack(
    candidates: Matrix, column: Index, depth: Index, places: Pointer, count: Index, packed: Pointer
) -> None:
    """Transpose `depth` columns of some candidates into (panels, depth, _PANEL)."""
    for j in loop(0, (count + _PANEL - 1) // _PANEL * _PANEL, WIDTH):
        chosen = (places.integer((j + lane).at_most(count - 1)) for lane in range(WIDTH))
        rows = [candidates.row(place) + column for place in chosen]
        panel = packed + (j // _PANEL * _PANEL * depth + j % _PANEL)
        for k in loop(0, depth, WIDTH):
            for i, vector in enumerate(columns_in_lanes(rows, k)):
                panel[Span((k + i) * _PANEL, WIDTH)] = vector


def _sum_tiles(
    term: Term, rows: list[Pointer], packed: Pointer, dim: Index, count: Index, sums: Pointer
) -> None:
    """The sums of a few queries with the packed candidates, a row of `_CHUNK` for each query."""

    def sum_all(has_one_scale: bool) -> None:
        for j in loop(0, count, _PANEL):
            panel, totals = packed + j * term.candidate_planes * dim, [zeros(_PANEL) for _ in rows]
            for k in loop(0, dim):
                second = k + (term.candidate_planes - 1) * dim
                t = panel[Span(k * _PANEL, _PANEL)], panel[Span(second * _PANEL, _PANEL)]
                add = term.add
                if has_one_scale and term.unscaled:
                    add, t = term.unscaled.add, apply(scaled, [rows[0].number(k + dim)] * 2, t)
                for row, total in zip(rows, totals, strict=True):
                    q = row.number(k), row.number(k + (term.query_planes - 1) * dim)
                    total.value = apply(add, total.value, q, t)
            for i, total in enumerate(totals):
                sums[Span(i * _CHUNK + j, _PANEL)] = total.value

    if term.unscaled is None or len(rows) == 1:
        sum_all(has_one_scale=False)
        return
    # Queries of one relation have one scale, which is then applied once for all of them.
    gaps = zeros()
    for k in loop(dim, 2 * dim, WIDTH):
        scale, *others = (row[Span(k, WIDTH)] for row in rows)
        gaps.value += sum(abs(other - scale) for other in others)
    differ = gaps.value.differs_from(0.0)
    for has_one_scale in (True, False):
        with when(differ, not has_one_scale):
            sum_all(has_one_scale)
