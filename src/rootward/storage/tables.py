"""Tables of results as files."""

import csv
import json
import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rootward.arguments import check_type, checked
from rootward.errors import ArgumentError, InputError
from rootward.storage.atomic import new_file

if TYPE_CHECKING:
    import pandas as pd

    from rootward.graph.graph import Graph

_NEEDS_QUOTES = re.compile(r'^"|[\t\r\n]')


def records(table: "pd.DataFrame") -> list[dict[Any, Any]]:
    """Rows of plain Python values, with None for what is missing."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def table_format(path: str | PathLike[str]) -> str:
    if (suffix := Path(path).suffix.lower()) not in (".tsv", ".csv", ".json", ".parquet", ".nt"):
        raise InputError(f"{path} must end in .tsv, .csv, .json, .parquet or, for facts, .nt.")
    return suffix


@checked
def write_table(
    table: "pd.DataFrame",
    path: str | PathLike[str],
    *,
    overwrite: bool = False,
    graph: "Graph | None" = None,
) -> None:
    """Write TSV, CSV, JSON, Parquet or N-Triples, as the path's suffix says.

    Args:
        table: Any DataFrame. N-Triples need the columns head, relation and tail.
        path: The file to write.
        overwrite: Replace a file that is there.
        graph: For N-Triples, the graph whose IRIs and restrictions to use. A table that a model
            returned has them already, in its `attrs`.
    """
    import pandas as pd

    from rootward.graph.graph import Graph

    check_type("table", table, pd.DataFrame)
    check_type("graph", graph, Graph | None)
    suffix = table_format(path)
    if graph is not None and suffix != ".nt":
        raise ArgumentError("graph has no effect, except on N-Triples (.nt).")
    if suffix == ".nt" and not {"head", "relation", "tail"} <= set(table.columns):
        raise InputError("Only a table of facts can be written as N-Triples.")
    with new_file(path, overwrite) as draft:
        if suffix == ".parquet":
            table.to_parquet(draft, index=False)
        elif suffix == ".json":
            draft.write_text(json.dumps(records(table), indent=1, ensure_ascii=False), "utf-8")
        elif suffix == ".nt":
            draft.write_bytes(_n_triples(table, graph))
        elif suffix == ".csv":  # Excel reads it as UTF-8 only after a byte order mark
            _escaped(table).to_csv(draft, index=False, encoding="utf-8-sig")
        else:
            _write_tsv(_escaped(table), draft)


def _escaped(table: "pd.DataFrame") -> "pd.DataFrame":
    """With formulas escaped. The names of the columns may be a user's text too."""
    from rootward.graph.text import escape_formula

    return table.map(escape_formula).rename(columns=escape_formula)


def write_rows(rows: list[list[str]], path: Path, separator: str) -> None:
    """Cells as they are, in the dialects of `write_table`."""
    is_tsv = separator == "\t"
    how: dict[str, Any] = _tsv_quoting(cell for row in rows for cell in row) if is_tsv else {}
    with path.open("w", encoding="utf-8" if is_tsv else "utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=separator, lineterminator="\n", **how).writerows(rows)


def _write_tsv(table: "pd.DataFrame", path: Path) -> None:
    cells = (c for name, column in table.items() for c in (name, *column) if isinstance(c, str))
    table.to_csv(path, sep="\t", index=False, **_tsv_quoting(cells))


def _tsv_quoting(cells: Iterable[str]) -> dict[str, Any]:
    """A quote is a character unless a TSV is quoted throughout, so all cells are quoted or none."""
    if any(map(_NEEDS_QUOTES.search, cells)):
        return {"quoting": csv.QUOTE_ALL}
    return {"quoting": csv.QUOTE_NONE, "quotechar": None}


def _n_triples(table: "pd.DataFrame", graph: "Graph | None") -> bytes:
    """The facts in their source's form, less any that the table marks as false."""
    from rootward.graph.readers.headers import NO, YES
    from rootward.graph.source_form import TABLE_ATTRIBUTE, SourceForm
    from rootward.storage.statements import serialised, statements

    if graph is not None:
        numbers = graph.entities.lookup([*table["head"], *table["tail"]])
        form = SourceForm.of(graph, numbers[numbers >= 0])
    else:
        form = SourceForm.from_json(table.attrs.get(TABLE_ATTRIBUTE, "{}"))
    false_marks = dict.fromkeys(("decision", "label", "truth", "is_true", "actual"), NO)
    for name, marks in (false_marks | {"negated": YES}).items():
        if name in table.columns:
            table = table[~table[name].astype(str).str.strip().str.lower().isin(marks)]
    facts = dict.fromkeys(zip(table["head"], table["relation"], table["tail"], strict=True))
    return serialised(statement for fact in facts for statement in statements(form, fact))
