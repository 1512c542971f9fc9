"""`rootward evaluate`"""

from pathlib import Path
from typing import Annotated

from typer import Option

import rootward
from rootward.cli import options
from rootward.cli.option_groups import FactSelection, Reading, TableOutput
from rootward.cli.printing import print_json, print_metrics, print_text, with_baselines
from rootward.errors import ArgumentError


def evaluate(
    *,
    folder: options.Folder,
    selection: FactSelection,
    by_relation: Annotated[
        bool, Option("--by-relation", help="Add each relation's metrics.")
    ] = False,
    ranks: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write each query's rank as .tsv, .csv, .json or .parquet."),
    ] = None,
    overwrite: options.Overwrite = False,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
    as_json: options.Json = False,
    reading: Reading,
) -> None:
    """Rank held-out facts afresh, and give the filtered metrics."""
    if overwrite and not ranks:
        raise ArgumentError("--overwrite has no effect without --ranks.")
    output = TableOutput(ranks, overwrite)
    metrics = rootward.load(folder, device).evaluate(
        ranks=ranks is not None, progress=not quiet, **selection.keywords(), **reading.keywords()
    )
    if ranks:
        output.write(metrics.pop("ranks"))
    if not by_relation:
        del metrics["by_relation"]
        metrics.get("embedding", {}).pop("by_relation", None)
    if as_json:
        return print_json(metrics)
    name = selection.triples.name if selection.triples else selection.split or "test"
    rows = with_baselines(name, metrics)
    rows |= {f"{side}s sought": row for side, row in metrics["by_side"].items()}
    print_metrics(rows)
    if by_relation:
        print_text("")
        print_metrics(metrics["by_relation"])
    if "candidates" in metrics:
        print_text(f"A query has {metrics['candidates']:,.1f} candidates on average.")
    if metrics.get("trained_on"):
        print_text(f"Facts left out, as the model was trained on them: {metrics['trained_on']:,}.")
    return None
