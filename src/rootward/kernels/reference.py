"""`Kernels` in plain PyTorch: what the others are tested against, and the fallback on a card."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import softplus
from torch.utils.checkpoint import checkpoint

from rootward.kernels.comparisons import unflattened
from rootward.kernels.interface import (
    AdamStep,
    Formula,
    Known,
    Lookup,
    Loss,
    Pullback,
    Scorer,
    check_loss,
)

TILE_SCORES = 1 << 20
FIXED_SHAPES = False
# The definitions broadcast to queries × candidates × dim, so they get this many numbers at a time.
_SLICE_SIZE = 1 << 24


def scorer(formula: Formula) -> Scorer:
    return _Scorer(formula)


class _Scorer:
    screen = None

    def __init__(self, formula: Formula) -> None:
        self._formula = formula

    def score(self, lookups: Sequence[Lookup], candidates: Tensor, block: Tensor) -> Tensor:
        rows = [table[ids] for table, ids in lookups]
        return self._compare(rows, lookups[0].table[candidates], block)

    def differentiate(
        self, lookups: Sequence[Lookup], answers: Tensor, candidates: Tensor, block: Tensor
    ) -> tuple[Tensor, Pullback]:
        formula, (entities, anchors), size = self._formula, lookups[0], len(answers)
        lookups = [Lookup(entities, torch.cat((anchors, answers, candidates))), *lookups[1:]]
        leaves = [table[ids].requires_grad_() for table, ids in lookups]
        anchor, answer, negatives = leaves[0].tensor_split((size, 2 * size))
        rows = [anchor, *leaves[1:]]
        own = [formula.query(rows).define(formula.candidates(row)) for row in (answer, anchor)]
        scores = torch.cat((*own, self._compare(rows, negatives, block)), dim=1)

        def pullback(gradient: Tensor, weights: Tensor) -> Sequence[Tensor]:
            outputs, gradients = [scores], [gradient]
            if formula.penalty:
                outputs.append(formula.penalty(rows, answer))
                gradients.append(weights[:, None])
            return torch.autograd.grad(outputs, leaves, gradients, materialize_grads=True)

        return scores.detach(), pullback

    def _compare(self, rows: Sequence[Tensor], candidates: Tensor, block: Tensor) -> Tensor:
        # Queries are (G, B/G, 1, ·) and candidates (G, 1, N, ·).
        query = unflattened(self._formula.query(rows), (len(block), -1, 1))

        def compare(places: Tensor) -> Tensor:
            chosen = self._formula.candidates(candidates[places.flatten()])
            scores = query.define(unflattened(chosen, places[:, None].shape))
            return scores.reshape(-1, places.shape[1])

        slices = block.tensor_split(-(-block.shape[1] // max(1, _SLICE_SIZE // rows[0].numel())), 1)
        if len(slices) == 1 or not candidates.requires_grad:
            return torch.cat(list(map(compare, slices)), dim=1)
        return torch.cat([checkpoint(compare, s, use_reentrant=False) for s in slices], dim=1)


def distinct(ids: Tensor, scratch: Tensor) -> tuple[Tensor, Tensor]:
    unique, slots = torch.unique(ids, return_inverse=True)
    return unique, slots


def mask_known(scores: Tensor, block: Tensor, known: Known) -> None:
    ids = block.repeat_interleave(len(scores) // len(block), dim=0)
    scores[:, -block.shape[1] :].masked_fill_(_is_known(ids, known), -torch.inf)


def _is_known(ids: Tensor, known: Known) -> Tensor:
    """Bisect each query's answers for each of its ids (B, N)."""
    if not len(known.answers):
        return torch.zeros_like(ids, dtype=torch.bool)
    stop, last = known.stop[:, None], len(known.answers) - 1
    low, high = known.start[:, None].expand_as(ids), stop.expand_as(ids)
    for _ in range(int((known.stop - known.start).max()).bit_length()):
        middle = (low + high) // 2
        below = (known.answers[middle.clamp_max(last)] < ids) & (low < high)
        low, high = torch.where(below, middle + 1, low), torch.where(below, high, middle)
    return (low < stop) & (known.answers[low.clamp_max(last)] == ids)


def loss(kind: Loss, scores: Tensor, weights: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    check_loss(kind)
    scores = scores.detach().requires_grad_()
    positive, negatives = scores[:, 0], scores[:, 1:]
    masked = negatives.isneginf()
    if kind == "cross-entropy":  # −log softmax(s)⁺
        losses = scores.logsumexp(1) - positive
    elif kind == "logistic":  # the mean of log(1 + exp(∓s))
        losses = (softplus(-positive) + softplus(negatives).sum(1)) / (1 + (~masked).sum(1))
    else:  # −log σ(s⁺) − Σ p·log σ(−s), where p = softmax(α·s) carries no gradient
        logits = (temperature * negatives.detach()).masked_fill(masked, torch.finfo().min)
        losses = softplus(-positive) + (logits.softmax(1) * softplus(negatives)).sum(1)
    total = (weights * losses).sum()
    (gradient,) = torch.autograd.grad(total, scores)
    return total.detach(), gradient


def count_rivals(
    scores: Tensor, first_id: int, rows: Tensor, targets: Tensor, known: Known
) -> Tensor:
    scores, targets = scores[rows], targets[:, None]
    ids = first_id + torch.arange(scores.shape[1], device=scores.device)
    rivals = ~_is_known(ids.expand_as(scores), known)
    return (rivals & ~(scores <= targets)).sum(1) + (rivals & (scores == targets)).sum(1) / 2


def keep_best(scores: Tensor, first: int, best: Tensor, places: Tensor, known: Known) -> None:
    columns = (first + torch.arange(scores.shape[1], device=scores.device)).expand_as(scores)
    scores = scores.masked_fill(_is_known(columns, known) | scores.isnan(), -torch.inf)
    merge_best(scores, columns, best, places)


def merge_best(scores: Tensor, columns: Tensor, best: Tensor, places: Tensor) -> None:
    merged, order = torch.cat((best, scores), 1).sort(dim=1, descending=True, stable=True)
    all_places = torch.cat((places, columns.expand_as(scores)), 1)
    places.copy_(all_places.gather(1, order[:, : best.shape[1]]))
    best.copy_(merged[:, : best.shape[1]])


def adam(rows: Lookup, moments: Tensor, gradient: Tensor, step: AdamStep, scratch: Tensor) -> None:
    ids, slots = distinct(rows.ids, scratch)
    gradient = gradient.new_zeros(len(ids), gradient.shape[1]).index_add_(0, slots, gradient)
    mean = moments[ids, 0].lerp(gradient, 1 - step.beta1)
    square = step.beta2 * moments[ids, 1] + step.gain * gradient.square()
    moments[ids] = torch.stack((mean, square), dim=1)
    rate, epsilon = step.corrected
    rows.table[ids] -= rate * step.rates * mean / (square.sqrt() + epsilon)
