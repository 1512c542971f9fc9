"""Puts into words how the text of one entity names another."""

from itertools import product

import numpy as np

from rootward.evidence.arrays import NONE, Array, Candidates
from rootward.evidence.similarity import Vectors, products
from rootward.graph.vocabulary import Vocabulary

_SHARED = "“{0}” and “{1}” share a name or synonym"
_DEFINED = "the definition of “{0}” mentions “{1}”"
_CONTAINED = "a name of “{0}” contains a form of “{1}”"
# The sentence, the anchor's and the candidate's matrix, and whether the candidate is its {0}.
_KINDS = (
    (_SHARED, "called", "called", False),
    (_DEFINED, "full mentions", "called", False),
    (_DEFINED, "called", "full mentions", True),
    (_CONTAINED, "contains", "called", False),
    (_CONTAINED, "called", "contains", True),
)
_LEAST_WEIGHT = 0.05


def strongest_mentions(
    left: dict[str, Vectors], right: dict[str, Vectors], rows: Array, candidates: Candidates
) -> Array:
    """For each pair, the number of the strongest way in which one names the other; or NONE."""
    weights = np.stack([products(left[a], right[b], rows, candidates) for _, a, b, _ in _KINDS])
    return np.where(weights.max(0) > _LEAST_WEIGHT, weights.argmax(0), NONE)


def describe_mentions(
    kinds: Array, left: Vocabulary, right: Vocabulary, rows: Array, entities: Array
) -> list[str | None]:
    """For what `strongest_mentions` gave for pairs of a row of `left` and an entity of `right`."""
    texts: list[str | None] = []
    for kind, *pair in zip(kinds, _labels(left, rows), _labels(right, entities), strict=True):
        sentence, _, _, is_reversed = _KINDS[kind]
        first, second = pair[::-1] if is_reversed else pair
        exact = _containment(first, second) if sentence == _CONTAINED else None
        texts.append(None if kind == NONE else exact or sentence.format(first[0], second[0]))
    return texts


def _labels(vocabulary: Vocabulary, rows: Array) -> list[list[str]]:
    """Each one's name, and then its synonyms."""
    names, synonyms = vocabulary.labels_of(rows), vocabulary.synonyms
    others = [None] * len(rows) if synonyms is None else synonyms.take(rows).to_pylist()
    return [[name, *(own or ())] for name, own in zip(names, others, strict=True)]


def _containment(outer: list[str], inner: list[str]) -> str | None:
    """It names the two labels. None where they differ in a word's ending or in punctuation."""
    for whole, part in product(outer, inner):
        if part.casefold() in whole.casefold():
            subject = f"“{outer[0]}” has the synonym “{whole}”, which"
            subject = f"the name “{whole}”" if whole == outer[0] else subject
            aside = "" if part == inner[0] else f", a synonym of “{inner[0]}”"
            return f"{subject} contains “{part}”{aside}"
    return None
