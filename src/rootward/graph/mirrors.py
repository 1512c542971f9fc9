"""Relations that mirror or repeat each other, and the facts that they give away."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from rootward.graph.facts import Integers, Triples, by_relation, run_starts

# A rule counts when it holds for at least this share of its premise's facts.
THRESHOLD = 0.5


class Rule(NamedTuple):
    """(h, premise, t) comes with (t, conclusion, h) if `flipped`, else (h, conclusion, t)."""

    premise: int
    conclusion: int
    flipped: bool
    confidence: float


def shared_pairs(triples: Triples) -> tuple[Integers, Integers]:
    """The places of the facts whose two entities have another fact, and a number for each pair."""
    heads, tails = triples[:, 0], triples[:, 2]
    pairs = np.minimum(heads, tails).astype(np.int64) << 32
    pairs |= np.maximum(heads, tails)
    order = np.argsort(pairs)
    starts = run_starts(pairs[order])
    shared = ~(starts & np.append(starts[1:], True))
    return order[shared], np.cumsum(starts[shared]) - 1


def confidences(
    triples: Triples, relations: int, shared: tuple[Integers, Integers] | None = None
) -> list[Rule]:
    """Every rule that holds at least once. A symmetric relation is its own flipped conclusion."""
    places, pairs = shared or shared_pairs(triples)
    heads, kinds, tails = triples[places].T
    # Column 2r holds the pairs that r links upwards by number, and 2r + 1 downwards.
    links = sparse.csr_array(
        (np.ones(len(places), np.int32), (pairs, 2 * kinds + (heads > tails))),
        shape=(len(places) + 1, 2 * relations),
    )
    both = (links.T @ links).tocsr()
    sizes = np.bincount(triples[:, 1], minlength=relations)
    rules = []
    for flipped in (False, True):
        counts = (both[0::2, int(flipped) :: 2] + both[1::2, int(not flipped) :: 2]).tocoo()
        for premise, conclusion, count in zip(counts.row, counts.col, counts.data, strict=True):
            if flipped or premise != conclusion:
                rules.append(Rule(int(premise), int(conclusion), flipped, count / sizes[premise]))
    return rules


def find_rules(
    triples: Triples, relations: int, shared: tuple[Integers, Integers] | None = None
) -> list[Rule]:
    return [
        rule for rule in confidences(triples, relations, shared) if rule.confidence >= THRESHOLD
    ]


def implied(triples: Triples, rules: list[Rule]) -> Triples:
    """The facts that the rules conclude from these."""
    concluded = [triples[:0]]
    premises = by_relation(triples, max(rule.premise for rule in rules) + 2) if rules else []
    for premise, conclusion, flipped, _ in rules:
        facts = premises[premise].copy()
        facts[:, 1] = conclusion
        concluded.append(facts[:, ::-1] if flipped else facts)
    return np.concatenate(concluded)
