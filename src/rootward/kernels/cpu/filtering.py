"""Kernels that read finished scores: counting the rivals of an answer, and keeping the top k."""

from typing import Any

import numpy as np
import torch
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from rootward.kernels.cpu.jit import Array, inline, prange, share, threaded_kernel, view
from rootward.kernels.cpu.lanes import WIDE, load, not_below
from rootward.kernels.interface import Known

_MOST_PENDING = 128  # new best scores wait until there are this many, and are merged in together
_LAST_COLUMN, _SIGN = (1 << 32) - 1, 1 << 31


def count_rivals(
    scores: Tensor, first_id: int, rows: Tensor, targets: Tensor, known: Known
) -> Tensor:
    start = rows * scores.shape[1]
    return count_in_spans(scores, start, start + scores.shape[1], targets, known, first_id)


def count_in_spans(
    scores: Tensor,
    start: Tensor,
    stop: Tensor,
    targets: Tensor,
    known: Known | None = None,
    first_id: int = 0,
) -> Tensor:
    """`count_rivals`, where target i has the scores.flatten()[start[i]:stop[i]]."""
    known = known or Known(torch.empty(0, dtype=torch.int32), start, start)
    counts = torch.empty(len(targets), dtype=torch.float64)
    _count(first_id, *map(view, (scores.flatten(), start, stop, targets, *known, counts)))
    return counts


def keep_best(scores: Tensor, first: int, best: Tensor, places: Tensor, known: Known) -> None:
    size, width = scores.shape
    every, widths = torch.arange(width), torch.full((size,), width)
    keep_best_listed(scores, every[None], widths, first + every, best, places, best.shape[1], known)


def keep_best_listed(
    scores: Tensor,
    listed: Tensor,
    widths: Tensor,
    columns: Tensor,
    best: Tensor,
    places: Tensor,
    top: int,
    known: Known,
) -> None:
    """`keep_best` for the first `top` places, from the first widths[i] scores of each row i.

    scores[i, j] is that of the column columns[listed[i, j]]. One row of `listed` may serve all.
    """
    threads, pending = min(torch.get_num_threads(), len(scores)), _MOST_PENDING + WIDE
    keys = np.empty((threads, 1 + top + pending), np.int64)
    waiting = np.empty((threads, 2, pending), np.int64)
    given = scores, scores.view(torch.int32), listed, widths, columns, *known
    _keep_best(top, keys, waiting, *map(view, (*given, best, best.view(torch.int32), places)))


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
    first_id: int,
    scores: Array,
    left: Array,
    right: Array,
    targets: Array,
    answers: Array,
    start: Array,
    stop: Array,
    counts: Array,
) -> None:
    for i in prange(len(targets)):
        row, target, points = scores[left[i] : right[i]], targets[i], np.int32(0)
        for j in range(len(row)):
            points = np.int32(points + _half_points(row[j], target))
        place = _bisect(answers, start[i], stop[i], first_id)
        while place < stop[i] and answers[place] < first_id + len(row):
            points = np.int32(points - _half_points(row[answers[place] - first_id], target))
            place += 1
        counts[i] = points / 2


@threaded_kernel
def _keep_best(
    top: int,
    all_keys: Array,
    waiting: Array,
    scores: Array,
    score_bits: Array,
    listed: Array,
    widths: Array,
    columns: Array,
    answers: Array,
    start: Array,
    stop: Array,
    best: Array,
    best_bits: Array,
    places: Array,
) -> None:
    """The `bits` are the same floats, seen as integers. Each thread has its own workspace."""
    for thread in prange(len(all_keys)):
        keys, pending = all_keys[thread], waiting[thread, 0]
        for row in range(*share(len(scores), thread, len(all_keys))):
            own, own_listed, count = scores[row, : widths[row]], listed[row % len(listed)], 0
            for left in range(0, len(own), WIDE):
                found = not_below(load(own, left, len(own) - left, np.nan), best[row, top - 1])
                floor = _key(best_bits[row, top - 1], places[row, top - 1])
                while found:
                    j = left + trailing_zeros(found)
                    found &= found - 1
                    column = columns[own_listed[j]]
                    pending[count] = _key(score_bits[row, j], column)
                    if pending[count] > floor:
                        at = _bisect(answers, start[row], stop[row], column)
                        count += at == stop[row] or answers[at] != column
                if count and (count >= min(_MOST_PENDING, top) or left + WIDE >= len(own)):
                    _sort(pending, count, waiting[thread, 1])
                    _merge(waiting[thread, 1, :count], best_bits[row, :top], places[row], keys)
                    count = 0


@inline
def _key(bits: int, column: int) -> Any:
    """An integer that is larger for a higher float32 score, and then for an earlier column."""
    return (np.int64(bits) if bits >= 0 else -_SIGN - bits) << 32 | _LAST_COLUMN - column


@inline
def _sort(keys: Array, count: int, ordered: Array) -> None:
    """Distinct keys, highest first. For so few, counting beats a sort that must guess branches."""
    padded = (count + 15) // 16 * 16  # whole vectors are compared
    for i in range(count, padded):
        keys[i] = np.iinfo(np.int64).min
    for i in range(count):
        key, higher = keys[i], 0
        for j in range(padded):
            higher += keys[j] > key
        ordered[higher] = key


@inline
def _merge(new: Array, bits: Array, places: Array, keys: Array) -> None:
    """Merge sorted keys into the best scores and their places. `keys` is workspace."""
    keys[0] = np.iinfo(np.int64).max  # the merge goes backwards, and this ends it
    for i in range(len(bits)):
        keys[i + 1] = _key(bits[i], places[i])
    old, left = len(bits), len(new)
    while left:
        key, new_key = keys[np.uint64(old)], new[np.uint64(left - 1)]  # unsigned never wraps
        keys[np.uint64(old + left)], is_old = min(key, new_key), int(key < new_key)
        old, left = old - is_old, left - 1 + is_old
    for i in range(len(bits)):
        score = keys[i + 1] >> 32
        bits[i] = score if score >= 0 else -_SIGN - score
        places[i] = _LAST_COLUMN - (keys[i + 1] & _LAST_COLUMN)
