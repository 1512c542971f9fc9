"""From a pair's sums to its score, and back: weight · link(sums) + the two biases.

    a query's numbers: the weight, the bias and the link's four
    a candidate's numbers: the bias and ‖t‖

Candidates are in the lanes, so a thread first gathers their numbers into rows of scratch memory.
The rows that depend on the curvature are recomputed only when it changes, so queries that are
sorted by relation are faster.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from rootward.kernels.cpu.formulas import OnSaved, apply
from rootward.kernels.cpu.lanes import WIDE, WIDTH
from rootward.kernels.cpu.values import (
    Index,
    Matrix,
    Pointer,
    Span,
    Vector,
    fma,
    loop,
    spans,
    spread,
    when,
    zeros,
)
from rootward.kernels.recorded.links import Link, lift
from rootward.kernels.recorded.plans import QUERY_NUMBERS

_WEIGHT, _BIAS, ROOT_C = 0, 1, 3  # among the query's numbers


def _linked(
    link: Link,
    sums: Sequence[Vector],
    query: Sequence[Vector],
    of_norm: Sequence[Vector],
    on_saved: OnSaved | None,
) -> Any:
    arguments = (sums[0], sums[-1]), query[2:QUERY_NUMBERS], of_norm[:2], of_norm[2:]
    return apply(link.formula, *arguments, on_saved=on_saved)


def of_norms(root_c: Vector, norms: Vector) -> list[Vector]:
    """What a link needs of the candidates: ‖t‖, 1/‖t‖, and the four results of `lift`."""
    inverse = spread(1.0, 1) / norms
    return [norms, inverse, *apply(lift, root_c, norms, inverse)]


def score(
    link: Link,
    sums: Sequence[Vector],
    query: Sequence[Vector],
    bias: Vector,
    of_norm: Sequence[Vector],
    on_saved: OnSaved | None = None,
) -> Vector:
    value = _linked(link, sums, query, of_norm, on_saved)[0]
    return fma(query[_WEIGHT], value, query[_BIAS] + bias)


def _noted(values: list[Vector], value: Vector) -> Vector:
    values.append(value)
    return value


def _next_of(values: Iterator[Vector], _: Vector) -> Vector:
    """A saved value in place of the computed one, whose instructions LLVM then drops."""
    return next(values)


class CandidateNumbers:
    """The numbers of up to `most` candidates, and their gradients, in rows of scratch memory."""

    ROWS = 9

    def __init__(self, link: Link, scratch: Pointer, most: int) -> None:
        self._link = link
        rows = [scratch + row * most for row in range(self.ROWS)]
        self._biases, self._d_biases, self._d_norms, *self._of_norms = rows
        self._root_c = zeros(1)

    def gather(self, candidates: Matrix, column: Index, places: Pointer, count: Index) -> None:
        """Take the candidates places[:count]. The last one is repeated to fill a whole span."""
        self._count, self._root_c.value = count, spread(float("nan"), 1)
        for j in loop(0, (count + WIDE - 1) // WIDE * WIDE):
            numbers = candidates.row(places.integer(j.at_most(count - 1))) + column
            self._biases[Span(j, 1)] = numbers.number(0)
            if self._link.hyperbolic:
                self._of_norms[0][Span(j, 1)] = numbers.number(1)

    def _query(self, numbers: Pointer) -> list[Vector]:
        """Read a query's numbers, and lift the candidates to its curvature."""
        query = [numbers.number(place) for place in range(QUERY_NUMBERS)]
        if self._link.hyperbolic:
            with when(query[ROOT_C].differs_from(self._root_c.value)):
                self._root_c.value = query[ROOT_C]
                for j in loop(0, self._count, WIDE):
                    span = Span(j, WIDE)
                    lifted = of_norms(query[ROOT_C], self._of_norms[0][span])
                    for row, value in zip(self._of_norms[1:], lifted[1:], strict=True):
                        row[span] = value
        return query

    def _of_norm(self, span: Span) -> list[Vector]:
        return [row[span._replace(mask=None)] for row in self._of_norms]

    def forward(
        self,
        numbers: Pointer,
        sums: list[Pointer],
        scores: Pointer,
        adds: bool,
        saves: str,
        saved: list[Pointer],
    ) -> None:
        """Write one query's scores, or add them to those of its earlier terms.

        If the condition `saves` holds, the sums and the link's saved values also go to `saved`.
        """
        query = self._query(numbers)
        for span in spans(self._count):
            bias = scores[span] if adds else self._biases[span]  # only the first term has biases
            own, values = [row[span] for row in sums], list[Vector]()
            of_norm = self._of_norm(span)
            scores[span] = score(self._link, own, query, bias, of_norm, partial(_noted, values))
            with when(saves):
                for row, value in zip(saved, own + values, strict=True):
                    row[span] = value

    def clear_gradients(self) -> None:
        for j in loop(0, self._count, WIDE):
            self._d_biases[Span(j, WIDE)] = self._d_norms[Span(j, WIDE)] = 0.0

    def backward(
        self, numbers: Pointer, saved: list[Pointer], d_scores: Pointer, d_sums: list[Pointer]
    ) -> list[Vector]:
        """Write the gradient of one query's sums, and return that of its numbers.

        `saved` is what `forward` wrote there.
        """
        link, query = self._link, self._query(numbers)
        totals = [zeros() for _ in range(2 + 2 * link.sums * link.hyperbolic)]
        for span in spans(self._count, WIDTH):
            values, whole = [row[span] for row in saved], span._replace(mask=None)
            sums, rest = values[: link.sums], iter(values[link.sums :])
            value, by_sums, by_query, by_norm = _linked(
                link, sums, query, self._of_norm(span), partial(_next_of, rest)
            )
            d_score = d_scores[span]
            d_value = d_score * query[_WEIGHT]
            for row, derivative in zip(d_sums, by_sums, strict=False):
                row[whole] = d_value * derivative
            self._d_biases[whole] += d_score
            if link.hyperbolic:
                self._d_norms[whole] = fma(d_value, by_norm, self._d_norms[whole])
            d_query = d_score * value, d_score, *(d_value * x for x in by_query)
            for total, part in zip(totals, d_query, strict=False):
                total.value += part.summed_to(WIDTH)
        sums_of_totals = [total.value.summed_to(1) for total in totals]
        return sums_of_totals + [spread(0.0, 1)] * (QUERY_NUMBERS - len(totals))

    def add_gradients(self, d_candidates: Matrix, column: Index, places: Pointer) -> None:
        for j in loop(0, self._count):
            numbers = d_candidates.row(places.integer(j)) + column
            numbers[Span(0, 1)] += self._d_biases.number(j)
            numbers[Span(1, 1)] += self._d_norms.number(j)
