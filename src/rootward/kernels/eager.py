"""A `Scorer` for a formula that cannot be traced.

PyTorch computes the queries and the candidates' vectors, and autograd their gradients. Each side is
packed into one matrix, and the kernels compare the two as they would a model's tables.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rootward.kernels.comparisons import map_leaves
from rootward.kernels.interface import Formula, Kernels, Lookup, Pullback, Scorer


class EagerScorer:
    screen = None

    def __init__(self, formula: Formula, kernels: Kernels) -> None:
        self._formula, self._kernels = formula, kernels
        self._comparer: Scorer | None = None

    @torch.no_grad()
    def score(self, lookups: Sequence[Lookup], candidates: Tensor, block: Tensor) -> Tensor:
        rows = [table[ids] for table, ids in lookups]
        comparer, queries, encoded = self._encode(rows, lookups[0].table[candidates])
        ids = _numbers(queries)
        no_anchors = Lookup(encoded, torch.zeros_like(ids))  # the packed formula reads none
        return comparer.score([no_anchors, Lookup(queries, ids)], _numbers(encoded), block)

    @torch.enable_grad()
    def differentiate(
        self, lookups: Sequence[Lookup], answers: Tensor, candidates: Tensor, block: Tensor
    ) -> tuple[Tensor, Pullback]:
        (table, anchors), size = lookups[0], len(answers)
        entities = table[torch.cat((anchors, answers, candidates))].requires_grad_()
        others = [table[ids].requires_grad_() for table, ids in lookups[1:]]
        rows = [entities[:size], *others]
        comparer, queries, encoded = self._encode(rows, entities)
        ids = _numbers(encoded)
        scores, of_packed = comparer.differentiate(
            [Lookup(encoded.detach(), ids[:size]), Lookup(queries.detach(), ids[:size])],
            ids[size : 2 * size],
            ids[2 * size :],
            block,
        )
        outputs = [encoded, queries]
        if self._formula.penalty:
            outputs.append(self._formula.penalty(rows, entities[size : 2 * size]))

        def pullback(gradient: Tensor, weights: Tensor) -> Sequence[Tensor]:
            seeds = [*of_packed(gradient, weights), weights[:, None]][: len(outputs)]
            found = torch.autograd.grad(outputs, [entities, *others], seeds, materialize_grads=True)
            return [of_rows.contiguous() for of_rows in found]

        return scores, pullback

    def _encode(self, rows: Sequence[Tensor], entities: Tensor) -> tuple[Scorer, Tensor, Tensor]:
        """The scorer of the packed formula, the packed queries, and the packed entities."""
        query, queries = _packed(self._formula.query(rows))
        candidates, encoded = _packed(self._formula.candidates(entities))
        if self._comparer is None:
            self._comparer = self._kernels.scorer(
                Formula(
                    widths=(encoded.shape[1], queries.shape[1]),
                    query=lambda rows: _unpacked(query, rows[1]),
                    candidates=lambda row: _unpacked(candidates, row),
                )
            )
        return self._comparer, queries, encoded


def _numbers(matrix: Tensor) -> Tensor:
    return torch.arange(len(matrix), device=matrix.device)


def _packed(side: Any) -> tuple[Any, Tensor]:
    """A `Query` or `Candidates` with columns in place of its tensors, and those side by side."""
    tensors: list[Tensor] = []

    def place(leaf: Any) -> Any:
        if not isinstance(leaf, Tensor):
            return leaf
        start = sum(tensor.shape[1] for tensor in tensors)
        tensors.append(leaf)
        return slice(start, start + leaf.shape[1])

    return map_leaves(place, side), torch.cat(tensors, 1)


def _unpacked(layout: Any, rows: Tensor) -> Any:
    return map_leaves(lambda leaf: rows[..., leaf] if isinstance(leaf, slice) else leaf, layout)
