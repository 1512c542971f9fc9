"""The CPU's `Scorer`: programs for the row-wise parts, with the pairwise kernels between them."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rootward.kernels.cpu import linking, tiling
from rootward.kernels.cpu.jit import Array, empty, match_threads, view
from rootward.kernels.cpu.plans import lay_out
from rootward.kernels.cpu.tape.program import Program, Store
from rootward.kernels.cpu.tape.symbols import Symbol, constant, gradients, load
from rootward.kernels.interface import OWN_COLUMNS, Formula, Lookup, Pullback, Scorer

# Each thread adds up its own gradient of the candidates. Fewer threads work where these are large.
_GRADIENT_FLOATS = 1 << 27


class _Buffers:
    """Memory that every step uses again. Fresh memory costs page faults and cache misses."""

    def __init__(self) -> None:
        self._held: dict[str, Array] = {}

    def __call__(self, name: str, *shape: int) -> Array:
        size = math.prod(shape)
        if name not in self._held or len(self._held[name]) < size:
            self._held[name] = empty(size + size // 8)
        return self._held[name][:size].reshape(shape)


def _fresh(name: str, *shape: int) -> Array:
    return empty(*shape)


def scorer(formula: Formula) -> Scorer:
    return _Scorer(formula)


class _Scorer:
    def __init__(self, formula: Formula) -> None:
        # Sources: the query's lookups, then the answers, and then what `_backward` names.
        self._formula, self._widths = formula, (*formula.widths, formula.widths[0])
        self._rows: list[Any] = [load(source, w) for source, w in enumerate(self._widths)]
        query = formula.query(self._rows[:-1])
        as_candidates = [formula.candidates(self._rows[source]) for source in (-1, 0)]
        self._own: list[Any] = [query.define(candidates) for candidates in as_candidates]
        self._plans, self._queries, self._candidates = lay_out(query, as_candidates[1])
        self._buffer = _Buffers()
        self._encode_queries = Program(self._queries.stores)
        self._encode_candidates = Program(self._candidates.stores)

    @cached_property
    def _forward(self) -> Program:
        own = [Store(score, 1, column, 1) for column, score in enumerate(self._own)]
        return Program(self._queries.stores + own)

    @cached_property
    def _backward(self) -> Program:
        d_queries, d_scores, weights = range(len(self._widths), len(self._widths) + 3)
        seeds = self._queries.seeds(d_queries)
        seeds += [(score, load(d_scores, 1, column)) for column, score in enumerate(self._own)]
        if self._formula.penalty:
            penalty: Any = self._formula.penalty(self._rows[:-1], self._rows[-1])
            seeds.append((penalty, load(weights, 1)))
        return _gradient_program(seeds, self._widths)

    @cached_property
    def _candidates_backward(self) -> Program:
        return _gradient_program(self._candidates.seeds(1), self._widths[:1])

    def score(self, lookups: Sequence[Lookup], candidates: Tensor, block: Tensor) -> Tensor:
        match_threads()
        sources = [(view(table), view(ids)) for table, ids in lookups]
        queries = empty(len(sources[0][1]), self._queries.width)
        self._encode_queries(sources, [queries])
        scores = empty(len(queries), block.shape[1])
        self._compare(queries, (sources[0][0], view(candidates)), view(block), scores, _fresh)
        return torch.from_numpy(scores)

    def differentiate(
        self, lookups: Sequence[Lookup], answers: Tensor, candidates: Tensor, block: Tensor
    ) -> tuple[Tensor, Pullback]:
        match_threads()
        sources = [(view(table), view(ids)) for table, ids in lookups]
        entities, size, places = sources[0][0], len(answers), view(block)
        sources.append((entities, view(answers)))
        chosen = entities, view(candidates)
        queries = self._buffer("queries", size, self._queries.width)
        scores = self._buffer("scores", size, OWN_COLUMNS + places.shape[1])
        self._forward(sources, [queries, scores])
        encoded, sums = self._compare(queries, chosen, places, scores, self._buffer)

        def pullback(gradient: Tensor, weights: Tensor) -> Sequence[Tensor]:
            d_scores, in_order = view(gradient), np.arange(max(size, len(encoded)))
            d_queries, d_encoded = self._compare_back(queries, encoded, places, sums, d_scores)
            d_entities = self._buffer("d_entities", 2 * size + len(encoded), entities.shape[1])
            d_others = [self._buffer(f"d{i}", size, w) for i, w in enumerate(self._widths[1:-1])]
            seeds = [
                (seed, in_order) for seed in (d_queries, d_scores, view(weights).reshape(-1, 1))
            ]
            self._backward(
                sources + seeds, [d_entities[:size], *d_others, d_entities[size : 2 * size]]
            )
            self._candidates_backward([chosen, (d_encoded, in_order)], [d_entities[2 * size :]])
            return [torch.from_numpy(matrix) for matrix in (d_entities, *d_others)]

        return torch.from_numpy(scores), pullback

    def _compare(
        self,
        queries: Array,
        chosen: tuple[Array, Array],
        block: Array,
        scores: Array,
        memory: Callable[..., Array],
    ) -> tuple[Array, list[Array]]:
        """Fill the last N columns of the scores. Returns the encoded candidates and the sums."""
        candidates = memory("candidates", len(chosen[1]), self._candidates.width)
        self._encode_candidates([chosen], [candidates])
        threads, all_sums = min(torch.get_num_threads(), len(queries)), list[Array]()
        for plan in self._plans:
            sums = memory(f"sums{len(all_sums)}", plan.link.sums, len(queries), block.shape[1])
            for column, out in zip(plan.query_planes, sums, strict=True):
                tiling.forward_kernel(plan.term)(
                    queries,
                    column,
                    candidates,
                    plan.candidate_planes,
                    plan.dim,
                    block,
                    out,
                    threads,
                )
            linking.forward_kernel(plan.link)(
                *(queries, plan.query_numbers, candidates, plan.candidate_numbers),
                *(block, sums, scores, bool(all_sums), threads),
            )
            all_sums.append(sums)
        return candidates, all_sums

    def _compare_back(
        self,
        queries: Array,
        candidates: Array,
        block: Array,
        all_sums: list[Array],
        d_scores: Array,
    ) -> tuple[Array, Array]:
        threads = min(
            torch.get_num_threads(), len(queries), 1 + _GRADIENT_FLOATS // candidates.size
        )
        d_queries = self._buffer("d_queries", *queries.shape)
        d_candidates = self._buffer("d_candidates", threads, *candidates.shape)
        outputs = d_queries, d_candidates
        d_candidates.fill(0)
        for plan, sums in zip(self._plans, all_sums, strict=True):
            linking.backward_kernel(plan.link)(
                *(queries, plan.query_numbers, candidates, plan.candidate_numbers),
                *(block, sums, d_scores, *outputs),
            )
            for column, d_sums in zip(plan.query_planes, sums, strict=True):
                tiling.backward_kernel(plan.term)(
                    *(queries, column, candidates, plan.candidate_planes, plan.dim),
                    *(block, d_sums, *outputs),
                )
        for part in d_candidates[1:]:
            d_candidates[0] += part
        return d_queries, d_candidates[0]


def _gradient_program(seeds: list[tuple[Symbol, Symbol]], widths: Sequence[int]) -> Program:
    """Writes the gradient of source s, of the given width, to target s."""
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
    return Program([store for store in stores if store.width])
