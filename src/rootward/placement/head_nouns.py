"""A term is a kind of what its name's head noun says, and seldom of what only modifies that.

"Digit tendon" is a tendon, however much of its name it shares with "digit". An ontology has too few
such names for the network to learn this well, so a fixed penalty is taken from those logits.
"""

import numpy as np

from rootward.evidence.arrays import NONE, Array, Candidates, Queries
from rootward.evidence.similarity import products
from rootward.graph.directed import relation_of
from rootward.graph.roles import roles_of
from rootward.placement.search import Search, TermIndex

_PENALTY = 2.0
# Pairs of the term's matrix and the candidate's.
_AS_MODIFIER = ("modifiers", "called"), ("modifiers", "heads")
_AS_HEAD = ("heads", "called"), ("heads", "heads"), ("last", "last")


class HeadNouns:
    def __init__(self, index: TermIndex) -> None:
        self._vectors, links = index.vectors, index.links
        self._parent, matrices = links.questions.parent, index.text.matrices
        role = None if self._parent == NONE else roles_of(links.graph)[relation_of(self._parent)]
        # Where the head noun comes first, as in French, the graph's own links show it.
        parents_labels = links.up @ matrices["called"]
        heads, modifiers = (
            parents_labels.multiply(matrices[m]).nnz for m in ("heads", "modifiers")
        )
        self._applies = bool(role and role.hierarchy == "is_a" and heads > modifiers)

    def penalties(self, search: Search, queries: Queries, candidates: Candidates) -> Array:
        """(Q, K), for rows of (term, directed relation)."""
        if not self._applies:
            return np.zeros(candidates.shape)

        def matches(pairs: tuple[tuple[str, str], ...]) -> Array:
            left, right, rows = search.vectors, self._vectors, queries[:, 0]
            weights = [products(left[a], right[b], rows, candidates) for a, b in pairs]
            return np.asarray(np.any(weights, axis=0))

        is_parent = queries[:, 1:] == self._parent
        return np.asarray(_PENALTY * (is_parent & matches(_AS_MODIFIER) & ~matches(_AS_HEAD)))
