"""The likeliest parents and other relations of terms, from their text."""

from typing import NamedTuple

import numpy as np

from rootward.completion.duplicates import SAME_NAME, same_terms
from rootward.errors import InputError
from rootward.evidence.arrays import NONE, Array
from rootward.evidence.encoder import load_encoder
from rootward.graph import mirrors
from rootward.graph.directed import relation_of
from rootward.graph.entailment import certain_mirrors
from rootward.graph.facts import Integers, Triples, as_facts, both_directions
from rootward.graph.graph import no_triples
from rootward.graph.roles import roles_of
from rootward.graph.vocabulary import Vocabulary
from rootward.placement.links import Links
from rootward.placement.placer import Placer
from rootward.placement.reasons import reasons
from rootward.placement.retriever import TermRetriever
from rootward.placement.search import Search
from rootward.placement.terms import Terms
from rootward.progress import Reporter
from rootward.trained import Trained, answering_facts

_LEAST_CONFIDENCE = 0.1  # for a row of another relation than the parent's, unless it is asked for
TERMS_AT_ONCE = 256


class Placed(NamedTuple):
    """Answers by term, then by relation with the parent's first, and then from the best down."""

    directed: Triples  # (term, directed relation, entity)
    ranks: Integers
    confidence: Array  # NaN where it could not be measured
    reasons: list[str]
    existing: dict[int, tuple[int, str]]  # for a term, an entity that it may repeat, and why


class Placements(NamedTuple):
    facts: Triples
    confidence: Array  # NaN where it could not be measured
    reasons: list[str]


class Placing:
    """A model's placer over the model's facts."""

    def __init__(self, trained: Trained, reporter: Reporter) -> None:
        self.graph = graph = trained.graph
        self.placer = trained.placer or _fit_now(trained, reporter)
        self._encoder, self._mirrors = trained.settings.encoder, certain_mirrors(graph)
        self.links = Links.reduced(graph, answering_facts(graph))
        # On given splits, an entity that only the held-out facts have is no answer.
        may_answer = np.ones(len(graph.entities), bool)
        if graph.has_given_splits:
            may_answer[np.concatenate((graph.valid, graph.test))[:, ::2]] = False
        self.retriever = TermRetriever(self.links, self.placer.evidence, may_answer)

    @classmethod
    def of(cls, trained: Trained, reporter: Reporter) -> "Placing":
        """A model without a placer fits one now. That changes neither its scores nor its folder."""
        if "placing" not in trained.cache:
            trained.cache["placing"] = cls(trained, reporter)
        placing: Placing = trained.cache["placing"]
        return placing

    def question(self, relation: int) -> int:
        """The directed relation that asks a term about this relation."""
        parent, others = self.links.questions
        for directed in (parent, *others.tolist()):
            if relation_of(directed) == relation:
                return int(directed)
        (name,) = self.graph.relations.labels_of([relation])
        inverse = roles_of(self.graph)[relation].inverse
        if inverse and relation in self.links.facts[:, 1]:
            (other,) = self.graph.relations.labels_of([self.graph.relations.find(inverse)])
            raise InputError(f"{name} leads to a term's children. Ask for its parents: {other}.")
        raise InputError(f"The model has no facts of {name} to place a term by.")

    def best(
        self,
        terms: Vocabulary,
        entities: Array,
        facts: Triples,
        relation: int | None,
        top: int,
        reporter: Reporter,
    ) -> Placed:
        """The best `top` answers for each term and relation.

        `entities` has each term's number in the graph, or NONE. In `facts`, a term's number is its
        row plus the number of entities.
        """
        asked = None if relation is None else self.question(relation)
        given = self._given(facts, entities)
        parts, texts, existing = [], [], dict[int, tuple[int, str]]()
        with reporter.task("Placing") as advance:
            for start in range(0, len(terms), TERMS_AT_ONCE):
                rows = np.arange(start, min(start + TERMS_AT_ONCE, len(terms)))
                shift, some = np.array([start, 0, 0], np.int32), terms.take(rows)
                own = given[slice(*np.searchsorted(given[:, 0], (start, rows[-1] + 1)))] - shift
                placed = self._best(some, entities[rows], own, asked, top)
                parts.append((placed.directed + shift, placed.ranks, placed.confidence))
                texts += placed.reasons
                existing |= {start + row: match for row, match in placed.existing.items()}
                advance((rows[-1] + 1) / len(terms), "")
        directed, ranks, confidence = map(np.concatenate, zip(*parts, strict=True))
        return Placed(directed, ranks, confidence, texts, existing)

    def _given(self, facts: Triples, entities: Array) -> Triples:
        """The terms' known facts, as sorted rows of (term, directed relation, entity)."""
        size = self.links.size
        given = both_directions(np.concatenate((facts, mirrors.implied(facts, self._mirrors))))
        # The other end may be a term too. It counts if the graph has it.
        is_term = given[:, 2] >= size
        given[is_term, 2] = entities[given[is_term, 2] - size]
        given[:, 0] -= size
        given = given[(given[:, 0] >= 0) & (given[:, 2] != NONE)]
        return np.unique(np.concatenate((given, self._own_facts(entities))), axis=0)

    def _own_facts(self, entities: Array) -> Triples:
        """The facts of terms that are in the graph already, apart from any with their parents."""
        if not len(rows := np.flatnonzero(entities != NONE)):
            return no_triples()
        own = self.links.of(entities[rows])
        own[:, 0] = rows[own[:, 0]]
        pairs = own[:, 0].astype(np.int64) << 32 | own[:, 2]
        return own[~np.isin(pairs, pairs[own[:, 1] == self.links.questions.parent])]

    def _best(
        self, terms: Vocabulary, entities: Array, given: Triples, asked: int | None, top: int
    ) -> Placed:
        retriever, evidence = self.retriever, self.placer.evidence
        encoded = None if evidence.encoded is None else load_encoder(self._encoder)(terms)
        search = retriever.index.search(Terms.of(terms, evidence, encoded, given, entities))
        existing = self._existing(terms, search)
        if asked is None:
            queries = retriever.queries(search, always_parent=self.links.is_taxonomy)
        else:
            queries = np.column_stack((range(len(terms)), [asked] * len(terms))).astype(np.int32)
        if not len(queries):
            return Placed(no_triples(), np.empty(0, np.int64), np.empty(0), [], existing)

        lists, parent = retriever.shortlists(search, queries), self.links.questions.parent
        penalties = retriever.penalties(search, lists)
        logits, confidence = self.placer.scores(lists, queries[:, 1] == parent, penalties)
        order = np.argsort(-logits, axis=1, kind="stable")
        candidates, confidence = (
            np.take_along_axis(part, order, 1) for part in (lists.candidates, confidence)
        )
        is_shown = (candidates != NONE) & (candidates != retriever.no_answer)
        is_shown &= ~self._ruled_out(search, queries, candidates, existing)
        if asked is None and self.links.is_taxonomy:
            is_shown &= _is_worth_showing(queries, parent, candidates, confidence * is_shown)
        elif asked is None:
            is_shown &= (is_shown.cumsum(1) == 1) | ~(confidence < _LEAST_CONFIDENCE)
        ranks = is_shown.cumsum(1)
        chosen = rows, _ = np.nonzero(is_shown & (ranks <= top))
        directed = np.column_stack((queries[rows], candidates[chosen]))
        texts = reasons(retriever.index, search, directed, terms)
        return Placed(directed, ranks[chosen], confidence[chosen], texts, existing)

    def _existing(self, terms: Vocabulary, search: Search) -> dict[int, tuple[int, str]]:
        voters = search.voters
        kinds = ("mentions", None), ("characters", 4), ("words", 4)
        candidates = np.hstack([voters[kind].entities[:, :most] for kind, most in kinds])
        # A name's weights add up to 1, less those of the words that no entity has.
        has_unknown_word = search.terms.matrices["name"].sum(1) < 0.999
        return same_terms(terms, self.graph.entities, candidates, has_unknown_word)

    def _ruled_out(
        self,
        search: Search,
        queries: Array,
        candidates: Array,
        existing: dict[int, tuple[int, str]],
    ) -> Array:
        """A given fact, a stated negative, and an entity of the term's own name."""
        graph, given, entities = self.graph, search.terms.given, search.terms.entities
        namesakes = np.full(len(entities), NONE)
        for row, (entity, sign) in existing.items():
            namesakes[row] = entity if sign == SAME_NAME else NONE
        is_out = candidates == namesakes[queries[:, :1]]
        is_out |= graph.directed_index(given).contains_each(queries, candidates)
        if len(graph.negatives) and (entities != NONE).any():
            own = np.column_stack((entities[queries[:, 0]], queries[:, 1]))
            is_out |= graph.index(graph.negatives).contains_each(own, candidates)
        return np.asarray(is_out)


