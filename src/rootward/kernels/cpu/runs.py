"""Scores for training, where the work on a relation is done once for each run of its queries.

A *run* is a stretch of consecutive queries that agree in every lookup but the entities'. The number
of runs is known only to the kernels, so their tensors have a row for each query, and use the first.
All of this runs on one thread.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from rootward.kernels.cpu.lanes import WIDTH
from rootward.kernels.cpu.native import Kernel, Thread
from rootward.kernels.cpu.program import Program
from rootward.kernels.cpu.scoring import CpuScorer
from rootward.kernels.cpu.values import Index, Matrix, Variable, choose, loop
from rootward.kernels.interface import Formula, Lookup, Pullback
from rootward.kernels.recorded.hoisting import hoist
from rootward.kernels.recorded.scoring import gradient_stores
from rootward.kernels.recorded.symbols import Store, constant, load


class Runs(NamedTuple):
    lookups: list[Lookup]  # each run's rows, and then ids of −1
    of_queries: Tensor  # each query's run
    total: Tensor  # (1,): the number of runs


def find_runs(lookups: Sequence[Lookup]) -> Runs:
    size = lookups[0].ids.shape[0]
    of_queries, *firsts = torch.empty(1 + len(lookups), size, dtype=torch.int64)
    total = torch.empty(1, dtype=torch.int64)
    _find_runs(of_queries, total, *(ids for _, ids in lookups), *firsts, threads=1)
    return Runs(
        [Lookup(x.table, ids) for x, ids in zip(lookups, firsts, strict=True)], of_queries, total
    )


@Kernel
def _find_runs(thread: Thread, of_queries: Matrix, total: Matrix, *columns: Matrix) -> None:
    given, firsts = columns[: len(columns) // 2], columns[len(columns) // 2 :]
    run = Variable(Index("0"))
    for row in loop(0, of_queries.rows):
        previous = number = run.value
        for ids in given:
            is_same = ids.integer(row).equals(ids.integer((row - 1).at_least(0)))
            number = choose(is_same, number, previous + 1)
        for ids, of_runs in zip(given, firsts, strict=True):
            of_runs.set_integer(row, -1)
            of_runs.set_integer(number, ids.integer(row))
        of_queries.set_integer(row, number)
        run.value = number
    total.set_integer(0, run.value + 1)


class RunScorer:
    def __init__(self, formula: Formula) -> None:
        stores, rest = hoist(formula, WIDTH)
        self._scorer, self._widths, self._width = CpuScorer(rest), formula.widths, rest.widths[1]
        self._forward = Program([*stores, Store(constant(0), 1, 0, self._width)])
        seeds = [(x, load(len(self._widths), width, column)) for x, _, column, width in stores]
        backward = gradient_stores(seeds, self._widths)
        self._backward = Program([x._replace(target=x.target - 1) for x in backward if x.target])

    def release_memory(self) -> None:
        self._scorer.release_memory()

    def differentiate(
        self, anchors: Lookup, runs: Runs, answers: Tensor, candidates: Tensor, block: Tensor
    ) -> tuple[Tensor, Pullback]:
        """As `Scorer.differentiate`, but all gradients except the entities' have a row per run."""
        new, size = self._scorer.memory(anchors.table), answers.shape[0]
        sources = [anchors, *runs.lookups]
        hoisted, d_hoisted = (new(name, (size, self._width)) for name in ("hoisted", "d_hoisted"))
        self._forward(sources, [hoisted, d_hoisted], runs.total)  # the gradient starts as 0
        scores, of_rest = self._scorer.differentiate(
            [anchors, Lookup(hoisted, runs.of_queries)], answers, candidates, block
        )

        def pullback(gradient: Tensor, weights: Tensor) -> Sequence[Tensor]:
            d_entities, _ = of_rest(gradient, weights, [Lookup(d_hoisted, runs.of_queries)])
            d_others = [new(f"d_runs{i}", (size, w)) for i, w in enumerate(self._widths[1:])]
            self._backward([*sources, (d_hoisted, None)], d_others, runs.total)
            return [d_entities, *d_others]

        return scores, pullback
