"""`rootward suggest`"""

from pathlib import Path
from typing import Annotated

from typer import Option

import rootward
from rootward.cli import options
from rootward.cli.option_groups import AnswerLimits, TableOutput, lines_of
from rootward.progress import Reporter


def suggest(
    *,
    folder: options.Folder,
    relation: options.Relation = None,
    top: options.Top = 100,
    entity: Annotated[str | None, Option(metavar="X", help="Only facts about this entity.")] = None,
    subtree: Annotated[
        str | None, Option(metavar="X", help="Only facts about it or what is under it.")
    ] = None,
    limits: AnswerLimits,
    tail_type: Annotated[str | None, Option(metavar="T", help="Only tails of this type.")] = None,
    head_candidates: Annotated[
        Path | None, Option(metavar="FILE", help="Only these heads, one to a line.")
    ] = None,
    head_prefix: Annotated[
        str | None, Option(metavar="TEXT", help="Only heads whose id starts with this.")
    ] = None,
    head_under: Annotated[
        str | None, Option(metavar="X", help="Only heads in this entity's subtree.")
    ] = None,
    head_type: Annotated[str | None, Option(metavar="T", help="Only heads of this type.")] = None,
    keep_obvious: Annotated[
        bool, Option("--keep-obvious", help="Keep loops, mirrors, implied facts and cycles.")
    ] = False,
    decisions: options.Decisions = None,
    output: TableOutput,
    device: options.Device = "auto",
    quiet: options.Quiet = False,
) -> None:
    """Give the facts most likely to be missing. Each has a confidence and a reason."""
    table = rootward.load(folder, device).suggest(
        relation,
        top,
        entity=entity,
        subtree=subtree,
        head_candidates=lines_of(head_candidates),
        head_prefix=head_prefix,
        head_under=head_under,
        head_type=head_type,
        tail_type=tail_type,
        keep_obvious=keep_obvious,
        decisions=decisions,
        progress=not quiet,
        **limits.keywords(),
    )
    if quiet and table.attrs["missing_share"] is None:
        Reporter().say(table.attrs["notes"][0])  # why there is no confidence
    output.write_or_print(table)
