"""The changes to a graph's source that a curator's decisions ask for."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from rootward.curation.decisions import Decision, Decisions, Term
from rootward.errors import InputError
from rootward.graph import iris
from rootward.graph.facts import Fact, Triples
from rootward.graph.graph import Graph
from rootward.graph.mirrors import rules_of
from rootward.graph.source_form import SourceForm
from rootward.graph.vocabulary import UNKNOWN
from rootward.progress import count
from rootward.trained import Trained

# A mirror is added too, where the source states it for more than this share of a relation's facts.
_USUAL = 0.5


@dataclass
class Changes:
    graph: Graph
    additions: list[Fact]
    removals: list[Fact]
    new_terms: list[Term]
    notes: list[str] = field(default_factory=list)

    @cached_property
    def is_thesaurus(self) -> bool:
        ids = self.graph.relations.id_column
        is_skos = pc.starts_with(ids, iris.SKOS).true_count > 0
        return self.graph.source_language == "rdf" and bool(is_skos)

    @cached_property
    def _new_names(self) -> dict[str, str]:
        return {term.id: term.name for term in self.new_terms}

    def entity_label(self, id_: str) -> str:
        return self._new_names.get(id_) or self.graph.entities.label_of(id_)

    def relation_label(self, id_: str) -> str:
        return self.graph.relations.label_of(id_)

    def describe(self, fact: Fact) -> str:
        head, tail = map(self.entity_label, fact[::2])
        return f"{head} {self.relation_label(fact[1])} {tail}"

    def source_form(self) -> SourceForm:
        """For these changes' terms. Raises InputError if a new one has no usable id."""
        ids = [id_ for fact in self.additions + self.removals for id_ in fact[::2]]
        numbers = self.graph.entities.numbers_of(ids)
        form = SourceForm.of(self.graph, numbers[numbers >= 0])
        if form.language is None:
            return form
        new_iris = NewTermIris(self.graph)
        new = {term.id: new_iris.of(term) for term in self.new_terms}
        individuals = form.individuals + form.typed_by(self.additions)
        return replace(form, iris=form.iris | new, individuals=individuals)


def changes_of(trained: Trained, decisions: Decisions) -> Changes:
    """Against the graph that the model was trained on. What `extend` added is not in its source."""
    graph, measured = trained.graph, trained.evaluation_embedding
    source = graph.before_extending(measured.entities, measured.relations)
    unmatched = {decision.place for decision, _ in decisions.unmatched}
    rows = [row for row in decisions if row.place not in unmatched]
    _refuse_mismatches(decisions, rows)
    facts = [row.fact for row in rows]
    mirrors = list(filter(None, map(decisions.mirror_of, facts)))
    stated = _stated(source, facts + mirrors)
    # In an extended model, a fact that was listed as new has come from `extend`.
    later = _stated(source, facts, source.added) if trained.record.identity is None else set()
    usual = _usual_mirrors(source) if mirrors else set()
    additions, removals, gone = list[Fact](), list[Fact](), list[Decision]()
    for row in rows:
        both = list(filter(None, (row.fact, decisions.mirror_of(row.fact))))
        if not row.is_true:
            removals += [fact for fact in both if fact in stated and row.known is not False]
        elif row.fact not in stated or (row.fact in later and row.known is False):
            if row.known and source.entities.numbers_of(row.fact[::2]).min() >= 0:
                gone.append(row)
            else:
                additions += both[:1] + [m for m in both[1:] if (row.fact[1], m[1]) in usual]
    additions = [f for f in dict.fromkeys(additions) if f not in stated or f in later]
    changes = Changes(
        source,
        additions,
        list(dict.fromkeys(removals)),
        _new_terms(graph, source, decisions, additions),
        decisions.notes(),
    )
    if gone:
        changes.notes.append(
            f"{count(len(gone), 'fact')} that had been confirmed as known are no longer in the "
            f"graph, and are not added back. The first is in {gone[0].place}."
        )
    defining = set(source.defining_facts)
    changes.notes += [
        f'"{changes.describe(fact)}" is part of a logical definition (intersection_of or '
        "EquivalentTo), which a removal does not reach. Edit that definition yourself."
        for fact in changes.removals
        if fact in defining
    ]
    return changes


