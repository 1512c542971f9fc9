"""Sparse updates: the distinct ids of a step, and Adam on their rows."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rootward.kernels.cpu.native import Kernel, Thread
from rootward.kernels.cpu.values import (
    CACHE_LINE,
    Index,
    Matrix,
    Pointer,
    Variable,
    Vector,
    choose,
    fma,
    if_less,
    loop,
    loop_while,
    spans,
    when,
)
from rootward.kernels.interface import AdamStep, Lookup

# Moments below this become 0 before they decay into subnormals, which are slow.
_NEGLIGIBLE = 1e-30
_FLOATS_AHEAD = 256  # rows are fetched from memory about this far ahead of their update
_ONLY, _FROZEN = -1, -2  # in `_Places.sums`


def distinct(ids: Tensor, scratch: Tensor) -> tuple[Tensor, Tensor]:
    unique, slots, count = (torch.empty(n, dtype=torch.int64) for n in (len(ids), len(ids), 1))
    _distinct(ids.contiguous(), scratch, unique, slots, count, threads=1)
    return unique[: int(count)], slots


@Kernel
def _distinct(
    thread: Thread, ids: Matrix, slot_of: Matrix, unique: Matrix, slots: Matrix, total: Matrix
) -> None:
    count = Variable(Index("0"))
    for i in loop(0, ids.rows):
        row = ids.integer(i)
        unique.set_integer(count.value, row)
        slot = _find(row, slot_of, unique, count.value)
        slot_of.set_integer(row, slot)
        slots.set_integer(i, slot)
        count.value = count.value.at_least(slot + 1)
    total.set_integer(0, count.value)


def _find(row: Index, place_of: Pointer, ids: Pointer, end: Index) -> Index:
    """Where ids[:end] has this id, or else `end`.

    `place_of` is never cleared, so its entry counts only if `ids` confirms it.
    """
    place = place_of.integer(row).at_least(0).at_most(end)
    return choose(ids.integer(place).equals(row), place, end)


def adam(rows: Lookup, moments: Tensor, gradient: Tensor, step: AdamStep, scratch: Tensor) -> None:
    gradient, threads = gradient.contiguous(), torch.get_num_threads()
    update = SparseAdam(rows.table, moments, step, sums=gradient)
    update.announce(rows.ids.contiguous(), 0, len(gradient), scratch)
    update.apply(gradient, 0, threads)
    update.finish(threads)


class SparseAdam:
    """One step's update of a table, whose gradient arrives in parts.

    The rows of all the parts are numbered in order, as *places*. All ids are announced first. An id
    with only one place is updated as soon as its gradient is there, while that is in the cache. The
    gradients of a repeated id are added up by each thread, and `finish` then updates its row.

    Args:
        sums: Memory for those sums, with a row for each place.
        frozen: The ids below this are left out. Thus −1 always is.
    """

    def __init__(
        self, table: Tensor, moments: Tensor, step: AdamStep, sums: Tensor, frozen: int = 0
    ) -> None:
        self._sums, self._frozen = sums, frozen
        self._places = torch.empty(len(_Places._fields), len(sums) + 1, dtype=torch.int64)
        decays = float(step.beta1), float(step.beta2), float(step.gain)
        self._adam = table, moments, step.rates, step.corrected, *decays
        self._apply, self._finish = _kernels(table.shape[1])

    def announce(self, ids: Tensor, start: int, own_start: int, scratch: Tensor) -> None:
        """Give the ids of the places from `start` on. Calls must follow the places' order.

        The thread that will apply these also applies all earlier places from `own_start` on.
        """
        _announce(ids, start, own_start, self._frozen, self._places, scratch, threads=1)

    def apply(self, gradient: Tensor, start: int, threads: int = 1) -> None:
        """Take the gradient of the places from `start` on."""
        self._apply(gradient, start, self._places, self._sums, *self._adam, threads=threads)

    def finish(self, threads: int = 1) -> None:
        self._finish(self._places, self._sums, *self._adam, threads=threads)


class _Places(NamedTuple):
    ids: Pointer
    sums: Pointer  # the place at which each one's gradient is summed, or else _ONLY or _FROZEN
    following: Pointer  # for a place that holds a sum: the next sum of the same id, or −1
    repeated: Pointer  # how many ids are repeated, and then the first place of each

    @classmethod
    def of(cls, matrix: Matrix) -> "_Places":
        return cls(*map(matrix.row, range(len(cls._fields))))


@Kernel
def _announce(
    thread: Thread,
    given: Matrix,
    start: Index,
    own_start: Index,
    frozen: Index,
    places: Matrix,
    latest: Matrix,
) -> None:
    ids, sums, following, repeated = _Places.of(places)
    count = Variable(choose(start > 0, repeated.integer(0), 0))
    for place in loop(start, start + given.rows):
        row = given.integer(place - start)
        ids.set_integer(place, row)
        sums.set_integer(place, _FROZEN)
        with when(row < frozen, False):
            sums.set_integer(place, _ONLY)
            following.set_integer(place, -1)
            earlier = _find(row, latest, ids, place)
            latest.set_integer(row, place)
            with when(earlier < place):
                with when(sums.integer(earlier).equals(_ONLY)):
                    sums.set_integer(earlier, earlier)
                    count.value += 1
                    repeated.set_integer(count.value, earlier)
                sums.set_integer(place, sums.integer(earlier))
                with when(earlier < own_start):  # that sum belongs to another thread
                    following.set_integer(sums.integer(earlier), place)
                    sums.set_integer(place, place)
    repeated.set_integer(0, count.value)


@cache
def _kernels(width: int) -> tuple[Kernel, Kernel]:
    return Kernel(partial(_write_apply, width)), Kernel(partial(_write_finish, width))


def _write_apply(
    width: int,
    thread: Thread,
    gradient: Matrix,
    start: Index,
    places: Matrix,
    sums: Matrix,
    *arguments: Matrix | Vector,
) -> None:
    at, update = _Places.of(places), _RowUpdate(width, *arguments)

    def id_after(place: Index, n: int) -> Index:
        return at.ids.integer((place + n).at_most(sums.rows - 1))

    for i in loop(*thread.share(gradient.rows)):
        place, own = start + i, gradient.row(i)
        total = at.sums.integer(place)
        with when(total.equals(_ONLY)):
            update(partial(id_after, place), own)
        with when(total.equals(place)):
            for span in spans(width):
                sums.row(place)[span] = own[span]
        with when(total > -1), when(total < place):
            _add(own, sums.row(total), width)


def _write_finish(
    width: int, thread: Thread, places: Matrix, sums: Matrix, *arguments: Matrix | Vector
) -> None:
    at, update = _Places.of(places), _RowUpdate(width, *arguments)
    count, firsts = at.repeated.integer(0), at.repeated + 1

    def id_after(i: Index, n: int) -> Index:
        return at.ids.integer(firsts.integer((i + n).at_most(count - 1)))

    for i in loop(*thread.share(count)):
        first = firsts.integer(i)
        other = Variable(at.following.integer(first))
        for place in loop_while(other, lambda place: place > -1):
            _add(sums.row(place), sums.row(first), width)
            other.value = at.following.integer(place)
        update(partial(id_after, i), sums.row(first))


def _add(row: Pointer, total: Pointer, width: int) -> None:
    for span in spans(width):
        total[span] += row[span]


class _RowUpdate:
    """Writes Adam's update of one row. Later rows are fetched in the meantime."""

    def __init__(self, width: int, *arguments: Any) -> None:
        self._table, self._moments, self._rates, corrected, *self._decays = arguments
        self._rate, self._epsilon = corrected.number(0), corrected.number(1)
        self._width, self._ahead = width, min(8, -(-_FLOATS_AHEAD // width))

    def _parts(self, row: Index) -> tuple[Pointer, Pointer, Pointer]:
        return self._table.row(row), self._moments.row(2 * row), self._moments.row(2 * row + 1)

    def __call__(self, row_after: Callable[[int], Index], gradient: Pointer) -> None:
        """`row_after(0)` is the row to update, and `row_after(n)` is n places further."""
        (weights, means, squares), later = (self._parts(row_after(n)) for n in (0, self._ahead))
        beta1, beta2, gain = self._decays
        # Looking up a page's address is slow as well, so a row is first touched earlier still.
        for pointer in self._parts(row_after(3 * self._ahead)):
            pointer.prefetch(0, level=2)
            pointer.prefetch(self._width - 1, level=2)
        for span in spans(self._width, CACHE_LINE):
            for pointer in later:
                pointer.prefetch(span.start, level=2)
            grad = gradient[span]
            mean = fma(beta1, means[span], (1 - beta1) * grad)
            square = fma(beta2, squares[span], gain * grad * grad)
            means[span] = if_less(abs(mean), _NEGLIGIBLE, 0.0, mean)
            squares[span] = if_less(square, _NEGLIGIBLE, 0.0, square)
            weights[span] -= self._rate * self._rates[span] * mean / (square.sqrt() + self._epsilon)
