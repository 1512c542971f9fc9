"""A `Scorer` for a traced formula. Programs encode each row, and kernels compare the pairs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar

from torch import Tensor

from rootward.kernels.interface import OWN_COLUMNS, Formula, Lookup, Screen
from rootward.kernels.recorded.plans import lay_out
from rootward.kernels.recorded.symbols import Store, Symbol, constant, gradients, load

# Computes row i of each target from row ids[i] of each (matrix, ids) source, or row i without ids.
Program = Callable[[Sequence[tuple[Tensor, Tensor | None]], Sequence[Tensor]], None]
# Allocates a matrix. If it has a name, the next call with that name may reuse its memory.
Memory = Callable[[str | None, tuple[int, ...]], Tensor]
_MOST_REUSED = 1 << 22  # floats: scoring holds on to no larger matrix after its call


class RecordedScorer(ABC):
    lanes: ClassVar[int]  # a plane is padded to a multiple of this
    saves: ClassVar[bool] = False  # whether a link's saved values follow its sums

    def __init__(self, formula: Formula) -> None:
        # Sources: the query's lookups, then the answers, and then what `_backward` names.
        self.formula, self._widths = formula, (*formula.widths, formula.widths[0])
        self._rows: list[Any] = [load(source, w) for source, w in enumerate(self._widths)]
        query = formula.query(self._rows[:-1])
        as_candidates = [formula.candidates(self._rows[source]) for source in (-1, 0)]
        self._own: list[Any] = [query.define(candidates) for candidates in as_candidates]
        self.plans, self._queries, self._candidates = lay_out(query, as_candidates[1], self.lanes)
        self._encode_queries = self.program(self._queries.stores)
        self._encode_candidates = self.program(self._candidates.stores)

    @property
    def screen(self) -> Screen | None:
        return None

    @abstractmethod
    def program(self, stores: Sequence[Store]) -> Program: ...

    @abstractmethod
    def memory(self, table: Tensor) -> Memory:
        """The allocator for a call on this table."""

    @abstractmethod
    def compare(
        self,
        queries: Tensor,
        candidates: Tensor,
        block: Tensor,
        sums: list[Tensor] | None,
        scores: Tensor,
    ) -> None:
        """Fill the last N columns of the scores, and each plan's sums (1 or 2, B, N) if given."""

    @abstractmethod
    def compare_backward(
        self,
        queries: Tensor,
        candidates: Tensor,
        block: Tensor,
        sums: list[Tensor],
        d_scores: Tensor,
        ids: Sequence[Tensor],
    ) -> tuple[Tensor, Tensor]:
        """The gradients of the queries and of the candidates. The sums are overwritten.

        `ids` are those of the queries' lookups.
        """

    @cached_property
    def _forward(self) -> Program:
        own = [Store(score, 1, column, 1) for column, score in enumerate(self._own)]
        return self.program(self._queries.stores + own)

    @cached_property
    def _backward(self) -> Program:
        d_queries, d_scores, weights = range(len(self._widths), len(self._widths) + 3)
        seeds = self._queries.seeds(d_queries)
        seeds += [(score, load(d_scores, 1, column)) for column, score in enumerate(self._own)]
        if self.formula.penalty:
            penalty: Any = self.formula.penalty(self._rows[:-1], self._rows[-1])
            seeds.append((penalty, load(weights, 1)))
        return self.program(gradient_stores(seeds, self._widths))

    @cached_property
    def _candidates_backward(self) -> Program:
        return self.program(gradient_stores(self._candidates.seeds(1), self._widths[:1]))

    @property
    def candidate_width(self) -> int:
        return self._candidates.width

    def encode_queries(self, lookups: Sequence[Lookup]) -> Tensor:
        """A row for each query, as the plans lay it out. The next call may reuse its memory."""
        queries = self._encoded(lookups[0], "scored queries", self._queries.width)
        self._encode_queries(_contiguous(lookups), [queries])
        return queries

    def encode_candidates(self, rows: Lookup) -> Tensor:
        """The same for candidates."""
        encoded = self._encoded(rows, "scored candidates", self._candidates.width)
        self._encode_candidates(_contiguous([rows]), [encoded])
        return encoded

    def _encoded(self, rows: Lookup, name: str, width: int) -> Tensor:
        shape = rows.ids.shape[0], width
        return self.memory(rows.table)(name if math.prod(shape) <= _MOST_REUSED else None, shape)

    def score(self, lookups: Sequence[Lookup], candidates: Tensor, block: Tensor) -> Tensor:
        table, anchors = lookups[0]
        scores = self.memory(table)(None, (anchors.shape[0], block.shape[1]))
        encoded = self.encode_candidates(Lookup(table, candidates))
        self.compare(self.encode_queries(lookups), encoded, block.contiguous(), None, scores)
        return scores

    def differentiate(
        self, lookups: Sequence[Lookup], answers: Tensor, candidates: Tensor, block: Tensor
    ) -> tuple[Tensor, Callable[..., Sequence[Tensor]]]:
        new, size, width = self.memory(lookups[0].table), answers.shape[0], block.shape[1]
        sources, block = _contiguous(lookups), block.contiguous()
        sources.append((sources[0][0], answers.contiguous()))
        chosen = sources[0][0], candidates.contiguous()
        queries = new("queries", (size, self._queries.width))
        scores = new("scores", (size, OWN_COLUMNS + width))
        encoded = new("candidates", (candidates.shape[0], self._candidates.width))
        planes = (plan.link.sums + self.saves * plan.link.saved for plan in self.plans)
        sums = [new(f"sums{i}", (count, size, width)) for i, count in enumerate(planes)]
        self._forward(sources, [queries, scores])
        self._encode_candidates([chosen], [encoded])
        self.compare(queries, encoded, block, sums, scores)

        def pullback(gradient: Tensor, weights: Tensor, others: Any = None) -> Sequence[Tensor]:
            """`others` are the program's targets for the lookups after the first, if given."""
            d_scores, ids = gradient.contiguous(), [ids for _, ids in sources]
            d_queries, d_encoded = self.compare_backward(
                queries, encoded, block, sums, d_scores, ids
            )
            d_entities = new("d_entities", (2 * size + encoded.shape[0], self._widths[0]))
            d_anchors, d_answers, d_candidates = d_entities.tensor_split((size, 2 * size))
            d_others = others or [new(f"d{i}", (size, w)) for i, w in enumerate(self._widths[1:-1])]
            seeds = d_queries, d_scores, weights.contiguous().view(-1, 1)
            self._backward(
                [*sources, *((seed, None) for seed in seeds)], [d_anchors, *d_others, d_answers]
            )
            self._candidates_backward([chosen, (d_encoded, None)], [d_candidates])
            return [d_entities, *d_others]

        return scores, pullback


def _contiguous(lookups: Sequence[Lookup]) -> list[tuple[Tensor, Tensor]]:
    return [(table.contiguous(), ids.contiguous()) for table, ids in lookups]


def gradient_stores(seeds: list[tuple[Symbol, Symbol]], widths: Sequence[int]) -> list[Store]:
    """Stores that write the gradient of source s to target s, with 0 in the unused columns."""
    found = sorted(gradients(seeds).items(), key=lambda pair: pair[0].detail)
    stores = []
    for source, width in enumerate(widths):
        column = 0
        for loaded, gradient in found:
            if loaded.detail[0] == source:
                start = loaded.detail[1]
                stores.append(Store(constant(0), source, column, start - column))
                stores.append(Store(gradient, source, start, loaded.width))
                column = start + loaded.width
        stores.append(Store(constant(0), source, column, width - column))
    return [store for store in stores if store.width]
