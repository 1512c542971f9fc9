"""The known facts most likely to be wrong, each judged by evidence that never saw it.

A true fact may well have little support. A wrong one also has a rival: another answer to its query,
which the evidence prefers. So a fact's score is its pointwise score, less the rival's.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from rootward.completion.knowledge import NOTHING_MEASURED, Knowledge, fresh_model
from rootward.completion.predicting import fact_table, spelled
from rootward.errors import InputError
from rootward.evidence.arrays import NONE, Array
from rootward.graph.directed import TAILS, side_of
from rootward.graph.facts import Triples, as_facts, both_directions, distinct_facts
from rootward.graph.mirrors import pair_codes
from rootward.graph.splitting import folds, group_leaders
from rootward.progress import Advance, Reporter, count
from rootward.reranking.pipeline import Scored
from rootward.reranking.pointwise import FactScorer
from rootward.reranking.reasons import strongest_reasons
from rootward.training.evidence import with_rules
from rootward.training.second_stage import fit_fold

_RIVALS = 12  # of a query's best new answers, the first without a conflict is its rival
_RIVAL_WEIGHT = 2.5
_PRIOR_FACTS = 10  # the median of a kind with few facts is shrunk towards that of all


class _Judged(NamedTuple):
    facts: Triples
    scores: Array  # pointwise
    is_cut_off: Array  # whether an end had no fact in the evidence
    rivals: Array  # (facts, 2): the best other tail and the best other head, or NONE
    # For the rival at the end with fewer answers, that end's half of its pointwise score; or −∞.
    rival_scores: Array


def audit(
    knowledge: Knowledge, top: int, fold_count: int, relation: int | None, reporter: Reporter
) -> pd.DataFrame:
    graph, seed = knowledge.graph, knowledge.model.settings.seed
    facts = distinct_facts(graph.triples, len(graph.entities), len(graph.relations))
    if not 2 <= fold_count <= len(facts):
        raise InputError(f"folds must be from 2 to the number of facts, not {fold_count}.")
    notes = [] if knowledge.is_fitted else [NOTHING_MEASURED]
    for note in notes:
        reporter.say(note)
    is_wanted = _without_mirrors(knowledge, facts, relation)
    parts = [
        _Judged(facts[:0], np.empty(0), np.empty(0, bool), np.empty((0, 2), np.int32), np.empty(0))
    ]
    for turn, fold in enumerate(folds(graph, facts, fold_count, seed, connected=False), 1):
        evidence = facts[fold.evidence]
        is_judged = fold.held_out & is_wanted & np.isin(facts[:, 1], evidence[:, 1])
        if is_judged.any():
            with reporter.task(f"Fold {turn} of {fold_count}") as advance:
                parts.append(_judged(knowledge, evidence, facts[is_judged], advance))
    judged = _Judged(*map(np.concatenate, zip(*parts, strict=True)))
    if left_out := int(is_wanted.sum()) - len(judged.facts):
        notes.append(
            f"Not judged: {count(left_out, 'fact')} that others imply, that link an entity to "
            "itself, or whose relation has no facts in the other folds."
        )
        reporter.say(notes[-1])
    scores = _against_rivals(judged)
    worst = np.argsort(scores, kind="stable")[:top]
    table = _table(knowledge, judged.facts[worst], scores[worst], judged.rivals[worst])
    table.attrs |= {"notes": notes, "is_measured": knowledge.is_fitted}
    return table


def _against_rivals(judged: _Judged) -> Array:
    """(score − the median score) − 2.5 · max(0, the rival's score − the median rival's).

    Some kinds of fact never have much support, such as a capital's only fact. For those, the median
    is that of their kind: the same relation, and cut off from the evidence or not.
    """
    if not len(scores := judged.scores):
        return scores
    kinds = pd.Series(scores).groupby(2 * judged.facts[:, 1] + judged.is_cut_off)
    sizes, usual = kinds.transform("size"), np.median(scores)
    of_kind = (sizes * kinds.transform("median") + _PRIOR_FACTS * usual) / (sizes + _PRIOR_FACTS)
    leads, has_rival = np.zeros(len(scores)), judged.rival_scores > -np.inf
    if len(of_rivals := judged.rival_scores[has_rival]):
        leads[has_rival] = np.maximum(of_rivals - np.median(of_rivals), 0)
    return np.asarray(scores - np.minimum(of_kind, usual) - _RIVAL_WEIGHT * leads)


def _table(knowledge: Knowledge, facts: Triples, scores: Array, rivals: Array) -> pd.DataFrame:
    graph, scorer = knowledge.graph, knowledge.scorer
    directed = scorer.expected.from_fewer_answers(facts)
    sides = side_of(directed[:, 1])
    directed[:, 2] = rivals[np.arange(len(facts)), sides]
    has_rival, reasons = directed[:, 2] != NONE, np.full(len(facts), None)
    names = graph.entities.labels_of(directed[has_rival, 2])
    texts = strongest_reasons(scorer.pipeline, directed[has_rival])
    reasons[has_rival] = [
        f"for the {('tail', 'head')[side]} “{name}”: {text}"
        for side, name, text in zip(sides[has_rival], names, texts, strict=True)
    ]

    return fact_table(
        graph,
        facts,
        score=scores,
        known=np.ones(len(facts), bool),
        best_new_tail=spelled(graph.entities.labels_of, rivals[:, TAILS]),
        rival=spelled(graph.entities.ids_of, directed[:, 2]),
        rival_side=[
            ("tail", "head", None)[side] for side in np.where(has_rival, sides, 2).tolist()
        ],
        reason=reasons.tolist(),
    )


def _without_mirrors(knowledge: Knowledge, facts: Triples, relation: int | None) -> Array:
    """Which facts to judge: of a fact and its mirrors, one whose tail is its query's answer."""
    graph, expected = knowledge.graph, knowledge.scorer.expected
    leaders = group_leaders(graph, facts)
    is_open = ~np.isin(leaders, leaders[graph.holds(facts, knowledge.accepted)])
    places = np.flatnonzero(is_open & (relation is None or facts[:, 1] == relation))
    places = places[np.argsort(side_of(expected.directed(facts[places, 1])), kind="stable")]
    is_wanted = np.zeros(len(facts), bool)
    is_wanted[places[np.unique(leaders[places], return_index=True)[1]]] = True
    return is_wanted


