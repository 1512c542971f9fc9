"""The forward pass where queries share no candidates, so that nothing is gained by packing them.

The scores have the same bits as those of `tiling`. `blocks` has the shapes.
"""

from functools import cache, partial

import torch
from torch import Tensor

from rootward.kernels.cpu import linking
from rootward.kernels.cpu.blocks import Columns, columns_of
from rootward.kernels.cpu.formulas import apply
from rootward.kernels.cpu.lanes import WIDTH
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
    zeros,
)
from rootward.kernels.recorded.links import Link
from rootward.kernels.recorded.plans import Plan
from rootward.kernels.recorded.terms import Term

_FEWEST_ROWS = 16  # for a thread


def score_pairs(
    plan: Plan, queries: Tensor, candidates: Tensor, block: Tensor, scores: Tensor, adds: bool
) -> None:
    """Where query i has the one candidate block[i, 0]."""
    kernel = _pair_kernel(plan.term, plan.link, adds)
    kernel(queries, candidates, block, scores, *columns_of(plan), threads=_threads(queries))


def score_lists(
    plans: list[Plan],
    queries: Tensor,
    candidates: Tensor,
    block: Tensor,
    widths: Tensor,
    scores: Tensor,
) -> None:
    """Where query i has the candidates block[i, :widths[i]]. N must be a multiple of WIDTH."""
    threads = _threads(queries)
    for number, plan in enumerate(plans):
        kernel = _list_kernel(plan.term, plan.link, number > 0)
        kernel(queries, candidates, block, widths, scores, *columns_of(plan), threads=threads)


@cache
def _list_kernel(term: Term, link: Link, adds: bool) -> Kernel:
    return Kernel(partial(_write_lists, term, link, adds))


@cache
def _pair_kernel(term: Term, link: Link, adds: bool) -> Kernel:
    return Kernel(partial(_write_pairs, term, link, adds))


def _threads(queries: Tensor) -> int:
    return min(torch.get_num_threads(), queries.shape[0] // _FEWEST_ROWS)


def columns_in_lanes(rows: list[Pointer], first: Index) -> list[Vector]:
    """WIDTH columns of WIDTH rows, each with the rows in its lanes. A lone row is in every lane."""
    if len(rows) == 1:
        return [rows[0].number(first + column) for column in range(WIDTH)]
    return transposed([row[Span(first, WIDTH)] for row in rows])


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
        read = [columns_in_lanes(rows, column + plane * at.dim) for plane in range(count)]
        return list(zip(read[0], read[-1], strict=True))

    totals = [zeros() for _ in range(link.sums)]
    for k in loop(0, at.dim, WIDTH):
        ts = planes(of_candidates, at.candidate_planes + k, term.candidate_planes)
        for s, total in enumerate(totals):
            column = at.query_planes + s * term.query_planes * at.dim + k
            for q, t in zip(planes(of_queries, column, term.query_planes), ts, strict=True):
                total.value = apply(term.add, total.value, q, t)
    query = columns_in_lanes(of_queries, at.query_numbers)
    bias, norm, *_ = columns_in_lanes(of_candidates, at.candidate_numbers)
    of_norm = linking.of_norms(query[linking.ROOT_C], norm)
    return linking.score(link, [total.value for total in totals], query, earlier or bias, of_norm)
