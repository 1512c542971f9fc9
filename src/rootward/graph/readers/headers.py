"""Which row of a table is its header, and which columns hold the facts."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rootward.errors import InputError
from rootward.graph.readers.options import ReadOptions

# A table's first rows that are not empty: (line, cells).
Preview = Sequence[tuple[int, list[str]]]

_HEADS = "head subject start source from child src subj sub entity1 node1"
_TAILS = "tail object end target to parent dst obj dest destination entity2 node2"
_RELATIONS = (
    "relation predicate type relationship relationtype relationshiptype edgetype rel pred property"
    " edge edgelabel label interaction metaedge"
)
_NOT_RELATIONS = "id index weight score confidence value count date time note notes comment"
_INITIALS = (["h", "r", "t"], ["s", "p", "o"])  # names only when all three are there
_PAIRS = {
    ("head", "tail"): "relation",
    ("subject", "object"): "predicate",
    ("start", "end"): "type",
    ("source", "target"): "relation",
    ("from", "to"): "relation",
    ("child", "parent"): "relation",
}
_MOST_TITLE_ROWS = 200

SETTLE_COLUMNS = "Say which are head, relation and tail with --columns, such as --columns 1,2,3."
SETTLE_HEADER = "Say which with --header or --no-header."


class Layout(NamedTuple):
    first_line: int  # of the facts
    header: list[str] | None
    columns: tuple[int, ...]  # head, relation and tail; or head and tail
    certain: bool  # whether the user has said if there is a header

    def describe(self) -> str:
        header = self.header or []
        names = (header[i] if header[i:] and header[i] else str(i + 1) for i in self.columns)
        return "columns " + ", ".join(names)


def _plain(cell: str) -> str:
    """`Head ID`, `:START_ID(Gene)` and `n:TYPE` as head, start and type."""
    cell = re.sub(r"^.*:(?=(START_ID|END_ID|TYPE)\b)|\(.*\)", "", cell, flags=re.IGNORECASE)
    return re.sub(r"[\W_]", "", cell.lower())


def _having(cells: list[str], names: str) -> list[int]:
    """The columns with one of these names; or failing that, with one as an id; or as a name."""
    for suffixes in ([""], ["id", "curie", "iri", "uri"], ["entity", "node", "name", "label"]):
        wanted = {name + suffix for name in names.split() for suffix in suffixes}
        if found := [index for index, cell in enumerate(cells) if _plain(cell) in wanted]:
            return found
    return []


def is_column_name(cell: str) -> bool:
    return bool(_having([cell], f"{_HEADS} {_RELATIONS} {_TAILS}"))


def _are_initials(cells: list[str]) -> bool:
    return [cell.lower() for cell in cells] in _INITIALS


def is_header(cells: list[str]) -> bool:
    return _are_initials(cells) or bool(_having(cells, _HEADS) and _having(cells, _TAILS))


def _are_attributes(cells: list[str], ends: list[int]) -> bool:
    """Whether every other column is a weight or the like, or of an end, as source_name is."""
    prefixes = tuple(_plain(cells[index]).removesuffix("id") for index in ends)
    others = (cell for index, cell in enumerate(cells) if cell and index not in ends)
    return all(_having([c], _NOT_RELATIONS) or _plain(c).startswith(prefixes) for c in others)


def _by_usual_names(cells: list[str], where: str) -> tuple[int, ...]:
    if _are_initials(cells):
        return 0, 1, 2
    unclear = InputError(
        f"{where}: the columns {', '.join(filter(None, cells))} are ambiguous. {SETTLE_COLUMNS}"
    )
    pairs = [pair for pair in _PAIRS if all(_having(cells, name) for name in pair)]
    if len(pairs) > 1:  # start and end, or from and to, are then a fact's dates or positions
        pairs = [pair for pair in pairs if pair[0] not in ("start", "from")]
    heads, tails = (_having(cells, names) for names in (pairs[0] if pairs else (_HEADS, _TAILS)))
    relations = (pairs and _having(cells, _PAIRS[pairs[0]])) or _having(cells, _RELATIONS)
    if len(pairs) > 1 or len(heads) > 1 or len(tails) > 1 or len(relations) > 1:
        raise unclear
    if not relations and not _are_attributes(cells, heads + tails):
        raise unclear
    return (*heads, *relations, *tails)


def _by_request(
    header: list[str] | None, wanted: list[str], width: int, where: str
) -> tuple[int, ...]:
    cells, columns = [cell.lower() for cell in header or []], []
    for name in wanted:
        if cells.count(name.lower()) == 1:
            columns.append(cells.index(name.lower()))
        elif name.isdecimal() and 1 <= int(name) <= width:
            columns.append(int(name) - 1)
        else:
            names = f"{', '.join(header)}, or " if header else ""
            raise InputError(f"{where} has no one column {name!r}. It has {names}1 to {width}.")
    if len(set(columns)) < len(columns):
        raise InputError("--columns names the same column twice.")
    return tuple(columns)


def _by_position(rows: Preview, where: str) -> tuple[int, ...]:
    filled = [tuple(index for index, cell in enumerate(cells) if cell) for _, cells in rows]
    columns = tuple(sorted({index for row in filled for index in row}))
    if len(columns) < 2:
        raise InputError(
            f"{where} has one column, and facts need two or three. If the cells are not separated "
            "by tabs, commas or semicolons, give --separator."
        )
    if len(columns) > 3:
        raise InputError(
            f"{where} has {len(columns)} columns and no usual header. {SETTLE_COLUMNS}"
        )
    return columns


def refuse_odd_order(rows: Preview, layout: Layout, where: str) -> None:
    """Of columns taken by position, the middle one should hold few ids, and no entities."""
    if len(layout.columns) == 3 and not is_header(layout.header or []):
        facts = [cells for line, cells in rows if line >= layout.first_line]
        heads, middle, tails = ({c[i] for c in facts if c[i:] and c[i]} for i in layout.columns)
        fewest = min(len(heads), len(tails))
        like_entities = len(middle & (heads | tails)) > 1 or len(middle) > max(20, 5 * fewest)
        if like_entities and len(middle) > fewest and not heads & tails:
            raise InputError(f"{where}: the second column seems to hold entities. {SETTLE_COLUMNS}")


def _find_header(rows: Preview, width: int, where: str) -> int | None:
    """The row with the usual names. Above it may be titles and comments, but no fact."""
    full: list[int] = []  # the lines that could be facts
    for index, (line, cells) in enumerate(rows[:_MOST_TITLE_ROWS]):
        if is_header(cells) and not full:
            return index
        if is_header(cells) and _having(cells, _RELATIONS):
            raise InputError(
                f"{where}, line {full[0]} is either a fact or a title above the header on line "
                f"{line}. Remove a title, or give --no-header."
            )
        if sum(map(bool, cells)) >= width and not cells[0].startswith("#"):
            full.append(line)
        if len(full) > 3:
            break
    return None


def choose_layout(rows: Preview, width: int, options: ReadOptions, where: str) -> Layout:
    """`width` is the number of cells in most rows."""
    wanted = options.column_names
    named = {name.lower() for name in wanted if not name.isdecimal()}
    # Without a header, only a row of one cell is a title.
    start = next((i for i, (_, cells) in enumerate(rows) if sum(map(bool, cells)) > 1), 0)
    if options.header is False:
        header = None
    elif named:
        header = next(
            (i for i, (_, c) in enumerate(rows) if named <= set(map(str.lower, c))), start
        )
    else:
        header = _find_header(rows, width, where)
        header = start if header is None and options.header else header
    cells = None if header is None else rows[header][1]
    facts = rows[start if header is None else header + 1 :]
    if wanted:
        columns = _by_request(cells, wanted, width, where)
    elif cells and is_header(cells):
        columns = _by_usual_names(cells, where)
    else:
        regular = [row for row in facts if len(row[1]) == width]
        columns = _by_position(regular or rows, where)
    first_line = rows[start][0] if header is None else rows[header][0] + 1
    return Layout(first_line, cells, columns, certain=options.header is not None or bool(named))
