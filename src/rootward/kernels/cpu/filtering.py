"""Kernels that skip known answers: counting ranks, and keeping the top k."""

from typing import Any

import numpy as np
import torch
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from rootward.kernels.cpu.jit import Array, inline, prange, share, threaded_kernel, view
from rootward.kernels.cpu.lanes import WIDE, above, load
from rootward.kernels.interface import Known

_MOST_PENDING = 16  # new best scores wait until there are this many, and are merged in together


def _views(known: Known) -> tuple[Array, Array, Array]:
    return view(known.answers), view(known.start), view(known.stop)


def count_rivals(
    scores: Tensor, first_id: int, rows: Tensor, targets: Tensor, known: Known
) -> Tensor:
    counts = torch.empty(len(rows))
    _count(view(scores), first_id, view(rows), view(targets), *_views(known), counts.numpy())
    return counts


def keep_best(scores: Tensor, first: int, best: Tensor, places: Tensor, known: Known) -> None:
    shape = min(torch.get_num_threads(), scores.shape[0]), _MOST_PENDING + 2 * WIDE
    pending = np.empty(shape, np.float32), np.empty(shape, np.int64)
    _keep_best(view(scores), first, best.numpy(), places.numpy(), *_views(known), *pending)


@inline
def _bisect(answers: Array, low: int, high: int, entity: int) -> int:
    """The first index from `low` to `high` whose answer is at least `entity`."""
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if answers[middle] < entity else (low, middle)
    return low


@inline
def _half_points(score: float, target: float) -> Any:
    """Twice what a score adds to the target's rank: 0 if lower, 1 if tied, 2 if higher or NaN."""
    return np.int32(2 - (score < target) - (score <= target))


@threaded_kernel
def _count(
    scores: Array,
    first_id: int,
    rows: Array,
    targets: Array,
    answers: Array,
    start: Array,
    stop: Array,
    counts: Array,
) -> None:
    for i in prange(len(rows)):
        row, target, points = scores[rows[i]], targets[i], np.int32(0)
        for j in range(len(row)):
            points = np.int32(points + _half_points(row[j], target))
        place = _bisect(answers, start[i], stop[i], first_id)
        while place < stop[i] and answers[place] < first_id + len(row):
            points = np.int32(points - _half_points(row[answers[place] - first_id], target))
            place += 1
        counts[i] = points / 2


@threaded_kernel
def _keep_best(
    scores: Array,
    first: int,
    best: Array,
    places: Array,
    answers: Array,
    start: Array,
    stop: Array,
    pending: Array,
    pending_places: Array,
) -> None:
    for thread in prange(len(pending)):
        for row in range(*share(len(scores), thread, len(pending))):
            known, own = answers[start[row] : stop[row]], pending[thread]
            _keep_best_of_row(
                scores[row], first, best[row], places[row], known, own, pending_places[thread]
            )


@inline
def _keep_best_of_row(
    scores: Array,
    first: int,
    best: Array,
    places: Array,
    known: Array,
    pending: Array,
    pending_places: Array,
) -> None:
    count, floor = 0, best[-1]
    for left in range(0, len(scores), WIDE):
        found = above(load(scores, left, len(scores) - left, -np.inf), floor)
        while found:
            column = left + trailing_zeros(found)
            found &= found - 1
            at = _bisect(known, 0, len(known), first + column)
            if at == len(known) or known[at] != first + column:
                _insert(pending, pending_places, count, 1, scores[column], first + column)
                count += 1
        if count >= min(_MOST_PENDING, len(best)) or left + WIDE >= len(scores):
            size = len(best)
            while count:  # from the lowest, which leaves room for all the higher ones
                count -= 1
                size = _insert(best, places, size, count + 1, pending[count], pending_places[count])
            floor = best[-1]


@inline
def _insert(scores: Array, places: Array, size: int, room: int, score: float, place: int) -> int:
    """Move those of the sorted scores[:size] that are lower back by `room`, and put it before them.

    What passes the array's end is dropped. Returns how many scores have not moved.
    """
    while size and scores[np.uint64(size - 1)] < score:
        size -= 1
        source, target = np.uint64(size), np.uint64(size + room)  # unsigned indices never wrap
        if size + room < len(scores):
            scores[target], places[target] = scores[source], places[source]
    if size + room <= len(scores):
        scores[size + room - 1], places[size + room - 1] = score, place
    return size
