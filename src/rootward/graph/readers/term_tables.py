"""Tables of terms: ids with their names, definitions, synonyms and types."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rootward.errors import InputError
from rootward.graph.graph import Graph
from rootward.graph.readers.assembling import with_entities
from rootward.graph.readers.grids import cell_text
from rootward.graph.readers.headers import MOST_TITLE_ROWS, id_space, is_term_header, term_columns
from rootward.graph.readers.table import Table, whole_columns
from rootward.graph.text import (
    TEXT,
    TEXT_LIST,
    empty_as_null,
    normalised,
    split_lists,
    unescape_formulas,
)
from rootward.graph.vocabulary import COLUMNS, Vocabulary


def find_term_header(table: Table) -> tuple[int, dict[str, int]] | None:
    """The header's line and its columns. Titles may stand above it."""
    rows = table.preview[:MOST_TITLE_ROWS]
    for line, cells in rows:
        if is_term_header(cells):
            return line, term_columns(cells)
    widest = max((sum(map(bool, cells)) for _, cells in rows), default=0)
    for line, cells in rows:  # with one usual name, only the first full row can be the header
        if sum(map(bool, cells)) >= min(2, widest):
            return (line, columns) if (columns := term_columns(cells)) else None
    return None


def terms_of(table: Table, *, need_ids: bool) -> Vocabulary:
    """A row for each of the table's terms, in its order. A term without an id has its name as id.

    Without a usual header, the first two columns are the id and the name, and one column is names.
    """
    if not table.preview or (need_ids and table.width < 2):
        raise InputError(f"{table.where} needs two columns: an id and a name.")
    if header := find_term_header(table):
        first_line, columns = header[0] + 1, header[1]
    else:
        full = (
            line for line, cells in table.preview if sum(map(bool, cells)) >= min(2, table.width)
        )
        first_line, columns = max(1, next(full, 1)), {}
    others = (index for index in range(table.width) if index not in columns.values())
    first_is_free = 0 not in columns.values() and table.width > 1
    if "ids" not in columns and first_is_free and (need_ids or "names" not in columns):
        columns["ids"] = next(others)
    if columns.keys() <= {"ids"} and (index := next(others, None)) is not None:
        columns["names"] = index
    if not {"ids", "names"} & columns.keys():
        raise InputError(f"{table.where} needs a column called id or name.")
    cells = whole_columns(table, first_line, list(columns.values()))
    if header and table.has_header is None:
        cells = list(map(unescape_formulas, cells))
    if header:  # it comes up again where files were joined
        titles = dict(table.preview)[header[0]] + [""] * table.width
        pairs = zip(cells, columns.values(), strict=True)
        differs = reduce(pc.or_, (pc.not_equal(normalised(c), titles[i]) for c, i in pairs))
        cells = [column.filter(differs) for column in cells]
    return terms_from(dict(zip(columns, cells, strict=True)))


def id_space_of(table: Table) -> str:
    """Film, for a Neo4j node table with the column `:ID(Film)`."""
    return next(filter(None, map(id_space, table.preview[0][1])), "") if table.preview else ""


def in_space(ids: pa.Array, space: str) -> pa.Array:
    """Neo4j's id 1 of the space Film as Film:1. An empty id stays empty."""
    if not space:
        return ids
    prefixed = space.replace("\\", "") + r":\1"
    return pc.replace_substring_regex(ids, r"^\s*(\S)", prefixed, max_replacements=1)


def terms_from(cells: Mapping[str, pa.Array]) -> Vocabulary:
    """From columns of text, in which | separates the items of a list."""
    columns: dict[str, Any] = {
        name: split_lists(texts, "[|;]|^:" if name == "types" else r"\|")
        if COLUMNS.get(name) == TEXT_LIST
        else empty_as_null(normalised(texts))
        for name, texts in cells.items()
    }
    ids = pc.coalesce(*(columns[name] for name in ("ids", "names") if name in columns))
    present = ids.is_valid()
    text = {name: c.filter(present) for name, c in columns.items() if name != "ids"}
    return Vocabulary("entity", ids.filter(present), **text)


def terms_in_records(records: Sequence[Mapping[Any, Any]]) -> Vocabulary:
    """From dicts that have an id, as a network's nodes do."""
    keys = list(dict.fromkeys(["id", *(key for record in records for key in record)]))
    return terms_from(
        {
            name: pa.array([cell_text(record.get(keys[index])) for record in records], TEXT)
            for name, index in term_columns(list(map(str, keys))).items()
        }
    )


def from_mapping(source: Any) -> Vocabulary | None:
    """The terms, if the source maps ids to names. A dict of columns does not."""
    if not isinstance(source, Mapping) or any(map(_is_column, source.values())):
        return None
    ids, names = (pa.array(map(cell_text, texts), TEXT) for texts in (source, source.values()))
    return terms_from({"ids": ids, "names": names})


def _is_column(value: Any) -> bool:
    return isinstance(value, Sized) and not isinstance(value, str)


def with_terms(graph: Graph, terms: Vocabulary, where: str, first_new: int | None) -> Graph:
    """With the terms' text in place of its own.

    From the row `first_new` on, a term that the graph lacks becomes an entity, if it has any text.
    A row without text is as likely to be a note below the table.
    """
    own_ids = graph.entities.id_column, graph.relations.id_column
    if not any(pc.is_in(ids, terms.id_column).true_count for ids in own_ids):
        raise InputError(
            f"No id in {where} is in the graph, whose ids are like {graph.entities.ids[0]!r}. Its "
            "first column must hold the ids, and its second the names."
        )
    if first_new is not None and terms.columns:
        has_text = reduce(pc.or_, (column.is_valid() for column in terms.columns.values()))
        ids = terms.id_column[first_new:].filter(has_text[first_new:])
        taken = pa.concat_arrays([own_ids[1], pa.array(graph.entities.obsolete, TEXT)])
        graph = with_entities(graph, ids.filter(pc.invert(pc.is_in(ids, taken))))
    entities, relations = graph.entities.described_by(terms), graph.relations.described_by(terms)
    return replace(graph, entities=entities, relations=relations)