def _is_worth_showing(queries: Array, parent: int, candidates: Array, confidence: Array) -> Array:
    """Every parent, and another relation's answer if it is likely, but not likelier as a parent.

    A term's query for its parent, if it has one, is the first of its queries.
    """
    is_parent = queries[:, 1:] == parent
    firsts = np.searchsorted(queries[:, 0], queries[:, 0])
    best = firsts, np.nan_to_num(confidence).argmax(1)[firsts]
    is_rivalled = is_parent[firsts] & (candidates == candidates[best][:, None])
    is_rivalled &= confidence < confidence[best][:, None]
    return np.asarray(is_parent | ((confidence >= _LEAST_CONFIDENCE) & ~is_rivalled))


def _fit_now(trained: Trained, reporter: Reporter) -> Placer:
    from rootward.training.evidence import text_evidence
    from rootward.training.placing import fit_placer

    graph, settings, reranker = trained.graph, trained.settings, trained.reranker
    if reranker and reranker.evidence.words:
        evidence = reranker.evidence
    else:
        evidence = text_evidence(graph, settings.changed(evidence="words"), reporter)
    if evidence.words is None:
        raise InputError(
            "Placing a term needs words, and this model's entities have none that it can use. "
            "Train with --names FILE. A term with known facts can also be added with extend, and "
            "then asked about with predict."
        )
    with reporter.task("Learning to place terms") as advance:
        return fit_placer(graph, evidence, settings, None, advance)


def place_entities(
    trained: Trained, entities: Array, relations: Array | None, top: int, reporter: Reporter
) -> Placements:
    """The best `top` facts of each relation for entities of the graph, from their text.

    With `relations`, only facts of those are kept. It raises InputError if the graph has no words.
    """
    if not len(entities):
        return Placements(no_triples(), np.empty(0), [])
    terms, placing = trained.graph.entities.take(entities), Placing.of(trained, reporter)
    placed = placing.best(terms, entities, no_triples(), None, top, reporter)
    placed.directed[:, 0] = entities[placed.directed[:, 0]]
    facts = as_facts(placed.directed)
    kept = np.flatnonzero(np.isin(facts[:, 1], facts[:, 1] if relations is None else relations))
    return Placements(facts[kept], placed.confidence[kept], [placed.reasons[i] for i in kept])
