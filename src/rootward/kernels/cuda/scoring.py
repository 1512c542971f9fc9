"""The card's `Scorer`. Gradients are summed by atomic additions, whose order is not fixed."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rootward.kernels.cuda import linking, tiling
from rootward.kernels.cuda.program import Program
from rootward.kernels.interface import Formula, Scorer
from rootward.kernels.recorded.scoring import Memory, RecordedScorer
from rootward.kernels.recorded.symbols import Store


def scorer(formula: Formula) -> Scorer:
    return _Scorer(formula)


class _Scorer(RecordedScorer):
    lanes = tiling.LANES

    def program(self, stores: Sequence[Store]) -> Program:
        return Program(stores)

    def memory(self, table: Tensor) -> Memory:
        return lambda _, shape: table.new_empty(shape)  # PyTorch keeps a card's memory for reuse

    def compare(
        self,
        queries: Tensor,
        candidates: Tensor,
        block: Tensor,
        sums: list[Tensor] | None,
        scores: Tensor,
    ) -> None:
        shape = len(queries), block.shape[1]
        sums = sums or [scores.new_empty(plan.link.sums, *shape) for plan in self.plans]
        for number, (plan, of_plan) in enumerate(zip(self.plans, sums, strict=True)):
            for column, out in zip(plan.query_planes, of_plan, strict=True):
                tiling.forward(plan, queries, column, candidates, block, out)
            linking.run(plan, queries, candidates, block, of_plan, scores, add=number > 0)

    def compare_backward(
        self,
        queries: Tensor,
        candidates: Tensor,
        block: Tensor,
        sums: list[Tensor],
        d_scores: Tensor,
        ids: Sequence[Tensor],
    ) -> tuple[Tensor, Tensor]:
        gradients = torch.zeros_like(queries), torch.zeros_like(candidates)
        for plan, of_plan in zip(self.plans, sums, strict=True):
            linking.run(plan, queries, candidates, block, of_plan, d_scores, gradients=gradients)
            for column, d_sums in zip(plan.query_planes, of_plan, strict=True):
                tiling.backward(plan, queries, column, candidates, block, d_sums, *gradients)
        return gradients
