"""Text tables, such as TSV and CSV. Arrow parses them, and is always told the dialect."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from rootward.errors import InputError
from rootward.graph.readers.files import File, not_text
from rootward.graph.readers.headers import first_header
from rootward.graph.readers.options import ReadOptions
from rootward.graph.readers.paths import are_lines_of_paths
from rootward.graph.readers.table import PREVIEW_ROWS, Preview, preview_of
from rootward.graph.text import TEXT

_SEPARATORS = {"\t": "tabs", ",": "commas", ";": "semicolons"}
_MAX_LINE = 1 << 22
_PREVIEW_BYTES = 1 << 22
_PREVIEW_LINES = re.compile(rb"(?:[\r\n]*+[^\r\n]++){0,%d}" % (2 * PREVIEW_ROWS))
_OPENKE_START = re.compile(rb"\d+\s*\n\d+ \d+ \d+\b")
_FENCE = r"^\s*(```|~~~)\w*\s*$"  # around a table that was copied from Markdown; an empty line
# The cells of a TSV that is quoted throughout. Its writers leave numbers and truth values bare.
_QUOTED_OR_BARE = re.compile(r'(?s)".*"|[-+.\deE]*|NA|NaN|TRUE|FALSE|True|False')


class _Dialect(NamedTuple):
    separator: str
    quoted: bool


class DelimitedTable:
    has_header: bool | None = None

    def __init__(self, file: File, options: ReadOptions) -> None:
        self.where, self._path = file.where, str(file.path)
        with pa.memory_map(self._path) as mapped:
            content = mapped.read_buffer()
            if content.size and not _is_utf8(content):
                raise not_text(self.where, options.encoding)
            head, cut_short = _head(content)
            with self._long_rows_explained():
                self._dialect, self.preview = self._choose_dialect(
                    head, cut_short, options.separator
                )
            if self._dialect.quoted and content.size:
                self._refuse_broken_quotes(content, head)
        if cut_short and not self.preview:
            raise self._row_too_long()
        self.preview = _with_row_names_header(self.preview)
        self.width = _usual_width(self.preview)[0]
        separator = self._dialect.separator
        self.format = _SEPARATORS.get(separator, f"separator {separator!r}")

    def _choose_dialect(
        self, head: bytes, cut_short: bool, separator: str | None
    ) -> tuple[_Dialect, Preview]:
        def preview(dialect: _Dialect) -> Preview:
            rows = _split(head, dialect)
            return preview_of(sorted(rows.items())[: -1 if cut_short else None])

        separators = separator or (" " if _OPENKE_START.match(head) else _SEPARATORS)
        previews = {s: preview(_Dialect(s, quoted=s != "\t")) for s in separators}
        if len(previews) > 1 and are_lines_of_paths(previews["\t"], previews[","], previews[";"]):
            previews = {"\t": previews["\t"]}
        best = self._choose_separator(previews)
        if best == "\t" and b'"' in head:
            quoted = preview(_Dialect(best, True))
            # Spreadsheets quote just the cells with tabs or line breaks, which else break the rows.
            mends_rows = _usual_width(previews[best])[1] < _usual_width(quoted)[1] == 1
            if mends_rows or _is_quoted_throughout(previews[best], head):
                return _Dialect(best, True), quoted
        return _Dialect(best, best != "\t"), previews[best]

    def _choose_separator(self, previews: Mapping[str, Preview]) -> str:
        def fit(separator: str) -> tuple[bool, ...]:
            (width, share), rows = _usual_width(previews[separator]), previews[separator]
            header = first_header(rows[:20]) is not None
            splits = width > 1
            return splits, splits and separator == "\t", header, share > 0.9, width == 3, share == 1

        fits = {separator: fit(separator) for separator in previews}
        best, *others = sorted(fits, key=fits.__getitem__, reverse=True)
        if others and fits[best][0] and fits[best] == fits[others[0]]:
            raise InputError(
                f"{self.where} splits on {_SEPARATORS[best]} as well as on "
                f"{_SEPARATORS[others[0]]}. Say which with --separator."
            )
        return best

    def _refuse_broken_quotes(self, content: pa.Buffer, head: bytes) -> None:
        """Arrow takes whatever follows an open quote for one cell, without an error."""
        end = rf"\r\n\x{ord(self._dialect.separator):02x}"
        cell = rf'(?:"(?:[^"]|"")*" *|[^"{end}][^{end}]*|)'  # quoted, plain or empty
        cells = rf"(?:\xef\xbb\xbf)?(?:{cell}[{end}])*"
        whole = _as_one_value(content, pa.large_binary())
        if pc.match_substring(whole, '"').true_count == 0:
            return
        if not pc.match_substring_regex(whole, rf"\A{cells}{cell}\z").true_count:
            text = content.to_pybytes()
            sound = re.match(f"{cells}+".encode(), text)
            line = len(text[: sound.end() + 1 if sound else 1].splitlines())
            raise InputError(
                f"{self.where}, line {line}: a quote is left open, or closes within its cell. "
                'Put quotes around the whole cell, and write a quote within it as "".'
            )
        lines, spaced = head.splitlines(), f'{self._dialect.separator} "'.encode()
        for line, row in self.preview:
            if spaced in lines[line - 1] and any(cell.startswith('"') for cell in row[1:]):
                raise InputError(
                    f"{self.where}, line {line}: remove the space before the opening quote."
                )

    def batches(
        self, first_line: int, columns: Sequence[int], needed: int = 1
    ) -> Iterator[Sequence[pa.Array]]:
        if self.preview[-1][0] < first_line:
            return
        ragged: dict[int, Any] = {}
        width, line = max(self.width, max(columns) + 1), first_line
        # Arrow reads ahead in a thread, which aborts the process if it touches Python as that
        # exits. So it is given its own kind of file, and never a Python one.
        with self._long_rows_explained(), pa.OSFile(self._path) as file:
            for batch in _parse(file, self._dialect, width, ragged, first_line, columns):
                yield (whole := self._put_back(ragged, line, batch.columns, columns, needed))
                line += len(whole[0])
        yield self._put_back(ragged, line, [pa.array([], TEXT)] * len(columns), columns, needed)

    def _put_back(
        self,
        ragged: dict[int, Any],
        line: int,
        arrays: list[pa.Array],
        columns: Sequence[int],
        needed: int,
    ) -> list[pa.Array]:
        """A batch that starts at `line`, with the ragged rows among or just after its own."""
        size, places = len(arrays[0]), dict[int, int]()
        for number in sorted(ragged):
            if (place := number - line - len(places)) > size:
                break
            places[number] = place
        if self.width == 1:  # a fence is then no ragged row
            arrays = [pc.replace_substring_regex(array, _FENCE, "") for array in arrays]
        if not places:
            return arrays
        rows = _split_ragged({number: ragged.pop(number) for number in places}, self._dialect)
        for number in places:
            if len(cells := rows[number]) == 1:
                cells[0] = re.sub(_FENCE, "", cells[0])
            too_many = any(cell.strip() for cell in cells[self.width :])
            if too_many or (len(cells) < needed and any(cell.strip() for cell in cells)):
                text = self._dialect.separator.join(cells)[:80]
                raise InputError(
                    f"{self.where}, line {number} has {len(cells)} cell{'s' * (len(cells) > 1)} "
                    f"where the others have {self.width}: {text!r}. Mend or remove it."
                )
        order = np.insert(np.arange(size), list(places.values()), size + np.arange(len(places)))
        extras = (pa.array(["".join(rows[n][i : i + 1]) for n in places], TEXT) for i in columns)
        return [pa.concat_arrays(pair).take(order) for pair in zip(arrays, extras, strict=True)]

    @contextmanager
    def _long_rows_explained(self) -> Iterator[None]:
        try:
            yield
        except pa.ArrowInvalid:
            raise self._row_too_long() from None

    def _row_too_long(self) -> InputError:
        return InputError(
            f"{self.where} has a row, or empty lines at its start, past the limit of "
            f"{_MAX_LINE >> 20} MiB. If it is not a table, give it the suffix of its format."
        )


def _head(content: pa.Buffer) -> tuple[bytes, bool]:
    """The first lines, and whether more follow. The last of them may then be part of a row."""
    start = content[: min(content.size, _PREVIEW_BYTES)].to_pybytes()
    end = match.end() if (match := _PREVIEW_LINES.match(start)) else 0
    cut_short = len(start) < content.size or bool(start[end:].strip())
    return start[:end].decode(errors="ignore").encode(), cut_short  # not within a character


def _parse(
    file: Any,
    dialect: _Dialect,
    width: int,
    ragged: dict[int, Any],
    first_line: int = 1,
    columns: Sequence[int] = (),
) -> Iterator[pa.RecordBatch]:
    """The rows that have `width` cells. The others go into `ragged`, by line."""

    def set_aside(row: Any) -> str:
        ragged[row.number] = row
        return "skip"

    names = [str(index) for index in range(width)]
    read = csv.ReadOptions(
        use_threads=False,  # so that a ragged row has its number
        block_size=_MAX_LINE,
        skip_rows_after_names=first_line - 1,
        column_names=names,
    )
    parse = csv.ParseOptions(
        delimiter=dialect.separator,
        quote_char='"' if dialect.quoted else False,
        newlines_in_values=dialect.quoted,
        ignore_empty_lines=False,
        invalid_row_handler=set_aside,
    )
    convert = csv.ConvertOptions(
        check_utf8=False,
        column_types=dict.fromkeys(names, TEXT),
        include_columns=[names[index] for index in columns],
    )
    yield from csv.open_csv(file, read, parse, convert)


def _rows(text: bytes, dialect: _Dialect, width: int, ragged: dict[int, Any]) -> list[list[str]]:
    copy = pa.BufferOutputStream()
    copy.write(text + b"\n")
    batches = _parse(pa.BufferReader(copy.getvalue()), dialect, width, ragged)
    return [list(row) for b in batches for row in zip(*b.to_pydict().values(), strict=True)]


def _split(text: bytes, dialect: _Dialect) -> dict[int, list[str]]:
    """The cells of each line that is not empty, however many it has."""
    ragged: dict[int, Any] = {}
    single = _rows(text, dialect, 1, ragged)
    lines = (line for line in range(1, len(single) + len(ragged) + 1) if line not in ragged)
    pairs = zip(lines, single, strict=True)
    rows = {line: cells for line, cells in pairs if cells[0] and not re.match(_FENCE, cells[0])}
    return rows | _split_ragged(ragged, dialect)


def _split_ragged(ragged: Mapping[int, Any], dialect: _Dialect) -> dict[int, list[str]]:
    """Arrow parses rows of one width at a time."""
    by_width, rows = defaultdict(list), dict[int, list[str]]()
    for line, row in ragged.items():
        by_width[row.actual_columns].append(line)
    for width, lines in by_width.items():
        text = "\n".join(ragged[line].text for line in lines).encode()
        rows.update(zip(lines, _rows(text, dialect, width, {}), strict=False))
    return rows


def _as_one_value(content: pa.Buffer, kind: pa.DataType) -> pa.Array:
    offsets = pa.py_buffer(np.array([0, content.size], np.int64))
    return pa.Array.from_buffers(kind, 1, [None, offsets, content])


def _is_utf8(content: pa.Buffer) -> bool:
    try:
        _as_one_value(content, TEXT).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _is_quoted_throughout(unquoted: Preview, head: bytes) -> bool:
    rows = [cells for _, cells in unquoted if len(cells) > 1 and not cells[0].startswith("#")]
    if not rows or not any(cell.startswith('"') for cell in rows[0]):
        return False
    if all(_QUOTED_OR_BARE.fullmatch(cell) for cells in rows for cell in cells):
        return True
    # Quoted cells may hold tabs and line breaks, which split the rows above.
    return bool(re.fullmatch(rb'(?:"(?:[^"]|"")*+"(?:[\t\r\n]++|\Z))++(?:"[^"]*+)?', head))


def _with_row_names_header(preview: Preview) -> Preview:
    """R numbers the rows in a first column, for which its header has no cell."""
    if len(preview) > 1 and first_header(preview[:1]) is not None:
        (line, header), *rows = preview
        numbered = all(cells[0] == str(number) for number, (_, cells) in enumerate(rows, 1))
        if numbered and all(len(cells) == len(header) + 1 and cells[-1] for _, cells in rows):
            return [(line, ["", *header]), *rows]
    return preview


def _usual_width(preview: Preview) -> tuple[int, float]:
    """The number of cells in most rows, or in the header; and the share of rows that have it."""
    start = first_header(preview)
    widths = Counter(len(cells) for _, cells in preview[start:])
    width = max(widths, key=lambda w: (widths[w], w), default=0)
    width = width if start is None else len(preview[start][1])
    return width, widths[width] / max(1, widths.total())