def _judged(knowledge: Knowledge, evidence: Triples, facts: Triples, advance: Advance) -> _Judged:
    """By an embedding and path rules that are fitted to the `evidence` alone."""
    graph, reranker, model = knowledge.graph, knowledge.reranker, fresh_model(knowledge.model)
    embedding = fit_fold(
        model, graph, evidence, knowledge.model.record, lambda done, note: advance(done / 2, note)
    )
    index = graph.index(evidence)
    own_evidence = with_rules(reranker.evidence, index, model.settings)
    pipeline = reranker.pipeline(graph, evidence, embedding, own_evidence, index)
    scorer, directed = FactScorer(pipeline, reranker.pointwise), both_directions(facts)

    halves, rivals = np.zeros(len(directed)), np.zeros(len(directed), np.int32)
    of_rivals = np.full(len(directed), -np.inf)
    for batch, scored in pipeline.batches(directed, lambda done, _: advance((1 + done) / 2, "")):
        own, rows = directed[batch.facts], batch.rows
        halves[batch.facts] = scorer.halves(own, scorer.inputs_of(scored, rows, own[:, 2]))
        rivals[batch.facts] = best = _rivals(knowledge, scored)[rows]
        # The rival that counts is another parent, and not another child.
        counts = knowledge.scorer.expected.has_fewer_answers(own[:, 1]) & (best != NONE)
        inputs = scorer.inputs_of(scored, rows[counts], best[counts])
        of_rivals[batch.facts[counts]] = scorer.halves(own[counts], inputs)
    is_cut_off = np.asarray(~scorer.expected.has_facts[facts[:, ::2]].all(1))
    scores, of_rivals = halves.reshape(2, -1).sum(0), of_rivals.reshape(2, -1).max(0)
    return _Judged(facts, scores, is_cut_off, rivals.reshape(2, -1).T, of_rivals)


def _rivals(knowledge: Knowledge, scored: Scored) -> Array:
    """Each query's best answer that the whole graph neither has, implies nor contradicts."""
    graph, entailment, lists = knowledge.graph, knowledge.obvious.entailment, scored.lists
    queries, candidates = lists.queries, lists.candidates
    is_open = ~graph.answers_to(queries).contains_each(queries, candidates)
    is_open &= ~entailment.answers_to(queries).contains_each(queries, candidates)
    scores = np.where(is_open & (candidates != queries[:, :1]), scored.scores, -np.inf)
    columns = np.argsort(-scores, axis=1, kind="stable")[:, :_RIVALS]
    best = np.take_along_axis(np.where(scores > -np.inf, candidates, NONE), columns, 1)
    rows, places = np.nonzero(best != NONE)
    facts = as_facts(np.column_stack((queries[rows], best[rows, places])))
    # A rival takes the fact's place, so it may be a functional relation's other tail.
    conflicts = entailment.conflicts(facts)
    is_barred = conflicts["negative"] | conflicts["cycle"] | conflicts["related"]
    is_barred |= _is_placed_otherwise(knowledge, facts)
    best[rows[is_barred], places[is_barred]] = NONE
    return np.asarray(best[np.arange(len(best)), (best != NONE).argmax(1)])


def _is_placed_otherwise(knowledge: Knowledge, facts: Triples) -> Array:
    """Which are a hierarchy's facts between entities that the graph already links in another way.

    The name of a leaf base says "leaf" because it is part of one, so a leaf is no rival parent.
    """
    graph, entailment = knowledge.graph, knowledge.obvious.entailment
    hierarchies = [relation for relation, role in enumerate(entailment.roles) if role.hierarchy]
    is_linked = np.isin(pair_codes(facts), pair_codes(graph.facts_about(facts[:, 0])))
    for relation in hierarchies:
        otherwise = facts.copy()
        otherwise[:, 1] = relation
        is_linked |= entailment.implied(otherwise)
    return np.asarray(is_linked & np.isin(facts[:, 1], hierarchies))
