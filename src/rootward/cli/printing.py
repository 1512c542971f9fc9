"""Results on standard output: aligned columns for people, or one JSON value."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

from rootward.progress import printable
from rootward.storage.tables import records

if TYPE_CHECKING:
    import pandas as pd

METRIC_TITLES = {"mrr": "MRR", "mr": "MR"} | {f"hits@{k}": f"Hits@{k}" for k in (1, 3, 10)}


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1, allow_nan=False))


def print_text(text: str) -> None:
    print(printable(text))


def _cell(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "", True: "yes", False: "no"}[value]
    if isinstance(value, float):
        return f"{value:,.1f}" if abs(value) >= 100 else f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def print_columns(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Numbers align right. Nothing is cut short or wrapped, so ids can be copied."""
    texts = [[printable(_cell(value)) for value in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
    numeric = [any(type(row[i]) in (int, float) for row in rows) for i in range(len(header))]
    for row in texts:
        gaps = (" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True))
        cells = zip(row, gaps, numeric, strict=True)
        print("  ".join(gap + text if right else text + gap for text, gap, right in cells).rstrip())


def print_metrics(rows: Mapping[str, Mapping[str, Any]]) -> None:
    titles = {"mrr": "MRR", "mrr_interval": "95% interval"} | METRIC_TITLES
    titles |= {"facts": "facts", "queries": "queries"}
    cells = []
    for name, row in rows.items():
        shown = {**row, "mrr_interval": "{:.3f}-{:.3f}".format(*row["mrr_interval"])}
        cells.append([name, *map(shown.get, titles)])
    print_columns(["", *titles.values()], cells)


def with_baselines(name: str, metrics: Mapping[str, Any]) -> dict[str, Any]:
    others = {"the embedding": metrics["embedding"]} if "embedding" in metrics else {}
    others |= metrics["baselines"]
    return {name: metrics} | {f"  by {k} alone": row for k, row in others.items()}


def print_table(table: "pd.DataFrame", as_json: bool) -> None:
    """Aligned columns show an entity as "name (id)", and a relation by its name."""
    if as_json:
        return print_json(records(table))
    is_undecided = "decision" in table.columns and table["decision"].isna().all()
    table = table.drop(columns=["decision"] if is_undecided else [])  # only a file needs it
    for column in [name for name in table.columns if f"{name}_name" in table]:
        ids, names = table[column], table.pop(f"{column}_name")
        table[column] = [
            name if column == "relation" or name == id_ else f"{name} ({id_})"
            for id_, name in zip(ids, names, strict=True)
        ]
    return print_columns(list(table.columns), [list(row.values()) for row in records(table)])
