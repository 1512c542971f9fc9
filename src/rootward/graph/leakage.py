"""How much of the held-out splits the training facts give away."""

import numpy as np
from numpy.typing import NDArray

from rootward.graph.directed import HEADS, TAILS, direct, reverse
from rootward.graph.entailment import Entailment, stated_mirrors
from rootward.graph.facts import Triples, directed_as, distinct_queries, spread
from rootward.graph.graph import Graph
from rootward.graph.mirrors import rules_of


def leakage(graph: Graph) -> dict[str, dict[str, float]]:
    """For each held-out split, the shares of its facts that `train` gives away.

    A fact counts once, as the first of these that it is: `repeated` in train; `mirrored` by a fact
    about the same two entities; `entailed` by a chain of facts.
    """
    shares: dict[str, dict[str, float]] = {}
    entailment = Entailment(graph, graph.train) if graph.is_split else None
    for name in ("valid", "test"):
        if entailment and len(facts := graph.split(name)):
            repeated, directed = graph.holds(facts, graph.train), directed_as(facts, TAILS)
            mirrors = graph.directed_index(mirrored_answers(graph, directed)[0])
            mirrored = mirrors.contains(directed) & ~repeated
            entailed = entailment.implied_by_chain(facts) & ~repeated & ~mirrored
            kinds = {"repeated": repeated, "mirrored": mirrored, "entailed": entailed}
            shares[name] = {kind: float(found.mean()) for kind, found in kinds.items()}
    return shares


def mirrored_answers(graph: Graph, queries: Triples) -> tuple[Triples, NDArray[np.float64]]:
    """The answers that a training fact's mirror gives to these (anchor, directed relation).

    Every rule counts that is declared, or holds even once in `train`. Returns directed facts, which
    may repeat, and the confidence of the rule behind each.
    """
    rules = rules_of(graph) + stated_mirrors(graph)
    if not rules:
        return np.empty((0, 3), np.int32), np.empty(0)
    premises, conclusions, flipped, confidences, _ = map(np.array, zip(*rules, strict=True))
    premises = direct(premises, np.where(flipped, HEADS, TAILS))
    conclusions = direct(conclusions, TAILS)
    premises, conclusions = (np.append(d, reverse(d)) for d in (premises, conclusions))
    order = np.argsort(conclusions, kind="stable")

    anchors, asked = distinct_queries(queries).T
    spans = (np.searchsorted(conclusions[order], asked, side) for side in ("left", "right"))
    query_of, places = spread(*spans)
    rule_of, train = order[places], graph.answers_to(queries, graph.train)
    match_of, answers = train.listed(*train.spans(anchors[query_of], premises[rule_of]))
    query_of, rule_of = query_of[match_of], rule_of[match_of]
    directed = np.column_stack((anchors[query_of], asked[query_of], answers)).astype(np.int32)
    return directed, np.tile(confidences, 2)[rule_of]
