"""Where one fact stands, and the evidence for it."""

from typing import Any

import numpy as np

from rootward.completion.knowledge import NOTHING_MEASURED, Knowledge
from rootward.completion.predicting import fact_table, score_columns
from rootward.evidence.arrays import NONE
from rootward.graph.directed import TAILS
from rootward.graph.entailment import Contradiction
from rootward.graph.facts import Triples, directed_as
from rootward.graph.graph import Graph
from rootward.progress import Reporter
from rootward.reranking.reasons import all_reasons, describe_chain, shortest_paths
from rootward.storage.tables import records


def explain(knowledge: Knowledge, fact: Triples, reporter: Reporter) -> dict[str, Any]:
    """`fact` is one row of (head, relation, tail)."""
    graph, scorer = knowledge.graph, knowledge.scorer
    if not knowledge.is_fitted:
        reporter.say(NOTHING_MEASURED)
    status, reasons = _status(knowledge, fact)
    confidence = np.nan
    has_facts = scorer.expected.has_facts[fact[0, ::2]].all()
    if status == "new" and has_facts and not knowledge.obvious(fact)[0]:
        log_odds = knowledge.confidence.log_odds(fact, scorer.score(fact))
        confidence = knowledge.confidence(log_odds)[0]

    reasons += all_reasons(scorer.pipeline, scorer.expected.from_fewer_answers(fact))
    (path,) = shortest_paths(scorer.pipeline, fact)
    if path and not any(path in reason for reason in reasons):
        reasons.append(f"shortest path: {path}")
    columns = {
        "status": status,
        "confidence": confidence,
        "score": score_columns(knowledge.model, fact)["score"],
        "rank": _rank(knowledge, fact),
    }
    (row,) = records(fact_table(graph, fact, **columns))
    return row | {"reasons": reasons or ["no path, similar entity or word supports it"]}


def _status(knowledge: Knowledge, fact: Triples) -> tuple[str, list[str]]:
    """The status, and what entailment, cardinality and types say of the fact."""
    graph, obvious, reasons = knowledge.graph, knowledge.obvious, []
    chain, conflict = obvious.entailment.chain(fact), obvious.entailment.contradiction(fact)
    if chain is not None:
        reasons.append(f"implied by {describe_chain(graph, fact[0, 0], chain)}")
    if conflict is not None:
        reasons.append(_describe_conflict(graph, fact, conflict))
    if graph.holds(fact)[0]:
        return "known", ["the graph states it", *reasons]
    if reasons:
        return ("implied", reasons) if conflict is None else ("contradicted", reasons[::-1])
    (relation,) = graph.relations.labels_of(fact[:, 1])
    remarks = {
        "it mirrors a known fact": obvious.mirrors_known,
        "one is already above the other in the hierarchy": obvious.entailment.in_hierarchy,
        f"against it: {relation} nearly always has one answer, and this would be a second": (
            obvious.exceeds_cardinality
        ),
        f"against it: no {relation} fact links entities of these types": obvious.has_unusual_type,
    }
    return "new", [remark for remark, applies in remarks.items() if applies(fact)[0]]


def _describe_conflict(graph: Graph, fact: Triples, conflict: Contradiction) -> str:
    kind, facts = conflict
    if not len(facts):
        return "nothing lies under itself in a hierarchy"
    if kind == "functional":
        others = "; ".join(describe_chain(graph, row[0], row[None]) for row in facts)
        return f"the relation allows one tail, and the graph has {others}"
    start = facts[0, 0] if facts[0, 0] in fact[0, ::2] else facts[0, 2]
    lead = {
        "negative": "it is stated to be false that",
        "cycle": "it would close a cycle with",
        "related": "a concept cannot be related to its ancestor, and the graph has",
    }[kind]
    return f"{lead} {describe_chain(graph, start, facts)}"


def _rank(knowledge: Knowledge, fact: Triples) -> int | None:
    """The tail's place among the new answers to (head, relation, ?), if it is on the shortlist."""
    directed = directed_as(fact, TAILS)
    scored = knowledge.scorer.pipeline.scored(np.ascontiguousarray(directed[:, :2]))
    (candidates,), (scores,) = scored.lists.candidates, scored.scores
    is_new = ~knowledge.graph.answers_to(directed).contains_each(directed, candidates[None])[0]
    is_new &= candidates != NONE
    own = scores[is_new & (candidates == fact[0, 2])]
    return 1 + int((scores[is_new] > own[0]).sum()) if len(own) else None
