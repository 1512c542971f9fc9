"""Turns the facts, queries and names that a user gives into the graph's numbers."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rootward.errors import ArgumentError, InputError
from rootward.graph.directed import direct
from rootward.graph.facts import Integers, Triples, renumber
from rootward.graph.graph import Graph
from rootward.graph.readers import ReadOptions, Source, grow, read_edges
from rootward.graph.readers.edges import ONLY_RELATION, Edges
from rootward.graph.text import TEXT, nfc

if TYPE_CHECKING:
    import pandas as pd


def relations_of(graph: Graph, texts: pa.Array) -> Any:
    if len(graph.relations) == 1 and texts.to_pylist() == [ONLY_RELATION]:
        return np.zeros(1, np.int64)
    return graph.relations.find_all(texts)


def refuse_options(options: Mapping[str, Any], table: str) -> None:
    """For a call that was not given the `table` that such keywords are for."""
    ReadOptions.from_keywords(options)
    if options:
        raise ArgumentError(f"{next(iter(options))} has no effect without a file of {table}.")


def complete_rows(
    source: Source, options: Mapping[str, Any], *, may_be_new: bool, other_columns: bool = False
) -> Edges:
    how = replace(ReadOptions.from_keywords(options), other_columns=other_columns)
    edges = read_edges(source, how, may_be_new=may_be_new)
    if lines := edges.reading.lines.get("incomplete"):
        raise InputError(
            f"{edges.reading.source}, line {lines[0]}: a head, relation or tail is missing."
        )
    return edges.without_unused()


def facts_from(
    graph: Graph, source: Source, options: Mapping[str, Any], *, true_only: bool = False
) -> Triples:
    """One for each of the source's rows, in their order; or for those that it does not negate."""
    edges = complete_rows(source, options, may_be_new=False)
    return _in_graph(graph, edges, edges.triples if true_only else edges.rows)


def _in_graph(graph: Graph, edges: Edges, rows: Triples) -> Triples:
    entities = graph.entities.find_all(edges.entities)
    return renumber(rows, entities, relations_of(graph, edges.relations))


class Rows(NamedTuple):
    """A source's facts in their order, with all else that their rows say."""

    facts: Triples
    labels: NDArray[np.float64]  # 0 where a row is marked false, NaN for an empty label, else 1
    other_columns: list[tuple[str, Any]]

    def added_to(self, table: "pd.DataFrame") -> "pd.DataFrame":
        """The table with the other columns at its end. A name that is taken gets `input_` in front.

        A column that only repeats the table's own is left out.
        """
        for name, values in self.other_columns:
            if name in table and list(map(str, values)) == list(map(str, table[name])):
                continue
            while name in table:
                name = f"input_{name}"
            table[name] = values
        return table


def rows_from(graph: Graph, source: Source, options: Mapping[str, Any]) -> Rows:
    edges = complete_rows(source, options, may_be_new=False, other_columns=True)
    labels = np.ones(len(edges.rows))
    if edges.negated is not None:
        labels[edges.negated] = 0
    if others := edges.other_columns:
        labels[others.is_unlabelled] = np.nan
    columns = list(others.values(source)) if others else []
    return Rows(_in_graph(graph, edges, edges.rows), labels, columns)


def additions_from(
    graph: Graph, source: Source, options: Mapping[str, Any]
) -> tuple[Graph, Triples]:
    """The graph with the source's new ids, and the source's facts in its numbers."""
    edges = complete_rows(source, options, may_be_new=True)
    if "?" in (*edges.entities.to_pylist(), *edges.relations.to_pylist()):
        raise InputError(
            f"{edges.reading.source} has a ? in place of an id. Only facts can be added: to answer "
            "queries, use predict --queries."
        )
    if not edges.has_relation_column and len(graph.relations) > 1:
        raise InputError(
            f"{edges.reading.source} has no relation column, and the model has several relations. "
            f"Add one, with relations such as: {_some_relations(graph)}."
        )
    return grow(reusing_obsolete(graph, edges.entities), edges)


