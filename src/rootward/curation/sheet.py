"""A decisions table, cell by cell, so that it can be written back with all that a curator added."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import pyarrow as pa

from rootward.errors import InputError
from rootward.graph.readers import ReadOptions, Source
from rootward.graph.readers.headers import MOST_TITLE_ROWS, NO, YES
from rootward.graph.readers.sources import open_table
from rootward.graph.readers.table import whole_columns
from rootward.graph.text import TEXT, escape_formula, normalised, unescape_formulas

NEEDED = ("head", "relation", "tail", "decision")
_ATTEMPTS = 20
_SEPARATORS = {"tabs": "\t", "commas": ",", "semicolons": ";"}


@dataclass
class Sheet:
    where: str  # what messages call it
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)  # as written, with formulas escaped
    titles: list[list[str]] = field(default_factory=list)  # the rows above the header
    first_line: int = 2
    separator: str = ","

    def column(self, name: str) -> list[str]:
        """Its cells as the text that they stand for. A missing column has empty cells."""
        index = self._index(name)
        cells = ["" if index is None else row[index] for row in self.rows]
        return list(normalised(unescape_formulas(pa.array(cells, TEXT))).to_pylist())

    def facts(self) -> list[tuple[str, str, str]]:
        return list(zip(*map(self.column, NEEDED[:3]), strict=True))

    def truths(self, name: str) -> list[bool | None]:
        """A column of true and false, with None for an empty cell."""
        cells = self.column(name)
        for row, cell in enumerate(cells):
            if cell and cell.lower() not in (*YES, *NO):
                raise InputError(
                    f"{self.place(row)}: the column {name} has {cell!r:.80}. Write true or false "
                    "(or yes or no), or leave it empty."
                )
        return [cell.lower() in YES if cell else None for cell in cells]

    def place(self, row: int) -> str:
        return f"{self.where}, row {self.first_line + row}"

    def add_row(self) -> int:
        self.rows.append([""] * len(self.header))
        return len(self.rows) - 1

    def set(self, row: int, name: str, text: str) -> None:
        """Fill a cell, in a new column if there is none of that name."""
        if (index := self._index(name)) is None:
            index = len(self.header)
            self.header.append(name)
            for cells in self.rows:
                cells.append("")
        self.rows[row][index] = escape_formula(text)

    def _index(self, name: str) -> int | None:
        return next((i for i, cell in enumerate(self.header) if cell.lower() == name), None)


def version_of(path: Path) -> tuple[int, ...] | None:
    """Differs after every save. It ends with the time of the last one, in nanoseconds."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def read_sheet(source: Source) -> Sheet:
    """From a file in any table format, a DataFrame or a list of dicts."""
    try:
        return _read_whole(Path(source)) if isinstance(source, str | PathLike) else _read(source)
    except InputError as error:
        # The readers' cures name options that only a graph's file can be given.
        if not re.search("--(encoding|separator|sheet)", str(error)):
            raise
        raise InputError(
            f"{source} is not one table in UTF-8. Save the decisions as CSV UTF-8, or as a "
            "workbook with one sheet."
        ) from None


def _read_whole(path: Path) -> Sheet:
    """The file is opened more than once, so one that a server replaces meanwhile is read again."""
    path = path.expanduser()
    for _ in range(_ATTEMPTS if path.is_file() else 0):
        before = version_of(path)
        with suppress(InputError):
            sheet = _read(path)
            if version_of(path) == before:
                return sheet
        if version_of(path) == before:
            break
    return _read(path)


def _read(source: Source) -> Sheet:
    with open_table(source, ReadOptions()) as table:
        top = table.preview[:MOST_TITLE_ROWS]
        if not top:
            return Sheet(table.where, list(NEEDED))
        line, header = max(top, key=lambda row: len({*NEEDED} & {c.lower() for c in row[1]}))
        for name in NEEDED:
            if (copies := [cell.lower() for cell in header].count(name)) != 1:
                raise InputError(
                    f"{table.where} has {copies or 'no'} column{'s' * (copies > 1)} called {name}. "
                    "Decisions need the columns head, relation, tail and decision, as suggest, "
                    "audit and place write them."
                )
        header = header + [""] * (table.width - len(header))
        columns = whole_columns(table, line + 1, range(len(header)))
        rows = [list(row) for row in zip(*(c.to_pylist() for c in columns), strict=True)]
        titles = [cells for above, cells in top if above < line]
        return Sheet(
            table.where, header, rows, titles, line + 1, _SEPARATORS.get(table.format, ",")
        )
