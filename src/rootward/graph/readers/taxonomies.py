"""Tables with a row for each term, which names its parent or parents."""

import re
from dataclasses import replace

import pyarrow as pa

from rootward.errors import InputError
from rootward.graph import well_known
from rootward.graph.iris import OWL
from rootward.graph.readers.edges import ONLY_RELATION, Edges
from rootward.graph.readers.headers import MOST_TITLE_ROWS, YES, obsolete_column, taxonomy_columns
from rootward.graph.readers.options import ReadOptions
from rootward.graph.readers.table import Table, cells_below, start_report, whole_columns
from rootward.graph.readers.term_tables import terms_from
from rootward.graph.roles import Role
from rootward.graph.text import TEXT, normalised
from rootward.graph.vocabulary import Vocabulary

# What databases write for a root's parent. Each is an id only if the table has a row for it.
_NO_PARENT = {"", "0", "-1", "-", "null", "\\n", "na", "n/a", "nan", "none"} | {
    "owl:thing",
    f"{OWL}thing",
}


def find_taxonomy(table: Table, options: ReadOptions) -> tuple[int, dict[str, int]] | None:
    """The header's line and its columns, if the table is a taxonomy."""
    if options.header is False or options.open_ends:
        return None
    for line, cells in table.preview[:MOST_TITLE_ROWS]:
        if columns := taxonomy_columns(cells):
            ids, parents = (
                cells_below(table.preview, line, columns[c]) for c in ("ids", "parents")
            )
            if parents.count(parents[0]) > ids.count(ids[0]):
                return None  # a fact such as (name, parent, word), since its relation recurs
            return (line, columns) if _are_chosen(cells, columns, options) else None
        if sum(map(bool, cells)) >= table.width and not cells[0].startswith("#"):
            break
    return None


def _are_chosen(header: list[str], columns: dict[str, int], options: ReadOptions) -> bool:
    """Whether the user has named no columns, or just these."""
    ends = [{header[columns[c]].lower(), str(columns[c] + 1)} for c in ("ids", "parents")]
    named = [name.lower() for name in options.column_names]
    return not named or (len(named) == 2 and named[0] in ends[0] and named[1] in ends[1])


def read_taxonomy(table: Table, header_line: int, columns: dict[str, int]) -> Edges:
    header = dict(table.preview)[header_line]
    ends = header[columns["ids"]], header[columns["parents"]]
    reading = start_report(table, f"columns {', '.join(ends)}", header_line + 1, True)
    if (index := obsolete_column(header)) is not None:
        columns = columns | {"obsolete": index}
    texts = whole_columns(table, header_line + 1, list(columns.values()))
    cells = dict(zip(columns, map(normalised, texts), strict=True))
    ids, parents = cells["ids"].to_pylist(), cells.pop("parents").to_pylist()
    marks = cells.pop("obsolete").to_pylist() if "obsolete" in cells else []
    obsolete = {id_ for id_, mark in zip(ids, marks, strict=False) if mark.lower() in YES}
    is_term = [
        bool(row[0]) and row != ends and row[0] not in obsolete
        for row in zip(ids, parents, strict=True)
    ]
    terms = terms_from({name: c.filter(pa.array(is_term, pa.bool_())) for name, c in cells.items()})
    resolver, facts = _Parents(terms, table.where), []
    for line, (id_, cell) in enumerate(zip(ids, parents, strict=True), header_line + 1):
        found = [parent for parent in resolver.in_cell(cell, line) if parent != id_]
        live = [] if id_ in obsolete else [parent for parent in found if parent not in obsolete]
        if (id_, cell) == ends:
            reading.leave_out("header", [line])
        elif not id_:
            reading.leave_out("incomplete" if cell else "empty", [line])
        elif not found:
            reading.leave_out("obsolete" if id_ in obsolete else "roots", [line])
        else:
            facts += [(id_, ONLY_RELATION, parent) for parent in live]
            reading.leave_out("obsolete", [line] * (len(found) - len(live)))
            reading.unit = "rows and further parents" if found[1:] else reading.unit
    reading.rows = len(facts) + sum(reading.left_out.values())
    edges = Edges.from_facts(facts, reading)
    edges.declared.entities = replace(terms, obsolete={id_: [] for id_ in sorted(obsolete)})
    edges.has_relation_column = False
    declare_hierarchy(edges, upward=True)
    return edges


class _Parents:
    """A parent cell holds ids or names, with | between several."""

    def __init__(self, terms: Vocabulary, where: str) -> None:
        self._where, self._ids = where, set(terms.ids.to_pylist())
        self._by_name: dict[str, set[str]] = {}
        if terms.names is not None:
            for id_, name in zip(terms.ids.to_pylist(), terms.names.to_pylist(), strict=True):
                self._by_name.setdefault(name, set()).add(id_)

    def in_cell(self, cell: str, line: int) -> list[str]:
        parts = [cell]
        if not self._is_term(cell):
            # Commas and semicolons occur in names, so they separate only terms of the table.
            parts = re.split(r"\s*[|;,]\s*", cell)
            parts = parts if all(map(self._is_term, parts)) else re.split(r"\s*\|\s*", cell)
        return [id_ for part in parts if (id_ := self._id(part, line))]

    def _is_term(self, text: str) -> bool:
        return text in self._ids or text in self._by_name

    def _id(self, text: str, line: int) -> str | None:
        # A column of whole numbers with gaps is often saved as decimals.
        for id_ in (text, text.removesuffix(".0")):
            if id_ in self._ids:
                return id_
        if len(named := self._by_name.get(text, set())) > 1:
            raise InputError(
                f"{self._where}, line {line}: {len(named)} terms have the name {text!r}. Give the "
                "parent's id."
            )
        return next(iter(named), None if text.lower() in _NO_PARENT else text)


def declare_hierarchy(edges: Edges, *, upward: bool) -> None:
    """That the facts link children and parents. A well-known relation keeps its own meaning."""
    relations = Vocabulary("relation", edges.relations)
    for id_, known in zip(
        relations.ids.to_pylist(), well_known.properties(relations, is_table=True), strict=True
    ):
        if "hierarchy" not in known:
            edges.declared.roles[id_] = Role("broader", upward, transitive=True)
    ids, names = (
        pa.array([text], TEXT) for text in (ONLY_RELATION, "has parent" if upward else "has child")
    )
    edges.declared.relations = replace(relations, id_column=ids, names=names)
