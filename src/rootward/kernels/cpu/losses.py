"""The three losses in one kernel, which turns scores into their gradient in place.

`reference.loss` has the formulas.
"""

import math
from functools import cache, partial

import torch
from torch import Tensor

from rootward.kernels.cpu.elementary import exp, log1p, log1p_of_fraction
from rootward.kernels.cpu.lanes import WIDE, WIDTH
from rootward.kernels.cpu.native import Kernel, Thread
from rootward.kernels.cpu.values import (
    Matrix,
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
        scratch=4 * WIDE,
    )


@cache
def _kernel(softmax: bool, logistic: bool) -> Kernel:
    return Kernel(partial(_write, softmax, logistic))


def _softplus_and_sigmoid(x: Vector) -> tuple[Vector, Vector]:
    small = exp(-abs(x))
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

    Each pass takes a tile of rows, so that no row waits for its own maximum or sum.
    """
    count, (first, stop) = scores.width - 1, thread.share(scores.rows)
    positives, tops, masses, penalties = (thread.scratch + i * WIDE for i in range(4))
    for start in loop(first, stop, WIDE):
        rows = (stop - start).at_most(WIDE)
        for i in loop(0, rows):
            own, positive = scores.row(start + i) + 1, scores.row(start + i).number(0)
            highest = Variable(spread(positive if softmax else _LOWEST, WIDTH))
            for span in spans(count):
                highest.value = at_least(own.load(span, -math.inf).highest_of(WIDTH), highest.value)
            positives[Span(i, 1)], tops[Span(i, 1)] = positive, highest.value.highest_of(1)
        for i in loop(0, rows):
            own, top, mass, penalty = scores.row(start + i) + 1, tops.number(i), zeros(), zeros()
            for span in spans(count):
                s = own.load(span, -math.inf)
                share = exp(alpha * (s - top))
                mass.value += share.summed_to(WIDTH)
                if not softmax:
                    softplus, sigmoid = _softplus_and_sigmoid(s)
                    penalty.value += (share * softplus).summed_to(WIDTH)
                    share *= sigmoid
                own[span] = share
            masses[Span(i, 1)] = mass.value.summed_to(1)
            penalties[Span(i, 1)] = penalty.value.summed_to(1)

        # The rows are now in the lanes. `positives` become their gradient, and `masses` a factor.
        tile = Span(0, WIDE, lanes_within(0, WIDE, rows))
        positive, top, weight = positives[tile], tops[tile], (weights + start)[tile]
        of_positive = exp(positive - top) if softmax else float(logistic)
        total = at_least(masses[tile] + of_positive, 1.0)
        scale = weight / total
        if softmax:
            value = weight * (log1p(total - 1.0) + (top - positive))
            d_positive = scale * of_positive - weight
        else:
            softplus, sigmoid = _softplus_and_sigmoid(-positive)
            weight = scale if logistic else weight
            value, d_positive = fma(weight, softplus, scale * penalties[tile]), -weight * sigmoid
        (losses + start)[tile], positives[Span(0, WIDE)], masses[Span(0, WIDE)] = (
            value,
            d_positive,
            scale,
        )
        for i in loop(0, rows):
            d_own, factor = scores.row(start + i), masses.number(i)
            d_own[Span(0, 1)] = positives.number(i)
            for span in spans(count):
                (d_own + 1)[span] *= factor
