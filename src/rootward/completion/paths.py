"""Short paths through the known facts, which support a suggestion."""

import numpy as np

from rootward.graph.facts import Triples
from rootward.graph.graph import Graph


class Paths:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._index = graph, graph.index(graph.triples)
        index, directions = self._index, 2 * len(graph.relations)
        self._starts = index.offsets[
            np.searchsorted(index.keys, np.arange(len(graph.entities) + 1) * directions)
        ]
        self._relations = np.repeat(index.keys % directions, np.diff(index.offsets))
        self._degrees = np.diff(self._starts)

    def _neighbours(self, entity: int) -> np.ndarray:
        return self._index.answers[self._starts[entity] : self._starts[entity + 1]]

    def between(self, head: int, tail: int) -> list[int] | None:
        """The entities on a shortest path of up to three facts. A path through hubs says least."""
        near_head, near_tail = self._neighbours(head), self._neighbours(tail)
        if tail in near_head:
            return [head, tail]
        if len(shared := np.intersect1d(near_head, near_tail)):
            return [head, int(shared[self._degrees[shared].argmin()]), tail]
        if self._degrees[near_head].sum() > self._degrees[near_tail].sum():
            backwards = self.between(tail, head)
            return backwards and backwards[::-1]
        spans, seconds = self._index.listed(self._starts[near_head], self._starts[near_head + 1])
        if not (joins := np.isin(seconds, near_tail)).any():
            return None
        firsts, seconds = near_head[spans[joins]], seconds[joins]
        best = (self._degrees[firsts] * self._degrees[seconds]).argmin()
        return [head, int(firsts[best]), int(seconds[best]), tail]

    def describe(self, facts: Triples) -> list[str | None]:
        """Such as `leaf —part of→ shoot ←is_a— stem`."""
        return [
            ((path := self.between(h, t)) and self._text(path)) or None
            for h, _, t in facts.tolist()
        ]

    def _text(self, path: list[int]) -> str:
        text, *names = self._graph.entities.labels_of(path)
        for here, there, name in zip(path, path[1:], names, strict=False):
            directed = self._relations[
                self._starts[here] + (self._neighbours(here) == there).argmax()
            ]
            (relation,) = self._graph.relations.labels_of([directed >> 1])
            text += f" ←{relation}— {name}" if directed & 1 else f" —{relation}→ {name}"
        return text