class NewTermIris:
    """The IRIs of new terms' ids, with each prefix expanded as the graph's own terms have it."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._namespaces: dict[str, str | None] = {}

    def of(self, term: Term) -> str:
        if iris.is_iri(term.id):
            return SourceForm(self._graph.source_language).iri(term.id)
        prefix, _, local = term.id.partition(":")
        if local and len(term.id.split()) == 1:
            if prefix not in self._namespaces:
                self._namespaces[prefix] = self._find_namespace(f"{prefix}:")
            if namespace := self._namespaces[prefix]:
                return namespace + local
        ids = self._graph.entities.ids
        raise InputError(
            f"The new term {term.name or term.id!r} needs an id like {ids[len(ids) // 2]}, and "
            "Rootward invents none. Write one in the column term of its row, or under Changes on "
            "the review page."
        )

    def _find_namespace(self, prefix: str) -> str | None:
        entities, usual = self._graph.entities, iris.obo_iri(prefix)
        if self._graph.source_language != "obo":
            return usual if pc.starts_with(entities.id_column, usual).true_count else None
        number = pc.index(pc.starts_with(entities.id_column, prefix), True).as_py()
        if number < 0:
            return usual
        id_ = entities.ids[number]
        return SourceForm.of(self._graph, [number]).iri(id_).removesuffix(id_.removeprefix(prefix))


def _refuse_mismatches(decisions: Decisions, rows: list[Decision]) -> None:
    """Decisions of another graph altogether, and a new term with another term's id."""
    if decisions.unmatched and not rows:
        decision, id_ = decisions.unmatched[0]
        raise InputError(
            f"No decision fits this model's graph. It has no {id_!r}, of {decision.place}. Check "
            "that the model and the decisions belong together."
        )
    entities, first = decisions.graph.entities, dict[str, Decision]()
    stated = _stated(decisions.graph, [row.fact for row in rows if row.term])
    for row in rows:
        if not (row.is_true and row.term and row.term.name):
            continue
        id_, name = row.term[:2]
        other = first.setdefault(id_, row)
        if other.term and other.term.name != name:
            raise InputError(f"{other.place} and {row.place} give {id_} to two terms. Change one.")
        if id_ in decisions.new_terms or row.known or row.fact in stated:
            continue
        own = entities.take(entities.numbers_of([id_]))
        if own.names is not None and own.names[0].is_valid and own.lookup([name])[0] == UNKNOWN:
            raise InputError(
                f"{row.place} gives {name!r} the id {id_}, which belongs to "
                f"{own.labels_of([0])[0]!r}. Correct the id or the name."
            )


def _stated(graph: Graph, facts: list[Fact], *parts: Triples) -> set[Fact]:
    """Those of the facts that the graph has, or that these parts of it have."""
    vocabularies = graph.entities, graph.relations, graph.entities
    columns = [own.numbers_of(fact[i] for fact in facts) for i, own in enumerate(vocabularies)]
    triples = np.column_stack(columns)
    rows = np.flatnonzero((triples >= 0).all(1))
    return {facts[row] for row in rows[graph.holds(triples[rows].astype(np.int32), *parts)]}


def _usual_mirrors(graph: Graph) -> set[tuple[str, str]]:
    """The pairs of relations where the source mostly states the second as the first's mirror."""
    rules = (rule for rule in rules_of(graph) if rule.flipped and rule.confidence > _USUAL)
    ids = graph.relations.ids
    return {(ids[rule.premise], ids[rule.conclusion]) for rule in rules}


def _new_terms(
    graph: Graph, source: Graph, decisions: Decisions, additions: list[Fact]
) -> list[Term]:
    """The ends of the additions that the source lacks, with the text of `place` or of `extend`."""
    ids = list(dict.fromkeys(id_ for fact in additions for id_ in fact[::2]))
    terms = []
    for id_, number in zip(ids, graph.entities.numbers_of(ids), strict=True):
        if number < 0:
            terms.append(decisions.new_terms[id_])
        elif number >= len(source.entities):
            text = {k: c[0].as_py() for k, c in graph.entities.take([number]).columns.items()}
            name, definition = text.get("names") or "", text.get("definitions") or ""
            terms.append(Term(id_, name, definition, tuple(text.get("synonyms") or ())))
    return terms
