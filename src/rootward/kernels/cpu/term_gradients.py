"""Adds up a term's gradient over a block of pairs, given the weight of each pair.

The lanes hold one vector of coordinates, for which the block's candidates are packed. A *tile* of a
few queries stays in registers, and shares each load and store of a candidate.
"""

from dataclasses import dataclass

from rootward.kernels.cpu.blocks import Columns
from rootward.kernels.cpu.formulas import apply
from rootward.kernels.cpu.lanes import WIDTH
from rootward.kernels.cpu.values import (
    CACHE_LINE,
    Index,
    Matrix,
    Pointer,
    Span,
    Variable,
    Vector,
    choose,
    fma,
    loop,
    loop_while,
    spread,
    when,
    zeros,
)
from rootward.kernels.recorded.terms import Term

CANDIDATES = 128  # the most in a block, and the length of a row of weights
PACKED_FLOATS = 4 * WIDTH * CANDIDATES  # each has up to two planes, and their gradients
_VECTOR = Span(0, WIDTH)


@dataclass
class TermGradients:
    term: Term
    at: Columns
    queries: Matrix
    d_queries: Matrix
    packed: Pointer

    def _planes(self, start: Pointer, count: int) -> list[Pointer]:
        """One vector of each plane of a row. The next one is fetched, since rows lie far apart."""
        pointers = [start + plane * self.at.dim for plane in range(count)]
        for pointer in pointers:
            pointer.prefetch(CACHE_LINE)
        return pointers

    def _slot(self, j: Index) -> tuple[list[Pointer], list[Pointer]]:
        """A packed candidate's planes, and their gradients."""
        planes = self.term.candidate_planes
        size = planes + (1 if self.term.angular else planes)
        slot = [self.packed + (j * size + i) * WIDTH for i in range(size)]
        return slot[:planes], slot[planes:]

    def pack(self, candidates: Matrix, places: Pointer, count: Index, k: Index) -> None:
        for j in loop(0, count):
            t, dt = self._slot(j)
            row = candidates.row(places.integer(j)) + (self.at.candidate_planes + k)
            for to, plane in zip(t, self._planes(row, len(t)), strict=True):
                to[_VECTOR] = plane[_VECTOR]
            for to in dt:
                to[_VECTOR] = 0.0

    def unpack(self, d_candidates: Matrix, places: Pointer, count: Index, k: Index) -> None:
        for j in loop(0, count):
            _, dt = self._slot(j)
            row = d_candidates.row(places.integer(j)) + (self.at.candidate_planes + k)
            for to, total in zip(self._planes(row, len(dt)), dt, strict=True):
                to[_VECTOR] = fma(self.term.factor, total[_VECTOR], to[_VECTOR])

    def add_queries(
        self,
        top: Index,
        bottom: Index,
        column: Index,
        weights: Pointer,
        runs: Pointer,
        count: Index,
        adds: str,
    ) -> None:
        """Write the gradient of some queries, or add it, and add that of the packed candidates.

        `weights` has a row for each query. runs[i] counts the queries from `top + i` on that share
        one scale.
        """
        term = self.term
        # The tiles' heights, which fill AVX2's 16 registers, and whether they need one scale.
        tiles = dict.fromkeys((1, 4, 6) if term.query_planes == 1 else (1, 3), False)
        tiles |= dict.fromkeys((4, 6) if term.unscaled else (), True)
        next_row = Variable(top)
        for row in loop_while(next_row, lambda row: row < bottom):
            chosen = Index("1")
            for height, has_one_scale in tiles.items():
                rows_left = runs.integer(row - top) if has_one_scale else bottom - row
                chosen = choose(rows_left < height, chosen, height)
            next_row.value = row + chosen
            own = weights + (row - top) * CANDIDATES
            for height, has_one_scale in tiles.items():
                with when(chosen.equals(height)):
                    rows = [row + i for i in range(height)]
                    starts = [self.queries.row(i) + column for i in rows]
                    add_tile = self._add_unscaled if has_one_scale else self._add_tile
                    totals = add_tile(starts, own, count)
                    self._store(rows, column, totals, adds)

    def _add_tile(
        self, starts: list[Pointer], weights: Pointer, count: Index
    ) -> list[list[Vector]]:
        """Returns the gradient of each query's planes."""
        term = self.term
        qs = [[p[_VECTOR] for p in self._planes(start, term.query_planes)] for start in starts]
        dqs = [[zeros() for _ in range(1 if term.angular else term.query_planes)] for _ in qs]
        for j in loop(0, count):
            slot = self._slot(j)
            t, dt = ([pointer[_VECTOR] for pointer in part] for part in slot)
            dt = _add_pairs(term, weights + j, qs, dqs, t, dt)
            for to, value in zip(slot[1], dt, strict=False):
                to[_VECTOR] = value
        return [[total.value for total in dq] for dq in dqs]

    def _add_unscaled(
        self, starts: list[Pointer], weights: Pointer, count: Index
    ) -> list[list[Vector]]:
        """For queries with one scale, which is applied once. The first gets its whole gradient."""
        assert self.term.unscaled
        scale, d_scale = self._planes(starts[0], 2)[1][_VECTOR], zeros()
        qs = [[self._planes(start, 1)[0][_VECTOR]] for start in starts]
        dqs = [[zeros()] for _ in qs]
        for j in loop(0, count):
            (t,), (dt,) = self._slot(j)
            nothing = spread(-0.0, WIDTH)  # LLVM may drop an addition of −0, but not of +0
            d_scaled, _ = _add_pairs(
                self.term.unscaled, weights + j, qs, dqs, [scale * t[_VECTOR]], [nothing]
            )
            d_scale.value = fma(d_scaled, t[_VECTOR], d_scale.value)
            dt[_VECTOR] = fma(d_scaled, scale, dt[_VECTOR])
        zero = spread(0.0, WIDTH)
        return [[dq[0].value, zero if i else d_scale.value] for i, dq in enumerate(dqs)]

    def _store(
        self, rows: list[Index], column: Index, totals: list[list[Vector]], adds: str
    ) -> None:
        values = [self.term.factor * total for of_row in totals for total in of_row]
        starts = (self.d_queries.row(row) + column for row in rows)
        planes = [plane for start in starts for plane in self._planes(start, len(totals[0]))]
        write_or_add(planes, values, adds)


def _add_pairs(
    term: Term,
    weights: Pointer,
    qs: list[list[Vector]],
    dqs: list[list[Variable[Vector]]],
    t: list[Vector],
    dt: list[Vector],
) -> list[Vector]:
    """Add the gradient of one candidate's pairs to the queries', and return the candidate's."""
    for i, (q, dq) in enumerate(zip(qs, dqs, strict=True)):
        pairs = ((planes[0], planes[-1]) for planes in (q, t, [total.value for total in dq], dt))
        new_dq, dt = apply(term.backward, weights.number(i * CANDIDATES), *pairs)
        for total, value in zip(dq, new_dq, strict=False):
            total.value = value
    return dt


def write_or_add(targets: list[Pointer], values: list[Vector], adds: str) -> None:
    for is_added in (True, False):
        with when(adds, is_added):
            for to, value in zip(targets, values, strict=True):
                span = Span(0, value.lanes)
                to[span] = to[span] + value if is_added else value
