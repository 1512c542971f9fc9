"""What the kernels of a comparison share: the layout of their matrices, and the loop over groups.

queries (B, ·)    candidates (R, ·)    block (G, N)
scores (B, ·), of which the last N columns
sums (·, B, N): for the backward pass, each of the link's sums and then its saved values
"""

from collections.abc import Iterator
from typing import NamedTuple

from rootward.kernels.cpu.values import Index, Matrix, Pointer, loop
from rootward.kernels.recorded.plans import Plan


class Columns(NamedTuple):
    """A plan's columns, as a kernel's arguments. Planes of `dim` numbers follow each other."""

    dim: Index
    query_planes: Index
    query_numbers: Index
    candidate_planes: Index
    candidate_numbers: Index


def columns_of(plan: Plan) -> tuple[int, ...]:
    of_queries = plan.query_planes[0], plan.query_numbers
    return plan.dim, *of_queries, plan.candidate_planes, plan.candidate_numbers


def groups_of(
    first: Index, stop: Index, queries: Matrix, block: Matrix
) -> Iterator[tuple[Index, Index, Pointer]]:
    """Loops over the groups that some queries are in: (first query, stop, the block's row)."""
    size = queries.rows // block.rows
    for group in loop(first // size, (stop + size - 1) // size):
        yield (group * size).at_least(first), ((group + 1) * size).at_most(stop), block.row(group)
