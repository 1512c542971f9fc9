"""Which row of a table is its header, and which columns hold the facts."""

import re
from functools import lru_cache
from typing import NamedTuple

from rootward.errors import InputError
from rootward.graph.readers.options import ReadOptions
from rootward.graph.readers.table import Preview, cells_below

_HEADS = "head subject start source from child src subj sub entity1 node1"
_TAILS = "tail object end target to parent dst obj dest destination entity2 node2"
_RELATIONS = (
    "relation predicate relationship relationtype relationshiptype edgetype reltype rel pred verb"
    " property edge edgelabel interaction interactiontype metaedge"
)
_VAGUE_RELATIONS = "type label"  # which may as well describe a fact
_NOT_RELATIONS = "id index weight score confidence value count date time note notes comment"
_PARENTS = "parent parents parentids parentcode parentcategory broader superclass subclassof isa"
_CHILDREN = "id child code term concept class category node name"
# Neo4j and Neptune mark a fact's columns. Any others are its properties, whatever their names.
_MARKS = (
    r".*:start_id(\(.*\))?|~from|_start",
    r".*:type|~label|_type",
    r".*:end_id(\(.*\))?|~to|_end",
)

YES, NO = (
    ("1", "1.0", "+1", "true", "t", "yes", "y"),
    ("0", "0.0", "-1", "-1.0", "false", "f", "no", "n"),
)
# Columns that say whether a fact is true; those that say whether it is negated; and those of
# qualifiers, among which NOT negates it.
_TRUTH = {
    "truth": "label truth istrue decision",
    "negation": "negated negation isnegated",
    "qualifier": "predicatemodifier qualifier",
}
_INITIALS = (["h", "r", "t"], ["s", "p", "o"])  # names only when all three are there
_PAIRS = {
    ("head", "tail"): "relation",
    ("subject", "object"): "predicate",
    ("start", "end"): "type",
    ("source", "target"): "relation",
    ("from", "to"): "relation",
    ("child", "parent"): "relation",
}
# The usual names of a table of terms' columns, the surest first.
# In Neo4j's and Neptune's tables a label is a type.
_TERM_COLUMNS = {
    "ids": (
        r"[~@]?id|.*:id(\(.*\))?",
        "curie|iri|uri",
        r"(?!parent|alt|former)\w+[_ ](id|iri|curie)",
    ),
    "names": (
        "name",
        r"(rdfs:|skos:)?(pref(erred)?[_ ]?)?(label|name)|lbl",
        r"(?!parent|alt)\w+[_ ](name|label)|title",
    ),
    "definitions": ("(skos:)?definitions?|def", "description|gloss"),
    "synonyms": (r"(exact[_ ])?synonyms?|alias(es)?|(skos:)?alt[_ ]?labels?",),
    "types": ("types?", r"category|categories|~label|.*(?<!rdfs):label|labels|kind|\w+[_ ]type"),
    "former_ids": (r"(former|alt)[_ ]ids?",),
}
MOST_TITLE_ROWS = 200

SETTLE_COLUMNS = "Say which are head, relation and tail with --columns, such as --columns 1,2,3."
SETTLE_HEADER = "Say which with --header or --no-header."


class Layout(NamedTuple):
    first_line: int  # of the facts
    header: list[str] | None
    columns: tuple[int, ...]  # head, relation and tail; or head and tail
    certain: bool  # whether the user has said if there is a header
    truth: tuple[int, str] | None = None  # the column that marks false facts, and its kind

    @property
    def names(self) -> list[str]:
        """The header's cells above the columns."""
        return ["".join((self.header or [])[index : index + 1]) for index in self.columns]

    def describe(self) -> str:
        names = (name or str(i + 1) for name, i in zip(self.names, self.columns, strict=True))
        return "columns " + ", ".join(names)


@lru_cache(4096)
def _plain(cell: str) -> str:
    """`Head ID`, `:START_ID(Gene)` and `n:TYPE` as head, start and type."""
    cell = re.sub(r"^.*:(?=(START_ID|END_ID|TYPE)\b)|\(.*\)", "", cell, flags=re.IGNORECASE)
    return re.sub(r"[\W_]", "", cell.lower())


