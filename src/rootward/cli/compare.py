"""`rootward compare`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import rootward
from rootward.cli import options
from rootward.cli.option_groups import FactSelection, Reading, TableOutput
from rootward.cli.printing import METRIC_TITLES, print_columns, print_json, print_text
from rootward.storage.tables import records

if TYPE_CHECKING:
    import pandas as pd


def compare(
    *,
    folders: Annotated[
        list[Path],
        Argument(metavar="DIR DIR [DIR ...]", help="Model folders, or folders of several seeds."),
    ],
    selection: FactSelection,
    metric: Annotated[
        str, Option(metavar="NAME", help="The one to test: mrr, mr, hits@1, hits@3 or hits@10.")
    ] = "mrr",
    output: TableOutput,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
    reading: Reading,
) -> None:
    """Test whether models differ from the first, on a shared split."""
    keywords = selection.keywords() | reading.keywords()
    table = rootward.compare(folders, metric=metric, device=device, progress=not quiet, **keywords)
    output.write(table)
    if output.as_json:
        return print_json(records(table))
    return _print_comparison(table)


def _print_comparison(table: "pd.DataFrame") -> None:
    title, rows = METRIC_TITLES[table.attrs["metric"]], records(table)
    shown = {"model": "", "seeds": "seeds", **METRIC_TITLES}
    if table["std"].notna().any():
        shown["std"] = f"{title} std"
    tests = [
        [f"{r['difference']:+.4f}", f"{r['low']:+.4f} to {r['high']:+.4f}", f"{r['p_value']:.4f}"]
        for r in rows[1:]
    ]
    print_columns(
        [*shown.values(), f"{title} difference", "95% interval", "p"],
        [[*map(row.get, shown), *test] for row, test in zip(rows, [[""] * 3, *tests], strict=True)],
    )
    sizes = "{queries:,} queries of {facts:,} facts".format_map(table.attrs)
    correction = " The p-values have Holm's correction." if len(rows) > 2 else ""
    print_text(f"\nEach is compared with the first, on {sizes}.{correction}")
    if any(row["seeds"] == 1 for row in rows):
        print_text("One seed tests that run alone. To test a method, train with --seeds.")
