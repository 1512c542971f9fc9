"""The backward pass of every comparison, a block of queries and candidates at a time.

The link gives each pair's weight: the gradient of its sum. `term_gradients` then adds up the term's
gradient over the block. `blocks` has the shapes.

Two threads may meet the same candidate. So each adds to its own copy of the candidates' gradient,
of which it touches only the rows in its groups, and `add_up` then merges those rows.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from torch import Tensor

from rootward.kernels.cpu.blocks import Columns, columns_of, groups_of
from rootward.kernels.cpu.lanes import WIDTH
from rootward.kernels.cpu.linking import CandidateNumbers
from rootward.kernels.cpu.native import Kernel, Thread
from rootward.kernels.cpu.term_gradients import (
    CANDIDATES,
    PACKED_FLOATS,
    TermGradients,
    write_or_add,
)
from rootward.kernels.cpu.values import (
    Index,
    Matrix,
    Pointer,
    Span,
    Variable,
    choose,
    loop,
    spans,
    when,
)
from rootward.kernels.recorded.links import Link
from rootward.kernels.recorded.plans import Plan
from rootward.kernels.recorded.terms import Term

_ROWS = 132  # the queries of a block: a multiple of every tile's height


class Copies(NamedTuple):
    """Each thread's gradient of the candidates."""

    gradients: Tensor  # (threads, R, ·), of which only the touched rows hold anything
    is_touched: Tensor  # (threads, R), 0 or 1


def backward(
    plan: Plan,
    queries: Tensor,
    candidates: Tensor,
    block: Tensor,
    sums: Tensor,
    d_scores: Tensor,
    d_queries: Tensor,
    copies: Copies,
    is_first: bool,
    scale_ids: Sequence[Tensor],
) -> None:
    """Write the plan's columns of `d_queries` and of the copies, which the first plan clears.

    Queries that agree in all the `scale_ids` have one scale, and one of them may get the others'
    gradient for it.
    """
    _kernel(plan.term, plan.link, is_first)(
        *(queries, candidates, block, sums, d_scores, d_queries, *copies),
        *(*columns_of(plan), *scale_ids),
        threads=copies.gradients.shape[0],
        scratch=(CandidateNumbers.ROWS + 2 * _ROWS) * CANDIDATES + PACKED_FLOATS + _ROWS,
    )


def add_up(copies: Copies) -> Tensor:
    """The candidates' gradient (R, ·), in the memory of the first copy."""
    _add_up(*copies, threads=copies.gradients.shape[0])
    return copies.gradients[0]


@Kernel
def _add_up(thread: Thread, gradients: Matrix, is_touched: Matrix) -> None:
    for row in loop(*thread.share(is_touched.width)):
        total = gradients.row(row)
        with when(is_touched.number(row).differs_from(1.0)):
            _clear(total, gradients.width)
        for place in loop(
            row + is_touched.width, gradients.rows * is_touched.width, is_touched.width
        ):
            with when(is_touched.number(place).differs_from(0.0)):
                for span in spans(gradients.width):
                    total[span] += gradients.row(place)[span]


def _clear(row: Pointer, width: Index) -> None:
    for span in spans(width):
        row[span] = 0.0


def _touch(gradient: Matrix, is_touched: Pointer, places: Pointer, count: Index) -> None:
    for j in loop(0, count):
        place = places.integer(j)
        with when(is_touched.number(place).differs_from(1.0)):
            is_touched[Span(place, 1)] = 1.0
            _clear(gradient.row(place), gradient.width)


@cache
def _kernel(term: Term, link: Link, is_first: bool) -> Kernel:
    return Kernel(partial(_write, term, link, is_first))


def _write(
    term: Term,
    link: Link,
    is_first: bool,
    thread: Thread,
    queries: Matrix,
    candidates: Matrix,
    block: Matrix,
    sums: Matrix,
    d_scores: Matrix,
    d_queries: Matrix,
    copies: Matrix,
    all_touched: Matrix,
    *rest: Any,
) -> None:
    at, scale_ids = Columns(*rest[: len(Columns._fields)]), rest[len(Columns._fields) :]
    numbers = CandidateNumbers(link, thread.scratch, CANDIDATES)
    own, is_touched = copies.row(thread.number * candidates.rows), all_touched.row(thread.number)
    d_candidates = Matrix(own.name, own.element, candidates.rows, candidates.width)
    packed = thread.scratch + CandidateNumbers.ROWS * CANDIDATES
    weights = packed + PACKED_FLOATS  # (2, _ROWS, CANDIDATES)
    runs = (weights + 2 * _ROWS * CANDIDATES).as_integers()
    terms = TermGradients(term, at, queries, d_queries, packed)
    if is_first:
        _clear(is_touched, candidates.rows)
    saved_planes = range(link.sums + link.saved)
    for first, stop, all_places in groups_of(*thread.share(queries.rows), queries, block):
        for left in loop(0, block.width, CANDIDATES):
            count, places = (block.width - left).at_most(CANDIDATES), all_places + left
            if is_first:
                _touch(d_candidates, is_touched, places, count)
            numbers.gather(candidates, at.candidate_numbers, places, count)
            numbers.clear_gradients()
            for top in loop(first, stop, _ROWS):
                bottom = (top + _ROWS).at_most(stop)
                for row in loop(top, bottom):
                    d_numbers = numbers.backward(
                        queries.row(row) + at.query_numbers,
                        [sums.row(s * queries.rows + row) + left for s in saved_planes],
                        d_scores.row(row + 1) + (left - block.width),
                        [weights + (s * _ROWS + row - top) * CANDIDATES for s in range(link.sums)],
                    )
                    to = d_queries.row(row) + at.query_numbers
                    write_or_add([to + i for i in range(len(d_numbers))], d_numbers, left > 0)
                if term.unscaled:
                    _count_runs(scale_ids, top, bottom, runs)
                for k in loop(0, at.dim, WIDTH):
                    terms.pack(candidates, places, count, k)
                    for s in loop(0, link.sums):
                        column = at.query_planes + s * term.query_planes * at.dim + k
                        of_sum = weights + s * _ROWS * CANDIDATES
                        terms.add_queries(top, bottom, column, of_sum, runs, count, left > 0)
                    terms.unpack(d_candidates, places, count, k)
            numbers.add_gradients(d_candidates, at.candidate_numbers, places)


def _count_runs(ids: Sequence[Matrix], top: Index, bottom: Index, runs: Pointer) -> None:
    """runs[i] becomes the number of consecutive queries with the same ids, from `top + i` on."""
    length = Variable(Index("0"))
    for done in loop(0, bottom - top):
        row = bottom - 1 - done
        for column in ids:
            is_same = column.integer(row).equals(column.integer((row + 1).at_most(bottom - 1)))
            length.value = choose(is_same, length.value, 0)
        length.value += 1
        runs.set_integer(row - top, length.value)
