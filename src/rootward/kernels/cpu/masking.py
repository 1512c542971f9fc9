"""Masks the negatives that are known answers of their query."""

import math

import torch
from torch import Tensor

from rootward.kernels.cpu.blocks import groups_of
from rootward.kernels.cpu.lanes import WIDTH
from rootward.kernels.cpu.native import Kernel, Thread
from rootward.kernels.cpu.values import (
    Index,
    Matrix,
    Pointer,
    Span,
    Variable,
    choose,
    loop,
    loop_while,
    when,
)
from rootward.kernels.interface import Known

_AHEAD = 8  # rows whose answers are fetched from memory ahead of their use
_BUCKETS_PER_COLUMN = 16  # at least; most lookups then find an empty bucket
_HUB = 16  # with this many answers for each column, the columns are looked up among the answers


def mask_known(
    scores: Tensor, block: Tensor, known: Known, handicaps: Tensor | None = None
) -> None:
    """As in `Kernels`. Any `handicaps` are also subtracted from the anchors' own scores."""
    buckets = 1 << (_BUCKETS_PER_COLUMN * block.shape[1] - 1).bit_length()
    _mask(
        *(scores, block.contiguous(), *(part.contiguous() for part in known), handicaps, buckets),
        threads=torch.get_num_threads(),
        scratch=buckets + block.shape[1] + 1,
    )


@Kernel
def _mask(
    thread: Thread,
    scores: Matrix,
    block: Matrix,
    answers: Matrix,
    starts: Matrix,
    stops: Matrix,
    handicaps: Matrix | None,
    buckets: Index,
) -> None:
    # A chained hash table of a group's columns. They are counted from 1, and 0 ends a chain.
    heads = thread.scratch.as_integers()
    following, left = heads + buckets, scores.width - block.width
    for top, bottom, ids in groups_of(*thread.share(scores.rows), scores, block):
        for bucket in loop(0, buckets, WIDTH):
            thread.scratch[Span(bucket, WIDTH)] = 0.0
        for j in loop(0, block.width):
            bucket = ids.integer(j) & (buckets - 1)
            following.set_integer(j + 1, heads.integer(bucket))
            heads.set_integer(bucket, j + 1)
        for row in loop(top, bottom):
            answers.prefetch(starts.integer((row + _AHEAD).at_most(scores.rows - 1)))
            if handicaps is not None:
                scores.row(row)[Span(1, 1)] -= handicaps.number(row)
            start, stop = starts.integer(row), stops.integer(row)
            own, is_hub = scores.row(row) + left, stop - start > _HUB * block.width
            with when(is_hub):
                for j in loop(0, block.width):
                    with when(_contains(answers, start, stop, ids.integer(j))):
                        own[Span(j, 1)] = -math.inf
            with when(is_hub, False):
                for place in loop(start, stop):
                    answer = answers.integer(place)
                    link = Variable(heads.integer(answer & (buckets - 1)))
                    for column in loop_while(link, lambda column: column > 0):
                        with when(ids.integer(column - 1).equals(answer)):
                            own[Span(column - 1, 1)] = -math.inf
                        link.value = following.integer(column)


def _contains(answers: Pointer, start: Index, stop: Index, entity: Index) -> str:
    """Bisects answers[start:stop], which is sorted and not empty."""
    first, size = Variable(start), Variable(stop - start)
    for left in loop_while(size, lambda left: left > 1):
        middle = first.value + left // 2
        first.value = choose(answers.integer(middle) > entity, first.value, middle)
        size.value = left - left // 2
    return answers.integer(first.value).equals(entity)
