"""Evidence from what kind of thing a candidate is: its degrees, its relations and its types."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from rootward.evidence.arrays import NONE, Array, Candidates, Features, Queries
from rootward.evidence.compiled import (
    bisect,
    find_group,
    in_threads,
    int64,
    kernel,
    logarithms,
    reverse,
)
from rootward.evidence.matrices import answer_counts, busiest_anchors
from rootward.evidence.source import Context, Source
from rootward.graph import directed
from rootward.graph.facts import Adjacency, FactIndex
from rootward.graph.graph import Graph

_PROPOSALS = 8
_MOST_GROUPS = 128  # of one entity that are looked at
_MOST_ENTITIES = 100_000  # that are counted to see which relations go together

# The *fit* of a relation s that an entity has is P(an entity stands at this end of the query's
# relation | it has s). It tells types apart where the graph declares none.
_COUNTS = (
    "anchor's degree",
    "anchor's known answers",
    "candidate's degree",
    "candidate's count as an answer",
    "candidate's count as an anchor",
    "anchor's count as an answer",
)
_SHARES = (
    "is the anchor itself",
    "candidate's share of the answers",
    "mean fit of the candidate's relations",
    "best fit of the candidate's relations",
    "worst fit of the candidate's relations",
    "overlap of the two entities' relations",
    "mean fit of the anchor's relations",
)
_OF_TYPES = ("share of answers with this type", "the same, for the anchor's type", "same type")
_SCALES = np.array(
    [1] * len(_COUNTS) + [1, 1000, 30, 30, 30, 3, 30] + [0] * len(_OF_TYPES), np.float32
)


class Types(Source):
    name, features = "types", _COUNTS + _SHARES + _OF_TYPES

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        graph, links = self.graph, self.links
        degrees = answer_counts(graph, links)
        sizes = degrees.data
        self._totals = np.bincount(links.relations, sizes, degrees.shape[1])
        self._together = _relations_together(degrees)
        self._busiest = busiest_anchors(degrees, _PROPOSALS, fewest=2)
        self._kinds = _kinds_of(graph)
        if self._kinds is not None:
            anchors = np.repeat(self._kinds, degrees.sum(1))
            keys = self._keys(links.relations.repeat(sizes), anchors, self._kinds[links.neighbours])
            self._kind_counts = [np.unique(column, return_counts=True) for column in keys]

    def propose(self, queries: Queries, excluded: FactIndex) -> Candidates:
        """The relation's most frequent answers. The pipeline drops any that are excluded."""
        return np.asarray(self._busiest[directed.reverse(queries[:, 1])])

    def measure(self, queries: Queries, candidates: Candidates) -> Features:
        values = np.zeros((*candidates.shape, len(_SCALES)), np.float32)

        def work(first: int, last: int) -> None:
            arguments = self.links, self._totals, *self._together, np.zeros((3, len(self._totals)))
            _measure(first, last, queries, candidates, values, *arguments)

        in_threads(work, len(queries))
        values = logarithms(values, _SCALES)
        if self._kinds is not None:
            values[..., -len(_OF_TYPES) :] = self._of_kinds(queries, candidates)
        return values

    def explain(self, queries: Queries, candidates: Candidates) -> list[list[str | None]]:
        column = _COUNTS.index("candidate's count as an answer")
        counts = np.expm1(self.measure(queries, candidates)[..., column]).round().astype(int)
        relations = self.graph.relations.labels_of(directed.relation_of(queries[:, 1]))
        ends = np.where(directed.side_of(queries[:, 1]), "head", "tail")
        return [
            [f"the {end} of {n:,} other {relation} facts" if n > 1 else None for n in row]
            for relation, end, row in zip(relations, ends, counts.tolist(), strict=True)
        ]

    def _keys(self, relations: Array, anchors: Array, answers: Array) -> tuple[Array, ...]:
        """Keys to count by: (relation, answer's kind), (relation, anchor's kind), and all three."""
        assert self._kinds is not None
        kinds = int(self._kinds.max()) + 1
        base = relations.astype(np.int64) * kinds
        return base + answers, base + anchors, (base + anchors) * kinds + answers

    def _of_kinds(self, queries: Queries, candidates: Candidates) -> Features:
        assert self._kinds is not None
        anchors, answers = self._kinds[queries[:, :1]], self._kinds[candidates]
        counts = []
        for (keys, totals), wanted in zip(
            self._kind_counts, self._keys(queries[:, 1:], anchors, answers), strict=True
        ):
            places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
            counts.append(np.where(keys[places] == wanted, totals[places], 0))
        of_answer, of_anchor, of_both = counts
        # Taking 1 from every count hides a known answer's own fact.
        shares = (
            (of_answer - 1) / (self._totals[queries[:, 1:]] + 1),
            (of_both - 1) / (of_anchor + 1),
        )
        logs = [np.log1p(100 * np.maximum(share, 0)) for share in shares]
        return np.stack((*logs, anchors == answers), axis=2, dtype=np.float32)


