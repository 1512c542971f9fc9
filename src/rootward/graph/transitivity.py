"""Which relations the facts themselves show to be transitive."""

import numpy as np
from numpy.typing import NDArray

from rootward.graph.facts import Integers, Triples, spread

_SAMPLE = 1000  # first steps for each relation
_LEAST_SHARE = 0.9
_LEAST_PATHS = 30  # the fewest that can show that share with 95% confidence


def shown_transitive(facts: Triples, entities: int, relations: int) -> NDArray[np.bool_]:
    """For each relation r, whether nearly every sampled path a r b r c has its shortcut a r c."""

    def code(heads: NDArray[np.integer], kinds: NDArray[np.integer]) -> Integers:
        codes = kinds.astype(np.int64)
        codes *= entities
        codes += heads
        codes *= entities
        return codes

    codes = code(facts[:, 0], facts[:, 1])
    codes += facts[:, 2]
    codes.sort()
    bounds = np.searchsorted(codes, np.arange(relations + 1) * entities**2)
    sizes = np.diff(bounds)
    taken = np.minimum(sizes, _SAMPLE)
    kinds, turns = spread(np.zeros_like(taken), taken)
    firsts = codes[bounds[kinds] + turns * sizes[kinds] // taken[kinds]]  # evenly spaced
    a, b = firsts // entities % entities, firsts % entities

    start, stop = (np.searchsorted(codes, code(b, kinds) + end) for end in (0, entities))
    a, b, kinds, start, stop = (column[stop > start] for column in (a, b, kinds, start, stop))
    c = codes[np.random.default_rng(0).integers(start, stop)] % entities
    proper = (a != b) & (b != c) & (a != c)
    shortcuts, kinds = (code(a, kinds) + c)[proper], kinds[proper]
    closed = np.searchsorted(codes, shortcuts, "right") > np.searchsorted(codes, shortcuts)
    paths = np.bincount(kinds, minlength=relations)
    shown = np.bincount(kinds[closed], minlength=relations) >= _LEAST_SHARE * paths
    return np.asarray(shown & (paths >= _LEAST_PATHS))
