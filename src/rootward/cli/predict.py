"""`rootward predict`"""

from pathlib import Path
from typing import Annotated

from typer import Option

import rootward
from rootward.cli import options
from rootward.cli.option_groups import AnswerLimits, Reading, TableOutput
from rootward.progress import Reporter


def predict(
    *,
    folder: options.Folder,
    head: Annotated[str | None, Option(metavar="X", help="Ask for this head's tails.")] = None,
    tail: Annotated[str | None, Option(metavar="X", help="Ask for this tail's heads.")] = None,
    relation: options.Relation = None,
    queries: Annotated[
        Path | None, Option(metavar="FILE", help="Facts with ? for the head or the tail.")
    ] = None,
    top: options.Top = 10,
    include_known: Annotated[
        bool, Option("--include-known", help="Also give known facts, and loops.")
    ] = False,
    skip_implied: Annotated[
        bool, Option("--skip-implied", help="Leave out what follows from known facts.")
    ] = False,
    limits: AnswerLimits,
    output: TableOutput,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
    reading: Reading,
) -> None:
    """Give the most plausible new facts for a query. Ids and names both work."""
    table = rootward.load(folder, device).predict(
        head,
        relation,
        tail,
        queries=queries,
        top=top,
        include_known=include_known,
        skip_implied=skip_implied,
        progress=not quiet,
        **reading.keywords(),
        **limits.keywords(),
    )
    output.write_or_print(table)
    if "implied" in table and table["implied"].any() and not (quiet or include_known):
        Reporter().say("Implied answers come first. To leave them out, add --skip-implied.")
