"""Tables of any format as facts, with an account of every row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rootward.errors import InputError
from rootward.graph.facts import Integers
from rootward.graph.readers import headers
from rootward.graph.readers.edges import ONLY_RELATION, Edges
from rootward.graph.readers.headers import SETTLE_HEADER, Layout, is_column_name
from rootward.graph.readers.limits import MAX_ID_BYTES
from rootward.graph.readers.options import ReadOptions
from rootward.graph.readers.other_columns import OtherColumns
from rootward.graph.readers.paths import find_paths, read_paths
from rootward.graph.readers.table import PREVIEW_ROWS, Table, start_report
from rootward.graph.readers.taxonomies import declare_hierarchy, find_taxonomy, read_taxonomy
from rootward.graph.readers.term_tables import in_space
from rootward.graph.text import TEXT, unescape_formulas


def read_table(
    table: Table, options: ReadOptions, *, may_be_new: bool = True, id_spaces: bool = False
) -> Edges:
    """The facts of a table of facts, of terms and their parents, or of paths.

    Without `may_be_new`, the caller refuses unknown ids, which also catches a header that was
    taken for a fact. So the checks for an unclear header or column order are skipped.
    `id_spaces` prefixes ids with their Neo4j id space even where both ends share it.
    """
    if not table.preview:
        return Edges.from_facts([], start_report(table, "empty", 1, False))
    if table.has_header is not None:
        options = replace(options, header=table.has_header)
    if taxonomy := find_taxonomy(table, options):
        return read_taxonomy(table, *taxonomy)
    if not options.columns and (paths := find_paths(table)):
        return read_paths(table, paths)
    if not options.columns and _is_openke(table):
        options = replace(options, columns=(1, 3, 2), header=False)
    layout = headers.choose_layout(table.preview, table.width, options, table.where)
    by_position = may_be_new and not options.columns and not headers.is_header(layout.header or [])
    if by_position:
        headers.refuse_odd_order(table.preview, layout, table.where)
    edges = _read_rows(table, layout, id_spaces)
    if options.other_columns:
        edges.other_columns = OtherColumns.of(table, layout, len(edges.rows))
    _refuse_broken_ids(edges, layout)
    _leave_out_rows(edges, layout, options.open_ends)
    if by_position and len(layout.columns) == 3 and _is_edge_list_with_numbers(edges):
        raise headers.odd_order(table.where)
    if may_be_new and not layout.certain and len(edges.rows):
        _refuse_unclear_header(edges, layout)
    head, *_, tail = layout.names
    if headers.leads_to_parent(head, tail) or headers.leads_to_parent(tail, head):
        declare_hierarchy(edges, upward=headers.leads_to_parent(head, tail))
    return edges


def _is_openke(table: Table) -> bool:
    """A count, and then the numbers of a head, a tail and a relation on each line."""
    count, *rows = ([cell for cell in cells if cell] for _, cells in table.preview)
    numbers = all(cell.isdecimal() for cells in (count, *rows) for cell in cells)
    return numbers and len(count) == 1 and {len(cells) for cells in rows} == {3}


def _read_rows(table: Table, layout: Layout, id_spaces: bool) -> Edges:
    reading = start_report(table, layout.describe(), layout.first_line, bool(layout.header))
    spaces = [headers.id_space(name) for name in layout.names]
    prefixed = id_spaces or spaces[0] != spaces[-1]
    # The TSV and CSV files that we write escape formulas.
    escaped = table.has_header is None and layout.names == ["head", "relation", "tail"]
    marks: list[pa.Array] = []

    def batches() -> Iterator[Sequence[pa.Array]]:
        columns = layout.columns + (layout.truth[:1] if layout.truth else ())
        for batch in table.batches(layout.first_line, columns, max(layout.columns) + 1):
            ids = batch[: len(layout.columns)]
            marks.extend(column.dictionary_encode() for column in batch[len(ids) :])
            if prefixed:
                ids = list(map(in_space, ids, spaces))
            yield _with_relation(list(map(unescape_formulas, ids)) if escaped else ids)

    edges = Edges.from_batches(batches(), reading)
    edges.has_relation_column = len(layout.columns) == 3
    reading.rows += len(edges.rows)
    if marks:
        edges.negated = _negated(pa.chunked_array(marks).combine_chunks(), layout, table.where)
    return edges


def _negated(marks: pa.DictionaryArray, layout: Layout, where: str) -> NDArray[np.bool_]:
    """Which rows are marked as false. An empty cell marks none."""
    column, kind = layout.truth or (0, "")
    name = "".join((layout.header or [])[column : column + 1]).lower()
    codes, negated = marks.indices.to_numpy(), []
    for code, cell in enumerate(marks.dictionary.to_pylist()):
        mark = cell.strip().lower()
        if kind != "qualifier" and mark not in (*headers.YES, *headers.NO, "", "not", name):
            raise InputError(
                f"{where}, line {layout.first_line + int((codes == code).argmax())}: "
                f"{cell!r:.80} in column {name or column + 1} must be true or false, or 1 or 0. "
                "If the column says something else, rename it."
            )
        false = {"truth": headers.NO, "negation": headers.YES}.get(kind, ())
        negated.append(mark in false or "not" in mark.split("|"))
    return np.take(np.array(negated, bool), np.asarray(codes, np.intp))


def _is_edge_list_with_numbers(edges: Edges) -> bool:
    """Whether the middle column holds entities, beside a column of weights or of row numbers."""
    heads, tails = (
        np.bincount(edges.rows[:, i], minlength=len(edges.entities)) > 0 for i in (0, 2)
    )
    kinds = np.flatnonzero(np.bincount(edges.rows[:, 1]))
    middle = np.asarray(pc.is_in(edges.entities, edges.relations.take(kinds)))
    if len(edges.rows) < 3:
        return False

    def overlap(first: NDArray[np.bool_], second: NDArray[np.bool_], second_size: int) -> float:
        shared = (first & second).sum()
        return float(shared / (first.sum() + second_size - shared))

    def all_match(chosen: NDArray[np.bool_], pattern: str) -> bool:
        return not pc.match_substring_regex(edges.entities.filter(chosen), pattern).false_count

    if overlap(heads, middle, len(kinds)) > overlap(heads, tails, int(tails.sum())):
        are_weights = len(kinds) > tails.sum() or not all_match(tails, r"^\d+$")
        if are_weights and all_match(tails, r"^[-+]?[\d.,]+(e[-+]?\d+)?$"):
            return True
    are_row_numbers = heads.sum() == len(edges.rows) and all_match(heads, r"^\d+$")
    are_children = len(kinds) == len(edges.rows) or (middle & tails).sum() > (heads & tails).sum()
    return bool(are_row_numbers and are_children and not (heads & tails).any())


def _with_relation(batch: Sequence[pa.Array]) -> Sequence[pa.Array]:
    if len(batch) == 3:
        return batch
    return batch[0], pa.repeat(pa.scalar(ONLY_RELATION, TEXT), len(batch[0])), batch[1]


def _refuse_broken_ids(edges: Edges, layout: Layout) -> None:
    problems: dict[str, Callable[[pa.Array], pa.Array]] = {
        "an id spans lines. Is a quote left open?": lambda ids: pc.match_substring(ids, "\n"),
        "an id holds a NUL character. Is the file UTF-16? Then give --encoding utf-16-le.": (
            lambda ids: pc.match_substring(ids, "\0")
        ),
        f"an id is longer than the limit of {MAX_ID_BYTES:,} bytes.": lambda ids: pc.greater(
            pc.binary_length(ids), MAX_ID_BYTES
        ),
    }
    for problem, test in problems.items():
        if (rows := edges.rows_with(test(edges.entities), test(edges.relations))).any():
            line = layout.first_line + int(rows.argmax())
            raise InputError(f"{edges.reading.source}, line {line}: {problem}")


def _header_numbers(edges: Edges, layout: Layout) -> list[int]:
    """The header's cells among the ids, or −1."""
    cells = layout.names
    cells[1:1] = [ONLY_RELATION] * (len(cells) == 2)
    ids = edges.entities, edges.relations, edges.entities
    return [pc.index(column, cell).as_py() for column, cell in zip(ids, cells, strict=True)]


