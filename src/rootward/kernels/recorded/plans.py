"""How each comparison is run: a term to sum, a link, and the columns that hold what they read."""

from typing import Any, NamedTuple, assert_never

from rootward.geometry.givens import unzip
from rootward.geometry.hyperboloid import inner, length
from rootward.kernels import comparisons as kinds
from rootward.kernels.recorded import links, terms
from rootward.kernels.recorded.symbols import Store, Symbol, Value, constant, load

# A plan's numbers for each query: its weight, its bias, and the link's four.
QUERY_NUMBERS = 6


class Layout:
    """The columns of a matrix with a row per query or candidate. Its gradient has the same ones."""

    def __init__(self, lanes: int) -> None:
        self.width, self._lanes = 0, lanes
        self.stores: list[Store] = []
        # (value, column, factor): the value's gradient is that column's, times the factor.
        self._differentiated: list[tuple[Symbol, int, Value]] = []

    def add_planes(self, term: terms.Term, vector: Any, scale: Any = None) -> int:
        """Append a vector's planes, each padded to whole registers. Returns the first column."""
        start = self.width
        if term is terms.PHASE:
            planes, factor = self._angle_planes(vector * 0.5)
            self._differentiated.append((vector, start, factor))
        elif term is terms.COMPLEX:
            planes = [*unzip(vector)]
        else:
            planes = [vector] if scale is None else [vector, scale]
        for plane in planes:
            self._add(plane, plane.width, differentiated=not term.angular)
            self._pad()
        return start

    def _angle_planes(self, half: Symbol) -> tuple[list[Any], Value]:
        return [half.sin(), half.cos()], 1.0

    def add_numbers(self, numbers: list[Any]) -> int:
        start = self.width
        for number in numbers:
            self._add(number, 1, differentiated=isinstance(number, Symbol))
        self.width += -self.width % self._lanes  # never read
        return start

    def seeds(self, source: int) -> list[tuple[Symbol, Symbol]]:
        """(value, gradient) pairs that start the backward pass. The gradients are in `source`."""
        return [(x, load(source, x.width, at) * factor) for x, at, factor in self._differentiated]

    def _add(self, value: Value, width: int, *, differentiated: bool) -> None:
        self.stores.append(Store(constant(value), 0, self.width, width))
        if differentiated:
            self._differentiated.append((constant(value), self.width, 1.0))
        self.width += width

    def _pad(self) -> None:
        if padding := -self.width % self._lanes:
            self._add(0.0, padding, differentiated=False)


class _QueryLayout(Layout):
    def _angle_planes(self, half: Symbol) -> tuple[list[Any], Value]:
        cosine = half.cos() + 1e-20  # never 0, so that the tangent is finite
        return [half.sin() / cosine, cosine.abs()], cosine.abs()


class Plan(NamedTuple):
    term: terms.Term
    link: links.Link
    width: int  # of a plane
    dim: int  # of a padded plane
    query_planes: tuple[int, ...]  # columns, one for each of the link's sums
    query_numbers: int
    candidate_planes: int
    candidate_numbers: int


def lay_out(
    query: kinds.Query, candidates: kinds.Candidates, lanes: int
) -> tuple[list[Plan], Layout, Layout]:
    """A plan for each term of a query made of symbols, and both sides' layouts."""
    plans, of_queries, of_candidates = [], _QueryLayout(lanes), Layout(lanes)
    query_bias, candidate_bias = query.bias, candidates.bias
    for (weight, comparison), vector in zip(query.terms, candidates.vectors, strict=True):
        term, link, points, scale, numbers = _decompose(comparison)
        numbers = [weight, query_bias, *numbers, 0.0, 0.0, 0.0, 0.0][:QUERY_NUMBERS]
        candidate_planes = of_candidates.add_planes(term, vector)
        plans.append(
            Plan(
                term,
                link,
                width=vector.shape[-1] // (2 if term is terms.COMPLEX else 1),
                dim=(of_candidates.width - candidate_planes) // term.candidate_planes,
                query_planes=tuple(of_queries.add_planes(term, point, scale) for point in points),
                query_numbers=of_queries.add_numbers(numbers),
                candidate_planes=candidate_planes,
                candidate_numbers=of_candidates.add_numbers(
                    [candidate_bias, length(vector) if link.hyperbolic else 1.0]
                ),
            )
        )
        query_bias = candidate_bias = 0.0  # the first term carries both
    return plans, of_queries, of_candidates


def _decompose(
    comparison: kinds.Comparison,
) -> tuple[terms.Term, links.Link, list[Any], Any, list[Any]]:
    """The term, the link, a point for each of its sums, their scale, and the link's numbers."""
    match comparison:
        case kinds.Inner(point):
            return terms.PRODUCT, links.IDENTITY, [point], None, []
        case kinds.Euclidean(point, scale, squared):
            term = terms.SQUARE if scale is None else terms.SCALED_SQUARE
            return term, links.IDENTITY if squared else links.ROOT, [point], scale, []
        case kinds.Manhattan(point, scale):
            term = terms.ABSOLUTE if scale is None else terms.SCALED_ABSOLUTE
            return term, links.IDENTITY, [point], scale, []
        case kinds.ComplexManhattan(point):
            return terms.COMPLEX, links.IDENTITY, [point], None, []
        case kinds.Phase(point):
            return terms.PHASE, links.IDENTITY, [point], None, []
        case kinds.Hyperbolic(q, root_c, shift):
            if shift is None:
                return terms.PRODUCT, links.HYPERBOLIC, [q.space], None, [q.height, root_c]
            numbers = [q.height, root_c, shift.height, inner(q.space, shift.space)]
            return terms.PRODUCT, links.SHIFTED_HYPERBOLIC, [q.space, shift.space], None, numbers
    assert_never(comparison)