def reusing_obsolete(graph: Graph, ids: pa.Array) -> Graph:
    """An obsolete id that is used again counts as a new one, which the user has to confirm."""
    used = set(ids.to_pylist())
    obsolete = {id_: later for id_, later in graph.entities.obsolete.items() if id_ not in used}
    return replace(graph, entities=replace(graph.entities, obsolete=obsolete))


def _some_relations(graph: Graph) -> str:
    return ", ".join(graph.relations.labels_of(range(min(20, len(graph.relations)))))


def queries_from(
    graph: Graph,
    query: tuple[str | None, str | None, str | None],
    table: "Source | None",
    options: Mapping[str, Any],
) -> Triples:
    """Rows of (anchor, directed relation), from one (head, relation, tail) or from a table."""
    if table is None:
        refuse_options(options, "queries")
        return _one_query(graph, *query)
    if query != (None, None, None):
        raise InputError("Give either queries, or a relation with a head or a tail.")
    return _listed_queries(graph, table, options)


def _one_query(graph: Graph, head: str | None, relation: str | None, tail: str | None) -> Triples:
    if (head is None) == (tail is None):
        raise InputError("Give a head to ask for tails, or a tail to ask for heads, but not both.")
    if relation is None and len(graph.relations) > 1:
        raise InputError(f"Give a relation, such as one of: {_some_relations(graph)}.")
    number = 0 if relation is None else graph.relations.find(relation)
    anchor: Any = head if tail is None else tail
    return np.array([[graph.entities.find(anchor), direct(number, head is None)]], np.int32)


def _listed_queries(graph: Graph, source: Source, options: Mapping[str, Any]) -> Triples:
    """From facts whose head or tail is `?` or empty."""
    how = replace(ReadOptions.from_keywords(options), open_ends=True)
    edges = read_edges(source, how, may_be_new=False).without_unused()
    is_given = ~np.asarray(pc.is_in(edges.entities, pa.array(["", "?"], TEXT)))
    entities = np.full(len(edges.entities), -1)
    entities[is_given] = graph.entities.find_all(edges.entities.filter(is_given))
    relations = relations_of(graph, edges.relations)
    heads, relations, tails = renumber(edges.triples, entities, relations).T
    if (wrong := (heads < 0) == (tails < 0)).any():
        raise InputError(
            f"{edges.reading.source}, query {wrong.argmax() + 1}: write ? for the head or for the "
            "tail, and give the other."
        )
    return np.column_stack((np.maximum(heads, tails), direct(relations, heads < 0)))


def as_list(texts: str | Iterable[str] | None) -> list[str]:
    """One text, several, or none."""
    return [texts] if isinstance(texts, str) else [] if texts is None else list(texts)


def relation_number(graph: Graph, relation: str | None) -> int | None:
    return None if relation is None else graph.relations.find(relation)


def subtree_relations(
    graph: Graph, along: str | Iterable[str] | None, *roots: str | None
) -> list[int] | None:
    """The relations that the subtrees of these roots follow; None for the default ones."""
    if along is None:
        return None
    if all(root is None for root in roots):
        raise InputError("along names the relations that a subtree follows: give its root too.")
    return [graph.relations.find(relation) for relation in as_list(along)]


def limited(
    graph: Graph,
    listed: Iterable[str] | None,
    prefix: str | None,
    under: str | None,
    along: list[int] | None = None,
    of_type: str | None = None,
) -> Integers | None:
    """The entities that pass every limit given, in rising order; None where none is given."""
    limits = []
    if listed is not None:
        limits.append(np.unique(graph.entities.find_all(as_list(listed))))
    if prefix is not None:
        limits.append(np.flatnonzero(pc.starts_with(graph.entities.id_column, nfc(prefix))))
    if under is not None:
        from rootward.graph.hierarchy import subtree

        limits.append(subtree(graph, graph.entities.find(under), along))
    if of_type is not None:
        from rootward.graph.entity_types import entities_of_type

        limits.append(entities_of_type(graph, of_type))
    if limits and not len(chosen := reduce(np.intersect1d, limits)):
        raise InputError("No entity is within the given list, prefix, subtree and type.")
    return chosen if limits else None


def at_least_one(name: str, number: int) -> int:
    if number < 1:
        raise InputError(f"{name} must be 1 or more, not {number}.")
    return int(number)
