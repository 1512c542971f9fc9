"""Numbering what sources state into a `Graph`, and growing a graph with one more source."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rootward.errors import InputError
from rootward.graph.facts import Triples, distinct_facts, renumber
from rootward.graph.graph import SPLITS, Graph
from rootward.graph.readers.edges import ONLY_RELATION, Declarations, Edges, in_order, join
from rootward.graph.vocabulary import UNKNOWN, Vocabulary


def assemble(splits: Mapping[str, Edges]) -> Graph:
    """Number each split's facts as `Graph` describes, and complete each one's read report.

    A fact that is stated both as true and as false is kept only as a negative.
    """
    pieces = {name: splits[name] for name in SPLITS if name in splits}
    joined = join(list(pieces.values()))
    ends = np.cumsum([len(piece.triples) for piece in pieces.values()])
    parts = [*np.split(joined.triples, ends[:-1]), joined.negatives]
    entities, entity_numbers = in_order(joined.entities, [part[:, 0::2] for part in parts])
    relations, relation_numbers = in_order(joined.relations, [part[:, 1] for part in parts])
    if 2 * len(relations) * (len(entities) + 1) ** 2 >= 2**63:
        raise InputError(
            f"{len(entities):,} entities with {len(relations):,} relations are past the limit of "
            "2 × relations × entities² < 2⁶³. Check that the relation column is the right one."
        )
    *stated, negatives = (
        distinct_facts(renumber(p, entity_numbers, relation_numbers), len(entities), len(relations))
        for p in parts
    )
    facts: dict[str, Any] = dict(zip(pieces, stated, strict=True))
    graph = Graph(
        Vocabulary("entity", entities),
        Vocabulary("relation", relations),
        **facts,
        negatives=negatives,
        readings=tuple(piece.reading for piece in pieces.values()),
    )
    if len(negatives) and _drop_contradicted(pieces, graph):
        return assemble(pieces)
    for name, piece in pieces.items():
        piece.reading.kept = len(facts[name])
        piece.reading.repeated = len(piece.triples) - len(facts[name])
        piece.reading.count_left_out("stated negatives", len(piece.negatives))
    if not len(graph.train):
        raise InputError(f"There are no facts in {graph.readings[0]}.")
    for piece in pieces.values():
        graph = _declare(with_entities(graph, piece.declared.entities.id_column), piece.declared)
    return graph


def _drop_contradicted(pieces: Mapping[str, Edges], graph: Graph) -> bool:
    """Remove the rows that state a stated negative as true. Returns whether there were any."""
    if not graph.holds(graph.negatives).any():
        return False
    for piece in pieces.values():
        numbers = (
            pc.index_in(ids, vocabulary.id_column).fill_null(0).to_numpy()
            for ids, vocabulary in (
                (piece.entities, graph.entities),
                (piece.relations, graph.relations),
            )
        )
        contradicted = graph.holds(renumber(piece.rows, *numbers), graph.negatives)
        if piece.negated is not None:
            contradicted &= ~piece.negated
        piece.reading.count_left_out("also stated to be false", int(contradicted.sum()))
        piece.keep_rows(~contradicted)
    return True


def with_entities(graph: Graph, ids: pa.Array) -> Graph:
    """With those of these entities that it lacks, after its own and in text order."""
    if not len(ids):
        return graph
    new = pc.unique(ids.filter(pc.invert(pc.is_in(ids, graph.entities.id_column))))
    return replace(graph, entities=graph.entities.with_ids(new.sort()))


def _declare(graph: Graph, declared: Declarations) -> Graph:
    """With what a source says about the graph's ids, where the graph does not say it already."""
    roles = {**declared.roles, **graph.declared_roles}
    restrictions = {**declared.restrictions, **graph.restrictions}
    present = set(graph.relations.ids.to_pylist()) if roles or restrictions else set()
    return replace(
        graph,
        entities=graph.entities.described_by(declared.entities, overwrite=False),
        relations=graph.relations.described_by(declared.relations, overwrite=False),
        declared_roles={
            id_: role if role.inverse in present else replace(role, inverse=None)
            for id_, role in roles.items()
            if id_ in present
        },
        restrictions={id_: kind for id_, kind in restrictions.items() if id_ in present},
        source_language=graph.source_language or declared.language,
        language_tag=graph.language_tag or declared.language_tag,
        defining_facts=(*graph.defining_facts, *declared.defining_facts),
    )


def grow(graph: Graph, edges: Edges) -> tuple[Graph, Triples]:
    """The graph with another source's new ids, and that source's true facts in its numbers.

    Texts are resolved by `Vocabulary.lookup`. An unknown text in a true fact becomes a new id,
    after the old ones and with the source's text and roles; an ambiguous or obsolete one raises
    UnknownNameError. Old ids gain only the text that they lacked. The source's stated negatives
    join the graph's. The facts are returned in the source's order, and are not added.
    """
    edges = edges.without_unused()
    if len(graph.relations) == 1 and edges.relations.to_pylist() == [ONLY_RELATION]:
        edges = replace(edges, relations=graph.relations.id_column)
    entities, entity_numbers = _grown(graph.entities, edges.entities, edges.triples[:, 0::2])
    relations, relation_numbers = _grown(graph.relations, edges.relations, edges.triples[:, 1])
    negatives = renumber(edges.negatives, entity_numbers, relation_numbers)
    negatives = np.concatenate((graph.negatives, negatives[(negatives >= 0).all(1)]))
    negatives = distinct_facts(negatives, len(entities), len(relations))
    grown = replace(graph, entities=entities, relations=relations, negatives=negatives)
    grown = replace(_declare(grown, edges.declared), source_language=graph.source_language)
    return grown, renumber(edges.triples, entity_numbers, relation_numbers)


def _grown(
    vocabulary: Vocabulary, texts: pa.Array, used: NDArray[np.int32]
) -> tuple[Vocabulary, NDArray[np.int64]]:
    """With the unknown texts among those used; and each text's number, if it has one."""
    numbers, used = vocabulary.lookup(texts), np.unique(used)
    vocabulary.find_all(texts.take(used[numbers[used] < UNKNOWN]))  # raises, with the reason
    new = used[numbers[used] == UNKNOWN]
    numbers[new] = len(vocabulary) + np.arange(len(new))
    return vocabulary.with_ids(texts.take(new)), numbers