def _having(cells: list[str], names: str) -> list[int]:
    """The columns with one of these names, as `head`; or else as in `head_id`; or `head_name`."""
    for suffixes in ([""], ["id", "curie", "iri", "uri"], ["entity", "node", "name", "label"]):
        wanted = {name + suffix for name in names.split() for suffix in suffixes}
        if found := [index for index, cell in enumerate(cells) if _plain(cell) in wanted]:
            return found
    return []


def is_column_name(cell: str) -> bool:
    return bool(_having([cell], f"{_HEADS} {_RELATIONS} {_VAGUE_RELATIONS} {_TAILS}"))


def _are_initials(cells: list[str]) -> bool:
    return [cell.lower() for cell in cells] in _INITIALS


def is_header(cells: list[str]) -> bool:
    return _are_initials(cells) or bool(_having(cells, _HEADS) and _having(cells, _TAILS))


def term_columns(header: list[str]) -> dict[str, int]:
    """Which of a Vocabulary's columns these header cells name, and where."""
    cells = [re.sub(r":string(\[\])?$", "", cell.lower()) for cell in header]
    found = {}
    for column, patterns in _TERM_COLUMNS.items():
        matches = (i for p in patterns for i, cell in enumerate(cells) if re.fullmatch(p, cell))
        if (index := next(matches, None)) is not None:
            found[column] = index
    return found


def is_term_header(cells: list[str]) -> bool:
    columns = term_columns(cells)
    return len(columns) > 1 and bool({"ids", "names"} & columns.keys())


def taxonomy_columns(cells: list[str]) -> dict[str, int] | None:
    """As `term_columns`, with "parents" too, if this is the header of a taxonomy."""
    parents = _having(cells, _PARENTS) or [
        index for index, cell in enumerate(cells) if re.fullmatch(r"parent\w+id", _plain(cell))
    ]
    if len(parents) != 1 or _having(cells, _RELATIONS):
        return None
    own = ["" if i in parents or _plain(c).startswith("parent") else c for i, c in enumerate(cells)]
    columns = term_columns(own)
    describes_terms = {"id", "name", "definition", "parents", "parentids"} & set(map(_plain, cells))
    if is_header(cells) and not describes_terms:  # child and parent alone are a table of facts
        return None
    by_name = [index for name in _CHILDREN.split() for index in _having(own, name)]
    choices = *_having(own, "child"), columns.get("ids"), *by_name, columns.get("names")
    if (ids := next((index for index in choices if index is not None), None)) is None:
        return None
    text = {name: index for name, index in columns.items() if index != ids}
    return text | {"ids": ids, "parents": parents[0]}


def first_header(rows: Preview) -> int | None:
    """The first row that has the usual names of a table of facts, of terms or of parents."""
    for index, (_, cells) in enumerate(rows[:MOST_TITLE_ROWS]):
        if is_header(cells) or (index < 10 and (is_term_header(cells) or taxonomy_columns(cells))):
            return index
    return None


def obsolete_column(cells: list[str]) -> int | None:
    return next(iter(_having(cells, "obsolete isobsolete deprecated")), None)


def leads_to_parent(head: str, tail: str) -> bool:
    """Whether these are the names of a column of children and of a column of their parents."""
    return bool(_having([tail], _PARENTS)) and not _having([head], _PARENTS)


def id_space(cell: str) -> str:
    """Film, for Neo4j's `:ID(Film)` or `:END_ID(Film)`."""
    return match[1] if (match := re.search(r"(?i):(?:START_|END_)?ID\((.+)\)", cell)) else ""


def relation_attribute(names: list[str]) -> str | None:
    """Which attribute of a network's edges holds their relation."""
    found = _having(names, _RELATIONS) or _having(names, "label") or _having(names, "type kind")
    return names[found[0]] if found else None


def _are_attributes(cells: list[str], ends: list[int]) -> bool:
    """Whether every other column is a weight or the like, or of an end, as source_name is."""
    prefixes = tuple(_plain(cells[index]).removesuffix("id") for index in ends)
    others = (cell for index, cell in enumerate(cells) if cell and index not in ends)
    names = " ".join([_NOT_RELATIONS, *_TRUTH.values()])
    return all(_having([c], names) or _plain(c).startswith(prefixes) for c in others)


