"""The API's calls that read and write a curator's work: the queue, decisions and changes."""

from typing import Any

import numpy as np

from rootward.curation.changes import NewTermIris, changes_of
from rootward.curation.decisions import Decision, Decisions, Term
from rootward.curation.formats import Rendered, render
from rootward.curation.formats.kgcl import UnquotableError
from rootward.curation.sheet import Sheet
from rootward.curation.store import Change, DecisionStore
from rootward.errors import InputError
from rootward.graph.entailment import Entailment
from rootward.graph.facts import Fact, Triples
from rootward.graph.vocabulary import UNKNOWN
from rootward.server import arguments
from rootward.server.worklists import Worklists
from rootward.trained import Trained

Row = dict[str, Any]
_PARTS = ("head", "relation", "tail")
_SUFFIXES = {"kgcl": "kgcl", "robot": "tsv", "rdf": "ttl"}


class Review:
    def __init__(self, trained: Trained, store: DecisionStore, worklists: Worklists) -> None:
        self._trained, self._graph = trained, trained.graph
        self._store, self._worklists = store, worklists
        self._vocabularies = self._graph.entities, self._graph.relations, self._graph.entities

    def queue(self, asked: arguments.Queue, *, anew: bool = False) -> Row:
        """The list's rows that are still open, with both definitions."""
        relations, decisions = self._graph.relations, self._store.current()
        relation = asked.relation and relations.ids[relations.find(asked.relation)]
        state, rows, notes = self._worklists.get(asked.list, relation, anew=anew)
        columns = zip(self._vocabularies, _PARTS, strict=True)
        facts = np.column_stack([v.lookup([row[part] for row in rows]) for v, part in columns])
        is_open = (facts >= 0).all(1)  # the folder may hold a newer model by now
        is_open &= np.array([not decisions.rows_about(_fact_of(row)) for row in rows], bool)
        if asked.list == "missing":
            is_open[is_open] = ~self._settled_by(decisions, facts[is_open].astype(np.int32))
        rows = [rows[place] | {"decision": None} for place in np.flatnonzero(is_open)]
        definitions = self._graph.entities.definitions
        for row, (head, _, tail) in zip(rows, facts[is_open], strict=True):
            for end, number in (("head", head), ("tail", tail)):
                row[f"{end}_definition"] = definitions and definitions[number].as_py()
            if row.get("rival"):
                other = self._replacement(row)
                is_rejected = decisions.truth_of(_fact_of(other)) is False
                row["replacement"] = None if is_rejected else other
        return {"state": state, "notes": notes, "rows": rows}

    def _replacement(self, row: Row) -> Row:
        """The audited fact with its rival in place of its head or its tail."""
        fact = dict(zip(_PARTS, _fact_of(row), strict=True)) | {row["rival_side"]: row["rival"]}
        return fact | self._names(_fact_of(fact), None)

    def refresh(self, asked: arguments.Queue) -> Row:
        return self.queue(asked, anew=True)

    def _settled_by(self, decisions: Decisions, facts: Triples) -> Any:
        """Which facts are implied or contradicted, now that others have been accepted."""
        graph = self._graph
        true, false = decisions.triples(true=True), decisions.triples(true=False)
        if not len(true) or not len(facts):
            return np.zeros(len(facts), bool)
        known = np.concatenate((graph.triples[~graph.holds(graph.triples, false)], true))
        entailment = Entailment(graph, known)
        return entailment.implied(facts) | entailment.contradicted(facts)

    def decisions(self, asked: arguments.Arguments) -> Row:
        """Every decision, and what they come to."""
        decisions = self._store.current()
        try:
            changes = changes_of(self._trained, decisions)
            kinds = dict.fromkeys(changes.additions, "addition")
            kinds |= dict.fromkeys(changes.removals, "removal")
            notes = changes.notes
        except InputError as error:
            kinds, notes = {}, [str(error)]
        rows = {row.fact: self._described(decisions, row) for row in decisions}
        return self.summary(asked) | {
            "notes": notes,
            "rows": [row | {"change": kinds.get(fact)} for fact, row in rows.items()],
        }

    def decide(self, asked: arguments.Decide) -> Row:
        decisions = self._store.current()
        self._store.decide([self._change(decisions, row) for row in asked.decisions])
        return self.summary(asked)

    def summary(self, _: arguments.Arguments) -> Row:
        decided = len({row.fact for row in self._store.current()})
        return {"file": str(self._store.path), "decided": decided, "warning": self._store.warning}

    def download(self, asked: arguments.Download) -> tuple[str, Rendered]:
        """A file's name and content. KGCL is JSON where its commands cannot hold a text."""
        changes = changes_of(self._trained, self._store.current())
        suffix = asked.suffix or _SUFFIXES[asked.format]
        try:
            return f"changes.{suffix}", render(changes, asked.format, f".{suffix}")
        except UnquotableError:
            if asked.suffix:
                raise
        rendered = render(changes, "kgcl", ".json")
        rendered.notes.append(
            "KGCL's commands cannot hold one of the texts, so this is KGCL's JSON. oaklib applies "
            "it with --changes-format json."
        )
        return "changes.json", rendered

    def _described(self, decisions: Decisions, decision: Decision) -> Row:
        fact, term = decision.fact, decision.term
        term = term if term and term.id in decisions.new_terms else None
        row: Row = dict(zip(_PARTS, fact, strict=True)) | self._names(fact, term)
        text = term and term._asdict() | {"synonyms": "|".join(term.synonyms)}
        return row | {"decision": decision.is_true, "term": text}

    def _names(self, fact: Fact, term: Term | None) -> dict[str, str]:
        return {
            f"{part}_name": term.name if term and id_ == term.id else vocabulary.label_of(id_)
            for part, id_, vocabulary in zip(_PARTS, fact, self._vocabularies, strict=True)
        }

    def _change(self, decisions: Decisions, asked: arguments.Decision) -> Change:
        """The row for a decision. Its ids are matched as those of any decisions file are."""
        fact, text = (asked.head, asked.relation, asked.tail), {}
        if asked.term:
            text = asked.term.model_dump(exclude={"id"})
            text["term"] = asked.term.id or decisions.id_of_new_term(asked.term.name)
        cells = dict(zip(_PARTS, fact, strict=True), decision="true", **text)
        sheet = Sheet("The request", list(cells), [list(cells.values())])
        (decision,) = matched = Decisions(self._graph, [sheet])
        fact, term, numbers = decision.fact, decision.term, decision.numbers
        if asked.decision is None:
            return Change(fact, None, asked.previous, {})
        for id_, number, vocabulary in zip(fact, numbers, self._vocabularies, strict=True):
            if number < 0 and id_ not in matched.new_terms:
                vocabulary.find(id_)  # raises, with the reason
        if term and term.id != term.name:
            self._check_id(term, decisions)
        known = min(numbers) >= 0 and self._graph.holds(np.array([numbers], np.int32))[0]
        cells = {"known": str(known).lower(), **self._names(fact, term), **text}
        return Change(fact, asked.decision, asked.previous, cells)

    def _check_id(self, term: Term, decisions: Decisions) -> None:
        owner = decisions.new_terms.get(term.id, term).name
        if self._graph.entities.lookup([term.id])[0] != UNKNOWN:
            owner = self._graph.entities.label_of(term.id)
        elif self._graph.source_language:
            NewTermIris(self._graph).of(term)  # refuses an id that has no IRI
        if owner != term.name:
            raise InputError(f"The id {term.id} belongs to {owner!r}. Give the new term another.")


def _fact_of(row: Row) -> Fact:
    return row["head"], row["relation"], row["tail"]
