"""Turns what a user gives about new terms into vocabularies and numbered facts."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rootward.api import inputs
from rootward.errors import ArgumentError, InputError
from rootward.graph.facts import Triples, renumber
from rootward.graph.graph import Graph, no_triples
from rootward.graph.readers import ReadOptions, Source, add_names, read_terms
from rootward.graph.readers.assembling import with_entities
from rootward.graph.readers.sources import lists_terms
from rootward.graph.readers.term_tables import from_mapping
from rootward.graph.text import TEXT, TEXT_LIST, empty_as_null, nfc, normalised
from rootward.graph.vocabulary import Vocabulary


def terms_from(
    source: "Source | None",
    name: str | None,
    definition: str | None,
    synonyms: str | Iterable[str] | None,
    options: Mapping[str, Any],
) -> Vocabulary:
    """The terms of a table, or the one term that has this name."""
    if source is not None:
        if (name, definition, synonyms) != (None, None, None):
            raise ArgumentError(
                "Give either a table of terms, or one term's name, definition and synonyms."
            )
        return _listed(source, options)
    inputs.refuse_options(options, "terms")
    if not (name and name.strip()):
        raise InputError("Give a term's name (--name), or a table of terms.")
    names, definitions = (
        empty_as_null(normalised(pa.array([text or ""], TEXT))) for text in (name, definition)
    )
    others = [nfc(synonym) for synonym in inputs.as_list(synonyms)]
    return Vocabulary("entity", names, names, definitions, pa.array([others or None], TEXT_LIST))


def _listed(source: Source, options: Mapping[str, Any]) -> Vocabulary:
    if "columns" in options:
        raise ArgumentError(
            "columns has no effect on a table of terms. Call its columns id, name, definition, "
            "synonyms and type."
        )
    if not len(terms := read_terms(source, ReadOptions.from_keywords(options))):
        raise InputError("The table has no terms. Each row needs a name or an id.")
    return terms


def facts_of_terms(graph: Graph, terms: Vocabulary, source: "Source | None") -> Triples:
    """The source's true facts. A term's number is its row plus the number of entities."""
    if source is None:
        return no_triples()
    edges = inputs.complete_rows(source, {}, may_be_new=False)
    rows = replace(terms, synonyms=None).lookup(edges.entities)
    numbers = rows + len(graph.entities)
    numbers[rows < 0] = graph.entities.find_all(edges.entities.filter(pa.array(rows < 0)))
    facts = renumber(edges.triples, numbers, inputs.relations_of(graph, edges.relations))
    for row in edges.triples[(facts[:, ::2] < len(graph.entities)).all(1)][:1]:
        head, tail = edges.entities.take(row[::2]).to_pylist()
        raise InputError(
            f"The fact between {head!r} and {tail!r} is about none of the terms to place. One of "
            "its ends must be a term's id or name."
        )
    return facts


def additions(
    graph: Graph, source: "Source | None", names: "Source | None", options: Mapping[str, Any]
) -> tuple[Graph, Triples]:
    """The graph with the new ids of a table of facts or of terms, and the new facts."""
    how, facts = ReadOptions.from_keywords(options), no_triples()
    if source is None:
        if names is None:
            raise InputError("Give the facts to add, or a table of new terms.")
        terms = from_mapping(names)
        return _with_terms(graph, _listed(names, options) if terms is None else terms), facts
    if lists_terms(source, how):
        grown = _with_terms(graph, _listed(source, options))
    else:
        grown, facts = inputs.additions_from(graph, source, options)
    return grown if names is None else add_names(grown, names, how), facts


def _with_terms(graph: Graph, terms: Vocabulary) -> Graph:
    """Old ids gain only the text that they lacked."""
    ids = terms.id_column.filter(pc.invert(pc.is_in(terms.id_column, graph.relations.id_column)))
    graph = with_entities(inputs.reusing_obsolete(graph, ids), ids)
    return replace(graph, entities=graph.entities.described_by(terms, overwrite=False))