def _kinds_of(graph: Graph) -> Array | None:
    """A number for each entity's set of declared types; None where all have the same."""
    if graph.entities.types is None:
        return None
    joined = pc.binary_join(graph.entities.types.cast(pa.list_(pa.string())), "\n").fill_null("")
    kinds = np.asarray(joined.dictionary_encode().indices, np.int64)
    return kinds if kinds.any() else None


def _relations_together(degrees: sparse.csr_array) -> tuple[Array, Array, Array]:
    """The rows of P(an entity has relation r | it has relation s), by r, as a CSR matrix."""
    has = degrees[:: 1 + degrees.shape[0] // _MOST_ENTITIES].sign().astype(np.float64)
    has = has[np.flatnonzero(np.diff(has.indptr) <= _MOST_GROUPS)]
    counts = (has.T @ has).tocsr()
    shares = counts.data / (counts.diagonal() + 1)[counts.indices]
    return counts.indptr.astype(np.int64), counts.indices.astype(np.int64), shares


@kernel
def _measure(
    first: int,
    last: int,
    queries: Queries,
    candidates: Candidates,
    values: Features,
    links: Adjacency,
    totals: Array,
    row_starts: Array,
    columns: Array,
    shares: Array,
    scratch: Array,
) -> None:
    offsets, first_group = links.offsets, links.first_group
    for query in range(first, last):
        anchor, relation = int64(queries[query, 0]), int64(queries[query, 1])
        back = reverse(relation)
        # For each relation, the rows of `scratch` hold its fit to an answer, its fit to an anchor,
        # and whether the anchor has it. `out` is in the order of _COUNTS and _SHARES.
        for side in range(2):
            row = relation if side else back
            for entry in range(row_starts[row], row_starts[row + 1]):
                scratch[side, columns[entry]] = shares[entry]
        start = stop = anchor_as_answer = anchor_groups = 0
        anchor_fit = 0.0
        for group in range(first_group[anchor], first_group[anchor + 1]):
            if links.relations[group] == relation:
                start, stop = offsets[group], offsets[group + 1]
            elif links.relations[group] == back:
                anchor_as_answer = offsets[group + 1] - offsets[group]
            else:
                scratch[2, links.relations[group]] = 1
                anchor_fit += scratch[1, links.relations[group]]
                anchor_groups += 1

        for place in range(candidates.shape[1]):
            candidate = int64(candidates[query, place])
            if candidate == NONE:
                continue
            found = bisect(links.neighbours, start, stop, candidate)
            is_known = found < stop and links.neighbours[found] == candidate
            low, high = first_group[candidate], first_group[candidate + 1]
            groups, fit, best, worst, shared = 0, 0.0, 0.0, 1.0, 0.0
            for group in range(low, min(high, low + _MOST_GROUPS)):
                other = links.relations[group]
                if other != back:
                    groups, fit = groups + 1, fit + scratch[0, other]
                    best, worst = max(best, scratch[0, other]), min(worst, scratch[0, other])
                    shared += scratch[2, other]
            out = values[query, place]
            for side in range(2):
                group = find_group(links, candidate, relation if side else back)
                out[3 + side] = 0 if group == NONE else offsets[group + 1] - offsets[group]
            out[0] = offsets[first_group[anchor + 1]] - offsets[first_group[anchor]] - is_known
            out[1] = stop - start - is_known
            out[2] = offsets[high] - offsets[low] - is_known
            out[3] -= is_known
            out[5], out[6] = anchor_as_answer, candidate == anchor
            out[7] = out[3] / (totals[relation] + 1 - is_known)
            out[8], out[9], out[10] = fit / max(1, groups), best, min(best, worst)
            out[11] = shared / max(1.0, groups + anchor_groups - shared)
            out[12] = anchor_fit / max(1, anchor_groups)

        for side in range(2):
            row = relation if side else back
            for entry in range(row_starts[row], row_starts[row + 1]):
                scratch[side, columns[entry]] = 0
        for group in range(first_group[anchor], first_group[anchor + 1]):
            scratch[2, links.relations[group]] = 0