def _by_usual_names(cells: list[str], facts: Preview, where: str) -> tuple[int, ...]:
    if _are_initials(cells):
        return 0, 1, 2
    marked = [[i for i, cell in enumerate(cells) if re.fullmatch(m, cell.lower())] for m in _MARKS]
    if len(marked[0]) == len(marked[2]) == 1 and len(marked[1]) <= 1:
        others = marked[1] or _having(cells, _RELATIONS) or _having(cells, _VAGUE_RELATIONS)
        return (*marked[0], *others[:1], *marked[2])
    unclear = InputError(
        f"{where}: the columns {', '.join(filter(None, cells))} are ambiguous. {SETTLE_COLUMNS}"
    )
    vague = {
        i: {c.lower() for c in cells_below(facts, 0, i)} for i in _having(cells, _VAGUE_RELATIONS)
    }
    # Gephi's Type says whether an edge is directed, and its Label is often empty.
    idle = [i for i, values in vague.items() if values <= {"directed", "undirected"} and facts]
    cells = ["" if index in idle else cell for index, cell in enumerate(cells)]
    pairs = [pair for pair in _PAIRS if all(_having(cells, name) for name in pair)]
    if len(pairs) > 1:  # start and end, or from and to, are then a fact's dates or positions
        pairs = [pair for pair in pairs if pair[0] not in ("start", "from")]
    heads, tails = (_having(cells, names) for names in (pairs[0] if pairs else (_HEADS, _TAILS)))
    relations = (pairs and _having(cells, _PAIRS[pairs[0]])) or _having(cells, _RELATIONS)
    relations = relations or _having(cells, _VAGUE_RELATIONS)
    if len(pairs) > 1 or len(heads) > 1 or len(tails) > 1 or len(relations) > 1:
        raise unclear
    ends = heads + tails
    if not relations and not _are_attributes(cells, ends):
        raise unclear
    if relations and relations[0] in vague:
        between = [cell if min(ends) <= i <= max(ends) else "" for i, cell in enumerate(cells)]
        between[relations[0]] = ""
        is_truth = _plain(cells[relations[0]]) == "label" and vague[relations[0]] <= {*YES, *NO}
        if (is_truth and facts) or not _are_attributes(between, ends):
            raise unclear
    return (*heads, *relations, *tails)


def _truth_column(
    header: list[str], facts: Preview, taken: tuple[int, ...]
) -> tuple[int, str] | None:
    cells = ["" if index in taken else _plain(cell) for index, cell in enumerate(header)]
    for kind in ("negation", "truth", "qualifier"):
        for index in (i for i, cell in enumerate(cells) if cell in _TRUTH[kind].split()):
            values = [cell.lower() for cell in cells_below(facts, 0, index)]
            truths = sum(value in YES + NO for value in values)
            if kind != "truth" or 2 * truths > len(values):  # a label may also be any text
                return index, kind
    return None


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
    # The field's classification sets end each line with 1 or -1.
    last = {cell.lower() for cell in cells_below(rows, 0, columns[-1])}
    if len(columns) > 3 + (last in ({"1", "-1"}, {"true", "false"})):
        raise InputError(
            f"{where} has {len(columns)} columns and no usual header. {SETTLE_COLUMNS} A fourth "
            "may name a column that says whether each fact is true."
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
            raise odd_order(where)


def odd_order(where: str) -> InputError:
    return InputError(
        f"{where}: the second column seems to hold entities. {SETTLE_COLUMNS} For a graph of one "
        "relation, name only the head and the tail."
    )


def _find_header(rows: Preview, width: int, where: str) -> int | None:
    """The row with the usual names. Above it may be titles and comments, but no fact."""
    full: list[int] = []  # the lines that could be facts
    for index, (line, cells) in enumerate(rows[:MOST_TITLE_ROWS]):
        if is_header(cells) and not full:
            return index
        if is_header(cells) and _having(cells, f"{_RELATIONS} {_VAGUE_RELATIONS}"):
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
        columns = _by_usual_names(cells, facts, where)
    else:
        regular = [row for row in facts if len(row[1]) == width]
        columns = _by_position(regular or rows, where)
    first_line = rows[start][0] if header is None else rows[header][0] + 1
    truth: tuple[int, str] | None
    if len(columns) == 4:  # the fourth says what is true, unless its name says otherwise
        others = tuple(index for index in range(len(cells or [])) if index != columns[3])
        truth = _truth_column(cells or [], facts, others) or (columns[3], "truth")
    else:
        truth = _truth_column(cells or [], facts, columns)
    return Layout(first_line, cells, columns[:3], options.header is not None or bool(named), truth)
