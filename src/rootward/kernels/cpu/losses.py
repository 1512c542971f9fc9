"""The three losses in one kernel, which turns scores into their gradient in place.

`reference.loss` has the formulas.
"""

import math
from functools import cache, partial

import torch
from torch import Tensor

from rootward.kernels.cpu.elementary import fading_exp, log1p, log1p_of_fraction
from rootward.kernels.cpu.lanes import WIDE, WIDTH
from rootward.kernels.cpu.native import Kernel, Thread
from rootward.kernels.cpu.values import (
    Matrix,
    Operand,
    Span,
    Variable,
    Vector,
    at_least,
    fma,
    if_less,
    lanes_within,
    loop,
    spans,
    spread,
    zeros,
)
from rootward.kernels.interface import Loss, loss_parameters

_LOWEST = torch.finfo(torch.float32).min
_LEAST_ALPHA = 1e-20  # as good as 0, except that it keeps a masked score at −∞


def loss(kind: Loss, scores: Tensor, weights: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    scores, losses = scores.contiguous(), torch.empty(weights.shape)
    write_losses(kind, scores, weights.contiguous(), temperature, losses)
    return losses.sum(), scores


def write_losses(
    kind: Loss, scores: Tensor, weights: Tensor, temperature: float, losses: Tensor
) -> None:
    """Write each query's weighted loss, and replace the scores by their gradient."""
    alpha, softmax, logistic = loss_parameters(kind, temperature)
    _kernel(softmax, logistic)(
        *(scores, weights, float(alpha) or _LEAST_ALPHA, losses),
        threads=torch.get_num_threads(),
        scratch=5 * WIDE,
    )


@cache
def _kernel(softmax: bool, logistic: bool) -> Kernel:
    return Kernel(partial(_write, softmax, logistic))


def _softplus_and_sigmoid(x: Vector) -> tuple[Vector, Vector]:
    small = fading_exp(abs(x), -1.0)
    softplus = at_least(x, 0.0) + log1p_of_fraction(small)
    return softplus, if_less(x, 0.0, small, 1.0) / (1.0 + small)


def _write(
    softmax: bool,
    logistic: bool,
    thread: Thread,
    scores: Matrix,
    weights: Matrix,
    alpha: Vector,
    losses: Matrix,
) -> None:
    """Each negative has the share exp(α·(s − top)) / mass, or 0 if it is masked.

    Each pass takes a tile of rows, so that no row waits for its own maximum or sum. The first
    negative, which in training is the anchor, is handled with the positive, with the tile's rows in
    the lanes. The number of the others is then usually a multiple of the lanes.
    """
    count, (first, stop) = scores.width - 2, thread.share(scores.rows)
    positives, firsts, tops, masses, penalties = (thread.scratch + i * WIDE for i in range(5))

    def of_negatives(s: Vector, top: Vector) -> tuple[Vector, Operand, Vector]:
        """Their shares, losses and gradients, all still to be divided by the mass."""
        share = fading_exp(s - top, alpha)
        if softmax:
            return share, 0.0, share
        softplus, sigmoid = _softplus_and_sigmoid(s)
        return share, share * softplus, share * sigmoid

    for start in loop(first, stop, WIDE):
        rows = (stop - start).at_most(WIDE)
        for i in loop(0, rows):
            row = scores.row(start + i)
            positives[Span(i, 1)], firsts[Span(i, 1)] = row.number(0), row.number(1)
            floor = at_least(row.number(1), row.number(0) if softmax else _LOWEST)
            highest = Variable(spread(floor, WIDTH))
            for span in spans(count):
                others = (row + 2).load(span, -math.inf)
                highest.value = at_least(others.highest_of(WIDTH), highest.value)
            tops[Span(i, 1)] = highest.value.highest_of(1)
        for i in loop(0, rows):
            own, top, mass, penalty = scores.row(start + i) + 2, tops.number(i), zeros(), zeros()
            for span in spans(count):
                share, value, own[span] = of_negatives(own.load(span, -math.inf), top)
                mass.value += share.summed_to(WIDTH)
                if isinstance(value, Vector):
                    penalty.value += value.summed_to(WIDTH)
            masses[Span(i, 1)] = mass.value.summed_to(1)
            penalties[Span(i, 1)] = penalty.value.summed_to(1)

        # The rows are now in the lanes. `masses` become each row's factor.
        whole, tile = Span(0, WIDE), Span(0, WIDE, lanes_within(0, WIDE, rows))
        positive, top, weight = positives[tile], tops[tile], (weights + start)[tile]
        share, value, d_first = of_negatives(firsts[tile], top)
        of_positive = fading_exp(positive - top) if softmax else float(logistic)
        total = at_least(masses[tile] + share + of_positive, 1.0)
        scale = weight / total
        if softmax:
            value = weight * (log1p(total - 1.0) + (top - positive))
            positives[whole] = scale * of_positive - weight
        else:
            softplus, sigmoid = _softplus_and_sigmoid(-positive)
            weight = scale if logistic else weight
            value = fma(weight, softplus, scale * (penalties[tile] + value))
            positives[whole] = -weight * sigmoid
        (losses + start)[tile], firsts[whole], masses[whole] = value, scale * d_first, scale
        for i in loop(0, rows):
            row, factor = scores.row(start + i), masses.number(i)
            row[Span(0, 1)], row[Span(1, 1)] = positives.number(i), firsts.number(i)
            for span in spans(count):
                (row + 2)[span] *= factor
