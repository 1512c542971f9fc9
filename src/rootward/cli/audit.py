"""`rootward audit`"""

from typing import Annotated

from typer import Option

import rootward
from rootward.cli import options
from rootward.cli.option_groups import TableOutput
from rootward.progress import Reporter


def audit(
    *,
    folder: options.Folder,
    top: options.Top = 100,
    relation: options.Relation = None,
    folds: Annotated[int, Option(metavar="N", help="Each one trains a model.")] = 5,
    decisions: options.Decisions = None,
    output: TableOutput,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
) -> None:
    """Give the known facts most likely to be wrong. Each is set against a rival answer."""
    model = rootward.load(folder, device)
    table = model.audit(
        top, relation=relation, folds=folds, decisions=decisions, progress=not quiet
    )
    if quiet and not table.attrs["is_measured"]:
        Reporter().say(table.attrs["notes"][0])
    output.write_or_print(table)
