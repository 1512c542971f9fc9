"""What `suggest`, `audit` and `place` do with earlier decisions, and how they ask for new ones."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from rootward.completion.knowledge import Knowledge
from rootward.completion.placement_table import place
from rootward.curation.changes import NewTermIris
from rootward.curation.decisions import Decisions, Sources, Term, read_decisions
from rootward.errors import InputError
from rootward.graph.facts import Triples
from rootward.graph.graph import Graph
from rootward.graph.source_form import TABLE_ATTRIBUTE, SourceForm
from rootward.graph.text import TEXT
from rootward.graph.vocabulary import Vocabulary
from rootward.progress import Reporter
from rootward.trained import Trained

if TYPE_CHECKING:
    import pandas as pd


def with_decision_column(table: "pd.DataFrame") -> "pd.DataFrame":
    """With an empty column for a curator to fill, right after the fact's ids and names."""
    parts = ["head", "relation", "tail"]
    first = [*parts, *(f"{part}_name" for part in parts if f"{part}_name" in table), "decision"]
    table = table.assign(decision=np.full(len(table), None))
    return table[[*first, *table.columns.drop(first)]]


def knowledge_after(trained: Trained, sources: "Sources | None", reporter: Reporter) -> Knowledge:
    """What the model knows, with the true facts added and the false ones denied."""
    decisions = _read(trained.graph, sources, reporter)
    true, false = decisions.triples(true=True), decisions.triples(true=False)
    return Knowledge.of(trained, reporter).after(true, false)


def _read(graph: Graph, sources: "Sources | None", reporter: Reporter) -> Decisions:
    decisions = read_decisions(graph, sources)
    for note in decisions.notes():
        reporter.say(note)
    return decisions


def place_undecided(
    trained: Trained,
    terms: Vocabulary,
    facts: Triples,
    relation: int | None,
    top: int,
    sources: "Sources | None",
    reporter: Reporter,
) -> "pd.DataFrame":
    """As `place`. A term's true facts count as known, and its decided ones are left out."""
    graph, decisions = trained.graph, _read(trained.graph, sources, reporter)
    terms = _with_decided_ids(terms, decisions)
    true, false = (_facts_of(terms, decisions, true=truth) for truth in (True, False))
    ends = false[:, ::2].ravel()
    # Ask for as many more answers as a term has rejected ones, which are then left out.
    spare = max(Counter(ends[ends >= len(graph.entities)]).values(), default=0)
    table = place(trained, terms, np.concatenate((facts, true)), relation, top + spare, reporter)
    if len(true) + len(false):
        table = decisions.undecided(table)
        table["rank"] = table.groupby(["term", "relation"]).cumcount() + 1
        table = table[table["rank"] <= top].reset_index(drop=True)
    if graph.source_language:
        table.attrs[TABLE_ATTRIBUTE] = _source_form(graph, terms, table).to_json()
    return with_decision_column(table)


def _with_decided_ids(terms: Vocabulary, decisions: Decisions) -> Vocabulary:
    """A term that goes by its name takes the id that the decisions have for it."""
    known = {row.term.name: row.term.id for row in decisions if row.term}
    if not known:
        return terms
    ids = pa.array([known.get(id_, id_) for id_ in terms.ids], TEXT)
    return replace(terms, id_column=ids, names=pa.array(terms.labels_of(range(len(terms))), TEXT))


def _facts_of(terms: Vocabulary, decisions: Decisions, *, true: bool) -> Triples:
    """The facts between a term and an entity. A term's number is its row plus the entities'."""
    size, found = len(decisions.graph.entities), []
    for decision in decisions:
        numbers = decision.numbers
        for end in (0, 2):
            if decision.is_true == true and (id_ := decision.fact[end]) in terms.ids:
                found.append((*numbers[:end], size + terms.ids.index(id_), *numbers[end + 1 :]))
    facts = np.array(found, np.int32).reshape(-1, 3)
    return facts[(facts >= 0).all(1)]


def _source_form(graph: Graph, terms: Vocabulary, table: "pd.DataFrame") -> SourceForm:
    numbers = graph.entities.lookup(list({*table["head"], *table["tail"]} - {*terms.ids}))
    form, new_iris = SourceForm.of(graph, numbers[numbers >= 0]), NewTermIris(graph)
    for id_ in terms.ids:
        with suppress(InputError):  # a term needs an id only once it is written as RDF
            form.iris[id_] = new_iris.of(Term(id_, id_))
    return form
