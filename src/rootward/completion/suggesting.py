"""The facts most likely to be missing.

The queries likeliest to lack an answer are asked, and their best answers get the pointwise score.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from rootward.completion.confidence import MOST_CONFIDENT
from rootward.completion.knowledge import NOTHING_MEASURED, Knowledge
from rootward.completion.placing import place_entities
from rootward.completion.predicting import fact_table, score_columns
from rootward.evidence.arrays import Array, Queries
from rootward.graph.directed import HEADS, TAILS, direct, side_of
from rootward.graph.facts import Integers, Triples, as_facts, both_directions
from rootward.progress import Advance, Reporter
from rootward.reranking.reasons import shortest_paths, strongest_reasons
from rootward.reranking.retriever import QUERIES_AT_ONCE

# The budget of queries grows with the list's length.
_QUERIES, _QUERIES_PER_ROW, _MOST_QUERIES = 4000, 20, 100_000
# The most queries × numbers in the entity table. It binds only for a very large embedding.
_MOST_WORK = 7 * 10**11
_ANSWERS_PER_QUERY = 10
_SCORED, _SCORED_PER_ROW = 600, 3  # how many of the answers get the pointwise score
_PLACED, _PLACED_PER_ROW = 500, 2  # how many terms without facts are placed


class Limits(NamedTuple):
    """The entities are in rising order, and None is no limit."""

    relations: Integers
    about: Integers | None = None  # one end must be among these
    heads: Integers | None = None
    tails: Integers | None = None

    def allow(self, facts: Triples) -> Array:
        ends = (self.about, facts[:, ::2]), (self.heads, facts[:, :1]), (self.tails, facts[:, 2:])
        passes = [np.isin(own, limit).any(1) for limit, own in ends if limit is not None]
        return np.asarray(np.all([np.isin(facts[:, 1], self.relations), *passes], axis=0))


class _Search(NamedTuple):
    """Queries from some anchors, and the answers that count."""

    anchors: Integers
    relations: Integers  # directed, all to one side
    answers: Integers | None


class _Rows(NamedTuple):
    facts: Triples
    log_odds: Array  # what they are ordered by
    confidence: Array
    reasons: Array  # of objects; None where it is yet to be found


def suggest(
    knowledge: Knowledge, top: int, limits: Limits, keep_obvious: bool, reporter: Reporter
) -> pd.DataFrame:
    graph, confidence, obvious = knowledge.graph, knowledge.confidence, knowledge.obvious
    notes = [confidence.note if knowledge.is_fitted else NOTHING_MEASURED]
    reporter.say(notes[0])
    facts = _proposals(knowledge, top, limits, keep_obvious, reporter, notes)
    with reporter.task("Scoring") as advance:
        log_odds = confidence.log_odds(facts, knowledge.scorer.score(facts, advance))
    linked = _Rows(facts, log_odds, confidence(log_odds), np.full(len(facts), None))
    placed = _placements(knowledge, top, limits, keep_obvious, reporter, notes)
    facts, log_odds, chances, reasons = map(np.concatenate, zip(linked, placed, strict=True))
    if keep_obvious:
        chances[obvious(facts)] = np.nan  # the scores were not fitted on such facts
        log_odds[(facts[:, 0] == facts[:, 2]) & ~graph.has_loops[facts[:, 1]]] = -np.inf

    order = np.lexsort((*facts.T[::-1], -log_odds.round(6)))
    if not keep_obvious:
        order = order[obvious.compatible(facts[order])]
    facts, chances, reasons = (column[order[:top]] for column in (facts, chances, reasons))
    if not len(facts):
        notes.append("Nothing is suggested: every candidate is known, or is left out as obvious.")
    scorer, is_open = knowledge.scorer, pd.isna(reasons)
    directed = scorer.expected.from_fewer_answers(facts[is_open])
    reasons[is_open] = strongest_reasons(scorer.pipeline, directed)
    table = fact_table(
        graph,
        facts,
        rank=np.arange(1, len(facts) + 1),
        confidence=chances,
        score=score_columns(knowledge.model, facts)["score"],
        known=np.zeros(len(facts), bool),
        reason=reasons.tolist(),
        path=shortest_paths(scorer.pipeline, facts),
    )
    for note in notes[1:]:
        reporter.say(note)
    share = None if np.isnan(confidence.missing) else float(confidence.missing)
    table.attrs |= {"notes": notes, "missing_share": share}
    return table


def _allowed(knowledge: Knowledge, facts: Triples, keep_obvious: bool) -> Array:
    """Which of these new facts may be listed. A stated negative never is."""
    obvious = knowledge.obvious
    return ~(obvious.entailment.conflicts(facts)["negative"] if keep_obvious else obvious(facts))


def _placements(
    knowledge: Knowledge,
    top: int,
    limits: Limits,
    keep_obvious: bool,
    reporter: Reporter,
    notes: list[str],
) -> _Rows:
    """Facts for the entities that have none, from their text."""
    graph, ranked = knowledge.graph, knowledge.ranked
    entities = np.flatnonzero(~graph.entity_mask(graph.triples))
    if knowledge.reranker.evidence.words is None and ranked.placer is None:
        entities = entities[:0]
    if len(entities) > (most := _PLACED + _PLACED_PER_ROW * top):
        # Those that the limits name come first.
        named = [np.isin(entities, limit) for limit in limits[1:] if limit is not None]
        times_named = np.sum([np.zeros(len(entities)), *named], axis=0)
        entities = entities[np.argsort(-times_named, kind="stable")[:most]]
        notes.append(f"Of the terms that have no facts, {most:,} were tried. `place` takes any.")
    facts, chances, reasons = place_entities(ranked, entities, limits.relations, 3, reporter)
    is_kept = limits.allow(facts) & _allowed(knowledge, facts, keep_obvious)
    log_odds = logit(np.clip(np.nan_to_num(chances, nan=0.5), 1e-9, 1 - 1e-9))
    if np.isnan(knowledge.confidence.missing):
        log_odds += 1000  # the other rows are on no scale, and these terms surely lack a fact
    if np.isnan(chances[is_kept]).any():
        notes.append("Facts for terms that have none are guesses from words, with no confidence.")
    log_odds -= np.isnan(chances) * 1e-5 * np.arange(len(facts))  # guesses keep their order
    columns = facts, log_odds, np.minimum(chances, MOST_CONFIDENT), np.array(reasons, object)
    return _Rows(*(column[is_kept] for column in columns))


def _proposals(
    knowledge: Knowledge,
    top: int,
    limits: Limits,
    keep_obvious: bool,
    reporter: Reporter,
    notes: list[str],
) -> Triples:
    """The distinct new facts that are worth the pointwise score."""
    expected, searches = knowledge.scorer.expected, _searches(knowledge, limits)
    affordable = max(1000, _MOST_WORK // knowledge.model.embedding.tables["entity"].numel())
    budget = min(_QUERIES + _QUERIES_PER_ROW * top, _MOST_QUERIES, affordable)
    sizes = np.array([len(search.anchors) * len(search.relations) for search in searches])
    asked = [
        expected.likeliest(search.anchors, search.relations, most)
        for search, most in zip(searches, _shares(budget, sizes), strict=True)
    ]
    if (total := sum(len(queries) for queries, _ in asked)) < sizes.sum():
        notes.append(
            f"Of {sizes.sum():,} queries, the {total:,} likeliest to lack an answer were asked. "
            "A longer list asks more, and a relation or a subtree narrows the search."
        )
    parts = [(np.empty((0, 3), np.int32), np.empty(0))]
    for search, (queries, rates) in zip(searches, asked, strict=True):
        each = max(
            _ANSWERS_PER_QUERY, min(top, 4 * top // max(1, len(queries)) + _ANSWERS_PER_QUERY)
        )
        with reporter.task("Searching") as advance:
            parts += _answers(
                knowledge, queries, rates, each, search.answers, keep_obvious, advance
            )
    facts, rough = map(np.concatenate, zip(*parts, strict=True))
    facts = facts[np.argsort(-knowledge.confidence.log_odds(facts, rough), kind="stable")]

    kept, wanted = facts[:0], _SCORED + _SCORED_PER_ROW * top
    for start in range(0, len(facts), 4 * wanted):
        some = facts[start : start + 4 * wanted]
        kept = np.concatenate((kept, some[_allowed(knowledge, some, keep_obvious)]))
        kept = kept[np.sort(np.unique(kept, axis=0, return_index=True)[1])]
        if len(kept) >= wanted:
            break
    return kept[:wanted]


def _searches(knowledge: Knowledge, limits: Limits) -> list[_Search]:
    """A relation is asked from its end with fewer answers, and from any end that is limited."""
    expected, searches = knowledge.scorer.expected, []
    everyone, usual = np.flatnonzero(expected.has_facts), expected.directed(limits.relations)
    for side, own, other in (
        (TAILS, limits.heads, limits.tails),
        (HEADS, limits.tails, limits.heads),
    ):
        anchors, answers = (_within(everyone, limit) for limit in (own, other))
        is_limited = own is not None or limits.about is not None
        relations = direct(limits.relations, side) if is_limited else usual[side_of(usual) == side]
        anchors = _within(anchors, limits.about)
        if len(anchors) and len(relations) and len(answers):
            is_everyone = len(answers) == len(expected.has_facts)
            searches.append(_Search(anchors, relations, None if is_everyone else answers))
    return searches


def _within(entities: Integers, limit: Integers | None) -> Integers:
    return entities if limit is None else np.intersect1d(entities, limit)


def _shares(budget: int, sizes: Array) -> list[int]:
    """The budget in proportion to the sizes' roots, so that a small search is not starved."""
    if sizes.sum() <= budget:
        return list(sizes)
    return list(np.ceil(budget * np.sqrt(sizes) / np.sqrt(sizes).sum()).astype(int))


def _answers(
    knowledge: Knowledge,
    queries: Queries,
    rates: Array,
    each: int,
    among: Integers | None,
    keep_obvious: bool,
    advance: Advance,
) -> list[tuple[Triples, Array]]:
    """New facts, each with log(its query's expected missing answers × its listwise probability)."""
    graph, pipeline, found = knowledge.graph, knowledge.scorer.pipeline, []
    for start in range(0, len(queries), QUERIES_AT_ONCE):
        some = queries[start : start + QUERIES_AT_ONCE]
        unwanted = [both_directions(graph.facts_about(some[:, 0]))]
        if not keep_obvious:
            unwanted += [knowledge.obvious.entailment.directed_answers(some), some[:, (0, 1, 0)]]
            unwanted.append(pipeline.retriever.mirrors.answers_to(some))
        best = pipeline.best(some, each, graph.directed_index(np.concatenate(unwanted)), among)
        rough = np.log(rates[start + best.rows]) + np.minimum(best.scores, 0)
        found.append((as_facts(best.directed), rough))
        advance((start + len(some)) / len(queries), "")
    return found