def _leave_out_rows(edges: Edges, layout: Layout, open_ends: bool) -> None:
    rows = edges.rows
    no_entity, no_relation = (
        pc.index(ids, "").as_py() for ids in (edges.entities, edges.relations)
    )
    no_head, no_tail = rows[:, 0] == no_entity, rows[:, 2] == no_entity
    no_middle = rows[:, 1] == no_relation
    reasons = {"empty": no_head & no_tail & (no_middle | (len(layout.columns) == 2))}
    reasons["incomplete"] = (no_head | no_tail | no_middle) & ~reasons["empty"] & (not open_ends)
    if layout.header and min(header := _header_numbers(edges, layout)) >= 0:
        reasons["header"] = (rows == header).all(1) & ~reasons["empty"] & ~reasons["incomplete"]
    for reason, mask in reasons.items():
        edges.reading.leave_out(reason, layout.first_line + np.flatnonzero(mask))
    if (dropped := np.logical_or.reduce(list(reasons.values()))).any():
        edges.keep_rows(~dropped)


def _refuse_unclear_header(edges: Edges, layout: Layout) -> None:
    rows = edges.rows
    entity_uses = np.bincount(rows[:, 0], minlength=len(edges.entities))
    entity_uses += np.bincount(rows[:, 2], minlength=len(edges.entities))
    relation_uses = np.bincount(rows[:, 1], minlength=len(edges.relations))
    test = _header_could_be_a_fact if layout.header else _first_fact_could_be_a_header
    if test(edges, layout, entity_uses, relation_uses):
        raise InputError(
            f"{edges.reading.source}, line {layout.first_line - bool(layout.header)}: this could "
            f"be a header or a fact. {SETTLE_HEADER}"
        )


