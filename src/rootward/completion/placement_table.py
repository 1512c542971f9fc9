"""The table of `place`: terms with their likeliest facts, and notes on them."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rootward.completion.placing import TERMS_AT_ONCE, Placed, Placing
from rootward.completion.predicting import spelled
from rootward.errors import InputError
from rootward.evidence import tokens
from rootward.evidence.arrays import NONE, Array
from rootward.graph.directed import relation_of, side_of
from rootward.graph.facts import Triples, as_facts
from rootward.graph.graph import Graph
from rootward.graph.vocabulary import Vocabulary
from rootward.progress import SILENT, Reporter, count
from rootward.trained import Trained

if TYPE_CHECKING:
    import pandas as pd

UNMEASURED = (
    "Too few terms of this graph could be held out to measure placement, so rows that have no "
    "confidence are only guesses from shared words."
)


def place(
    trained: Trained,
    terms: Vocabulary,
    facts: Triples,
    relation: int | None,
    top: int,
    reporter: Reporter,
) -> "pd.DataFrame":
    """The table of `TrainedModel.place`. `facts` are numbered as for `Placing.best`."""
    graph, placing = trained.graph, Placing.of(trained, reporter)
    terms, entities = _with_known_text(terms, graph.entities)
    _refuse_blank(terms, facts[:, ::2] - len(graph.entities), entities)
    if len(terms) <= TERMS_AT_ONCE:
        reporter = SILENT
    placed = placing.best(terms, entities, facts, relation, top, reporter)
    existing = placed.existing | {
        row: (entity, "the same id")
        for row, entity in enumerate(entities.tolist())
        if entity != NONE and placing.links.has_facts[entity]
    }
    placed, metrics = placed._replace(existing=existing), placing.placer.metrics
    table, notes = _table(graph, terms, entities, placed), _notes(graph, terms, placed)
    is_new = np.append(np.zeros(len(graph.entities), bool), entities == NONE)
    if unused := int(is_new[facts[:, ::2]].all(1).sum()):
        notes.append(
            f"Not used: {count(unused, 'fact')} between new terms, as each is placed on its own. "
            "Add a term to the model with extend, and then place the others."
        )
    table.attrs = {"notes": notes, "placement": metrics and dict(metrics)}
    return table


def _notes(graph: Graph, terms: Vocabulary, placed: Placed) -> list[str]:
    notes = [UNMEASURED] if np.isnan(placed.confidence).any() else []
    for name in terms.labels_of(np.setdiff1d(range(len(terms)), placed.directed[:, 0])):
        notes.append(f"Nothing more can be proposed for “{name}”. Try naming a relation.")
    for row, (entity, sign) in sorted(placed.existing.items()):
        (name,), (other,) = terms.labels_of([row]), graph.entities.labels_of([entity])
        (id_,) = graph.entities.ids_of([entity])
        described = f"“{other}”" + f" ({id_})" * (id_ != other)
        notes.append(f"“{name}” may exist already, as {described}: they have {sign}.")
    return notes


def _with_known_text(terms: Vocabulary, known: Vocabulary) -> tuple[Vocabulary, Array]:
    """A term whose id is in the graph takes the text that it lacks from there."""
    matches = np.asarray(pc.indices_nonzero(pc.is_in(known.id_column, terms.id_column)), np.int64)
    if not len(matches):
        return terms, np.full(len(terms), NONE)
    found = known.take(matches)
    places = np.asarray(pc.index_in(terms.id_column, found.id_column).fill_null(NONE))
    if terms.names is not None:  # a list of ids alone is read as names
        is_id = pc.and_(pc.equal(terms.names, terms.id_column), pa.array(places != NONE))
        terms = replace(terms, names=pc.if_else(is_id, None, terms.names))
    return terms.described_by(found, overwrite=False), np.append(matches, NONE)[places]


def _refuse_blank(terms: Vocabulary, with_facts: Array, entities: Array) -> None:
    has_text = np.asarray(pc.match_substring_regex(tokens.names_of(terms), r"[^\s[:punct:]]"))
    for column in (terms.definitions, terms.synonyms):
        has_text = has_text | (column is not None and np.asarray(column.is_valid()))
    for row in np.setdiff1d(np.flatnonzero(~has_text & (entities == NONE)), with_facts)[:1]:
        raise InputError(
            f"The term {terms.ids[row]!r} has no words to place it by. Give its name or definition."
        )


def _table(graph: Graph, terms: Vocabulary, entities: Array, placed: Placed) -> "pd.DataFrame":
    import pandas as pd

    rows, directed, answers = placed.directed.T
    relations, is_known = relation_of(directed), np.zeros(len(rows), bool)
    if (in_graph := entities[rows] != NONE).any():
        own = np.column_stack((entities[rows], directed, answers))[in_graph]
        is_known[in_graph] = graph.holds(as_facts(own))
    repeated = np.array([placed.existing.get(row, (NONE,))[0] for row in rows.tolist()], int)

    def ends(spell: Any) -> tuple[list[str], list[str], list[str | None]]:
        """The heads, the tails and the existing entities, by id or by name."""
        pairs = np.array([spell(terms, rows), spell(graph.entities, answers)], object)
        heads, tails = np.where(side_of(directed), pairs[::-1], pairs).tolist()
        return heads, tails, spelled(partial(spell, graph.entities), repeated)

    def text(column: pa.Array | None) -> list[str | None]:
        values = [None] * len(rows) if column is None else column.take(rows).to_pylist()
        return ["|".join(value) if isinstance(value, list) else value for value in values]

    (heads, tails, existing), names = ends(Vocabulary.ids_of), ends(Vocabulary.labels_of)
    columns = {
        "head": heads,
        "relation": graph.relations.ids_of(relations),
        "tail": tails,
        "rank": placed.ranks,
        "confidence": placed.confidence,
        "reason": placed.reasons,
        "known": is_known,
        "existing": existing,
        "term": terms.ids_of(rows),
        "name": terms.labels_of(rows),
        "definition": text(terms.definitions),
        "synonyms": text(terms.synonyms),
        "type": text(terms.types),
        "head_name": names[0],
        "relation_name": graph.relations.labels_of(relations),
        "tail_name": names[1],
        "existing_name": names[2],
    }
    return pd.DataFrame(columns)
