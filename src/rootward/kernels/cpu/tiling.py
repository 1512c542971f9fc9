"""The forward pass of every comparison: Σ over coordinates of a term, and then its link.

    queries (B, ·)    candidates (R, ·)    block (G, N)    sums (1 or 2, B, N)
    scores (B, ·), of which the last N columns

Each lane holds one pair, and adds up its coordinates from first to last. A pair's score therefore
has the same bits in any lane, tile and thread, and in all three kernels of this file.
"""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import torch
from torch import Tensor

from rootward.kernels.cpu import linking
from rootward.kernels.cpu.formulas import apply
from rootward.kernels.cpu.lanes import WIDE, WIDTH
from rootward.kernels.cpu.linking import CandidateNumbers
from rootward.kernels.cpu.native import Kernel, Thread
from rootward.kernels.cpu.values import (
    Index,
    Matrix,
    Pointer,
    Span,
    Vector,
    lanes_within,
    loop,
    transposed,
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


class Columns(NamedTuple):
    """A plan's columns, as a kernel's arguments. Planes of `dim` numbers follow each other."""

    dim: Index
    query_planes: Index
    query_numbers: Index
    candidate_planes: Index
    candidate_numbers: Index


def columns_of(plan: Plan) -> tuple[int, ...]:
    of_queries = plan.query_planes[0], plan.query_numbers
    return plan.dim, *of_queries, plan.candidate_planes, plan.candidate_numbers


def groups_of(
    first: Index, stop: Index, queries: Matrix, block: Matrix
) -> Iterator[tuple[Index, Index, Pointer]]:
    """Loops over the groups that some queries are in: (first query, stop, the block's row)."""
    size = queries.rows // block.rows
    for group in loop(first // size, (stop + size - 1) // size):
        yield (group * size).at_least(first), ((group + 1) * size).at_most(stop), block.row(group)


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
        kernel = _pair_kernel(plan.term, plan.link, adds)
        threads = min(threads, size // _FEWEST_ROWS)
        kernel(queries, candidates, block, scores, *columns_of(plan), threads=threads)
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


def score_lists(
    plans: list[Plan],
    queries: Tensor,
    candidates: Tensor,
    block: Tensor,
    widths: Tensor,
    scores: Tensor,
) -> None:
    """Where query i has the candidates block[i, :widths[i]]. N must be a multiple of WIDTH."""
    threads = min(torch.get_num_threads(), len(queries) // _FEWEST_ROWS)
    for number, plan in enumerate(plans):
        kernel = _list_kernel(plan.term, plan.link, number > 0)
        kernel(queries, candidates, block, widths, scores, *columns_of(plan), threads=threads)


@cache
def _list_kernel(term: Term, link: Link, adds: bool) -> Kernel:
    return Kernel(partial(_write_lists, term, link, adds))


@cache
def _tile_kernel(term: Term, link: Link, adds: bool) -> Kernel:
    return Kernel(partial(_write_tiles, term, link, adds))


@cache
def _pair_kernel(term: Term, link: Link, adds: bool) -> Kernel:
    return Kernel(partial(_write_pairs, term, link, adds))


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
            for i, vector in enumerate(_columns(rows, k)):
                panel[Span((k + i) * _PANEL, WIDTH)] = vector


def _columns(rows: list[Pointer], first: Index) -> list[Vector]:
    """WIDTH columns of WIDTH rows, each with the rows in its lanes. A lone row is in every lane."""
    if len(rows) == 1:
        return [rows[0].number(first + column) for column in range(WIDTH)]
    return transposed([row[Span(first, WIDTH)] for row in rows])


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


def _write_pairs(
    term: Term,
    link: Link,
    adds: bool,
    thread: Thread,
    queries: Matrix,
    candidates: Matrix,
    block: Matrix,
    scores: Matrix,
    *columns: Index,
) -> None:
    """Where each query has one candidate, both sides are transposed into the lanes."""
    at, (first, stop) = Columns(*columns), thread.share(queries.rows)
    for top in loop(first, stop, WIDTH):
        chosen = [(top + lane).at_most(stop - 1) for lane in range(WIDTH)]
        of_queries = [queries.row(row) for row in chosen]
        of_candidates = [candidates.row(block.integer(row)) for row in chosen]
        span = Span(top, WIDTH, lanes_within(0, WIDTH, (stop - top).at_most(WIDTH)))
        earlier = scores[span] if adds else None
        scores[span] = _score_lanes(term, link, at, of_queries, of_candidates, earlier)


def _write_lists(
    term: Term,
    link: Link,
    adds: bool,
    thread: Thread,
    queries: Matrix,
    candidates: Matrix,
    block: Matrix,
    widths: Matrix,
    scores: Matrix,
    *columns: Index,
) -> None:
    """Where each query has a few candidates of its own, they are transposed as they are read."""
    for i in loop(*thread.share(queries.rows)):
        width, own = widths.integer(i), scores.row(i)
        for j in loop(0, width, WIDTH):
            places = (block.row(i).integer((j + lane).at_most(width - 1)) for lane in range(WIDTH))
            rows, span = [candidates.row(place) for place in places], Span(j, WIDTH)
            earlier = own[span] if adds else None
            own[span] = _score_lanes(term, link, Columns(*columns), [queries.row(i)], rows, earlier)


def _score_lanes(
    term: Term,
    link: Link,
    at: Columns,
    of_queries: list[Pointer],
    of_candidates: list[Pointer],
    earlier: Vector | None,
) -> Vector:
    """The scores of WIDTH pairs of rows, added to those of the `earlier` terms."""

    def planes(rows: list[Pointer], column: Index, count: int) -> list[tuple[Vector, Vector]]:
        read = [_columns(rows, column + plane * at.dim) for plane in range(count)]
        return list(zip(read[0], read[-1], strict=True))

    totals = [zeros() for _ in range(link.sums)]
    for k in loop(0, at.dim, WIDTH):
        ts = planes(of_candidates, at.candidate_planes + k, term.candidate_planes)
        for s, total in enumerate(totals):
            column = at.query_planes + s * term.query_planes * at.dim + k
            for q, t in zip(planes(of_queries, column, term.query_planes), ts, strict=True):
                total.value = apply(term.add, total.value, q, t)
    query = _columns(of_queries, at.query_numbers)
    bias, norm, *_ = _columns(of_candidates, at.candidate_numbers)
    of_norm = linking.of_norms(query[linking.ROOT_C], norm)
    return linking.score(link, [total.value for total in totals], query, earlier or bias, of_norm)