def _header_could_be_a_fact(
    edges: Edges, layout: Layout, entity_uses: Integers, relation_uses: Integers
) -> bool:
    """Its names are ids further down."""
    head, relation, tail = _header_numbers(edges, layout)
    used = sum(number >= 0 and entity_uses[number] > 0 for number in (head, tail))
    enough = 2 if len(layout.columns) == 2 else 1
    return bool(relation >= 0 and relation_uses[relation] > 0 and used >= enough)


def _first_fact_could_be_a_header(
    edges: Edges, layout: Layout, entity_uses: Integers, relation_uses: Integers
) -> bool:
    """Its ids come up nowhere else, and it is unlike the facts below it in some other way too."""
    rows = edges.rows[:PREVIEW_ROWS]
    lone_relation = (relation_uses[rows[:, 1]] == 1) | (len(layout.columns) == 2)
    lone = lone_relation & (entity_uses[rows[:, 0::2]] == 1).all(1)
    if len(rows) < 3 or not lone_relation[0]:
        return False
    ends = edges.entities.take(rows[:, 0::2].ravel())
    named_ends = any(map(is_column_name, ends[:2].to_pylist()))
    named_relation = is_column_name(edges.relations[rows[0, 1]].as_py())
    digits = np.asarray(pc.match_substring_regex(ends, r"\d")).reshape(-1, 2)
    only_it_lacks_digits = not digits[0].any() and digits[1:].mean(0).max() > 0.95
    if not lone[0]:
        return named_relation
    return bool(lone[1:].mean() < 0.05 or named_ends or named_relation or only_it_lacks_digits)
