"""The CPU's `Screen`: bounds decide most pairs, and only the others are scored exactly."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from rootward.kernels.cpu.bounds import Bounds, bounds_of
from rootward.kernels.cpu.filtering import count_in_spans, keep_best_listed
from rootward.kernels.cpu.lanes import WIDTH
from rootward.kernels.cpu.pairs import score_lists
from rootward.kernels.cpu.screening_kernel import (
    PackedCandidates,
    PackedQueries,
    ScreeningKernel,
    Undecided,
    list_known,
)
from rootward.kernels.interface import Known, Lookup, Screen
from rootward.kernels.recorded.scoring import RecordedScorer
from rootward.progress import Advance

_BATCH = 1024  # queries whose undecided candidates are held at once
_MOST_UNDECIDED = 1500  # for one query in one slab of candidates
_SLAB, _SLAB_FLOATS = 1 << 16, 1 << 22  # the most candidates that are encoded at once
_SAMPLE = 512  # candidates that are all scored, to find a first threshold for the top k
_GROWTH = 9  # each round of the top k multiplies the candidates seen by at most this


def screen_of(scorer: RecordedScorer) -> Screen | None:
    bounds = bounds_of(scorer.plans)
    return _Screen(scorer, bounds) if bounds else None


class _Batch(NamedTuple):
    """Some queries, with their lists of undecided candidates. All batches share that memory."""

    part: slice  # of all the queries
    encoded: Tensor
    packed: PackedQueries
    undecided: Undecided
    scores: Tensor  # of the undecided candidates
    is_settled: Tensor  # false once a query's list has been too long


class _Screen:
    def __init__(self, scorer: RecordedScorer, bounds: Bounds) -> None:
        self._scorer = scorer
        self._kernel = ScreeningKernel(bounds, scorer.plans[0].candidate_numbers)
        self._slab = max(_SAMPLE, min(_SLAB, _SLAB_FLOATS // scorer.candidate_width))

    def count_rivals(
        self,
        lookups: Sequence[Lookup],
        candidates: Tensor,
        targets: Tensor,
        known: Known,
        advance: Advance,
    ) -> tuple[Tensor, Tensor]:
        """Known answers are counted with the rest. They also lead each list, to be taken off."""
        batches, known = (
            self._batches(lookups, _MOST_UNDECIDED),
            known._replace(start=known.start.clone()),
        )
        above = torch.zeros(len(targets), dtype=torch.int64)
        counts = torch.zeros(len(targets), dtype=torch.float64)
        for first in range(0, len(candidates), self._slab):
            slab = Lookup(lookups[0].table, candidates[first : first + self._slab])
            encoded, stop = self._scorer.encode_candidates(slab), first + len(slab.ids)
            packed = self._kernel.pack_candidates(encoded)
            for batch in batches:
                part, scores, widths = batch.part, batch.scores, batch.undecided.widths.zero_()
                list_known(known.take(part), first, stop, batch.undecided)
                of_known = widths.clone()
                self._score_undecided(batch, targets[part], encoded, packed, above[part])
                start = torch.arange(len(scores)) * scores.shape[1]
                middle = start + of_known * batch.is_settled
                counts[part] += count_in_spans(scores, middle, start + widths, targets[part])
                counts[part] -= count_in_spans(scores, start, middle, targets[part])
            advance(stop / len(candidates), "")
        return counts + above, torch.cat([batch.is_settled for batch in batches])

    def keep_best(
        self,
        lookups: Sequence[Lookup],
        candidates: Tensor,
        best: Tensor,
        places: Tensor,
        known: Known,
        advance: Advance,
    ) -> Tensor:
        """Goes through the candidates in rounds, each with a threshold from those before.

        The k-th best score so far would be a safe threshold, but would let many candidates through.
        A higher one is therefore guessed, and the guess is checked at the end.
        """
        (size, top), table = best.shape, lookups[0].table
        batches = self._batches(lookups, _MOST_UNDECIDED + 2 * top)
        order, seen = _evenly_spread(len(candidates)), 0
        thresholds, guesses = torch.full((size,), -torch.inf), []
        while seen < len(order):
            columns = order[seen : seen + min(self._slab, (_GROWTH - 1) * seen or _SAMPLE)]
            encoded = self._scorer.encode_candidates(Lookup(table, candidates[columns]))
            packed = self._kernel.pack_candidates(encoded) if seen else None
            seen += len(columns)
            kept = _most_expected(top, seen / len(order))
            for batch in batches:
                part, scores, (rows, widths) = batch.part, batch.scores, batch.undecided
                if packed:
                    widths.zero_()
                    self._score_undecided(batch, thresholds[part], encoded, packed, None)
                else:
                    rows, scores = torch.arange(len(columns))[None], torch.empty(len(scores), seen)
                    self._scorer.compare(batch.encoded, encoded, rows, None, scores)
                    widths.fill_(seen)
                into = best[part], places[part]
                keep_best_listed(scores, rows, widths, columns, *into, kept, known.take(part))
            thresholds = torch.maximum(thresholds, best[:, kept - 1])
            guesses.append((best[:, kept - 1].clone(), places[:, kept - 1].clone()))
            advance(seen / len(order), "")
        # Whatever a round has dropped comes after its guess. So must not the k-th best.
        last, last_place = best[:, -1], places[:, -1]
        is_settled = torch.cat([batch.is_settled for batch in batches])
        for guess, place in guesses[:-1]:
            is_settled &= (last > guess) | (last == guess) & (last_place <= place)
        return is_settled

    def _batches(self, lookups: Sequence[Lookup], capacity: int) -> list[_Batch]:
        encoded, batches = self._scorer.encode_queries(lookups), []
        shape = min(len(encoded), _BATCH), capacity + -capacity % WIDTH
        rows, scores = torch.empty(shape, dtype=torch.int64), torch.empty(shape)
        for top in range(0, len(encoded), _BATCH):
            own = encoded[part := slice(top, top + _BATCH)]
            size, packed = len(own), self._kernel.pack_queries(own)
            undecided = Undecided(rows[:size], torch.empty(size, dtype=torch.int64))
            is_settled = torch.ones(size, dtype=torch.bool)
            batches.append(_Batch(part, own, packed, undecided, scores[:size], is_settled))
        return batches

    def _score_undecided(
        self,
        batch: _Batch,
        targets: Tensor,
        encoded: Tensor,
        packed: PackedCandidates,
        above: Tensor | None,
    ) -> None:
        """Screens a slab of candidates, and scores each list. One that is too long is emptied."""
        self._kernel(batch.packed, targets, packed, above, batch.undecided)
        rows, widths = batch.undecided
        widths *= batch.is_settled.logical_and_(widths <= rows.shape[1])
        score_lists(self._scorer.plans, batch.encoded, encoded, rows, widths, batch.scores)


def _evenly_spread(size: int) -> Tensor:
    """An order of range(size) in which any first part is spread over the whole range."""
    step = round(size * (math.sqrt(5) - 1) / 2)
    while math.gcd(step, size) > 1:
        step += 1
    return torch.arange(size) * step % size


def _most_expected(top: int, share: float) -> int:
    """How many of the top k this share of the candidates holds at most, save by rare chance."""
    mean = top * share
    return min(top, math.ceil(mean + 3 * math.sqrt(mean * (1 - share)) + 2))
