"""One pass over the pairs: score = weight · link(sums) + query's bias + candidate's bias.

queries (B, ·): from column `q_at`, the weight, the bias and the link's four numbers
candidates (R, ·): from column `t_at`, the bias and ‖t‖
block (G, N)    sums (1 or 2, B, N)    scores (B, ·), of which the last N columns
"""

from functools import cache
from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from rootward.kernels.cuda.launching import Block, launch
from rootward.kernels.cuda.source import lanewise_function
from rootward.kernels.cuda.tiling import tile
from rootward.kernels.recorded.links import Link, lift
from rootward.kernels.recorded.plans import Plan

_QUERIES, _CANDIDATES = 8, 64


@cache
def _formula(link: Link) -> Any:
    def linked(first: Any, second: Any, norm: Any, *query: Any) -> list[Any]:
        norms = norm, 1 / norm
        value, by_sums, by_query, by_norm = link.formula(
            (first, second), query, norms, lift(query[1], *norms)
        )
        return [value, *by_sums, *by_query, by_norm]

    return lanewise_function("link", linked, 7)


def run(
    plan: Plan,
    queries: Tensor,
    candidates: Tensor,
    block: Tensor,
    sums: Tensor,
    scores: Tensor,
    *,
    add: bool = False,
    gradients: tuple[Tensor, Tensor] | None = None,
) -> None:
    """Fill the scores, or add to them.

    With the queries' and candidates' `gradients`, add to those instead. `scores` is then a
    gradient, and the sums are replaced by theirs.
    """
    (groups, width), group_size = block.shape, len(queries) // len(block)
    tiles = groups * triton.cdiv(group_size, _QUERIES) * triton.cdiv(width, _CANDIDATES)
    launch(
        _link,
        (tiles,),
        *(queries, plan.query_numbers, queries.shape[1]),
        *(candidates, plan.candidate_numbers, candidates.shape[1]),
        *(block, group_size, width, sums[0], sums[-1], scores, scores.shape[1]),
        *(gradients or (None, None)),
        *(_formula(plan.link), plan.link.sums, plan.link.hyperbolic, add, _QUERIES, _CANDIDATES),
    )


@triton.jit(
    do_not_specialize=["q_at", "t_at", "q_row", "t_row", "group_size", "width", "score_row"],
    do_not_specialize_on_alignment=["block", "first_sums", "second_sums", "scores"],
)
def _link(
    queries: Block,
    q_at: Block,
    q_row: Block,
    candidates: Block,
    t_at: Block,
    t_row: Block,
    block: Block,
    group_size: Block,
    width: Block,
    first_sums: Block,
    second_sums: Block,
    scores: Block,
    score_row: Block,
    d_queries: Block,
    d_candidates: Block,
    LINK: tl.constexpr,
    SUMS: tl.constexpr,
    HYPERBOLIC: tl.constexpr,
    ADD: tl.constexpr,
    QUERIES: tl.constexpr,
    CANDIDATES: tl.constexpr,
) -> None:
    group, rows, real, left = tile(group_size, width, QUERIES, CANDIDATES)
    rows, real, columns = rows[:, None], real[:, None], left + tl.arange(0, CANDIDATES)[None, :]
    inside = real & (columns < width)
    q = q_at + rows * q_row
    t = t_at + tl.load(block + group * width + tl.minimum(columns, width - 1)) * t_row
    pair, score = rows * width + columns, scores + (rows + 1) * score_row - width + columns
    weight = tl.load(queries + q)
    value, by_first, by_second, by_0, by_1, by_2, by_3, by_norm = LINK(
        tl.load(first_sums + pair, inside, 0.0),
        tl.load(second_sums + pair, inside, 0.0),
        tl.load(candidates + t + 1),
        tl.load(queries + q + 2),
        tl.load(queries + q + 3),
        tl.load(queries + q + 4),
        tl.load(queries + q + 5),
    )
    if d_queries is None:
        biases = tl.load(queries + q + 1) + tl.load(candidates + t)
        if ADD:
            biases += tl.load(score, inside, 0.0)
        tl.store(score, weight * value + biases, inside)
    else:
        d_score = tl.load(score, inside, 0.0)
        d_value = d_score * weight
        tl.store(first_sums + pair, d_value * by_first, inside)
        _add_along(d_queries + q, d_score * value, inside, 1)
        _add_along(d_queries + q + 1, d_score, inside, 1)
        _add_along(d_candidates + t, d_score, inside, 0)
        if HYPERBOLIC:
            _add_along(d_queries + q + 2, d_value * by_0, inside, 1)
            _add_along(d_queries + q + 3, d_value * by_1, inside, 1)
            _add_along(d_candidates + t + 1, d_value * by_norm, inside, 0)
        if SUMS == 2:
            tl.store(second_sums + pair, d_value * by_second, inside)
            _add_along(d_queries + q + 4, d_value * by_2, inside, 1)
            _add_along(d_queries + q + 5, d_value * by_3, inside, 1)


@triton.jit
def _add_along(totals: Block, values: Block, inside: Block, AXIS: tl.constexpr) -> None:
    tl.atomic_add(totals, tl.sum(tl.where(inside, values, 0.0), AXIS, True), sem="relaxed")
